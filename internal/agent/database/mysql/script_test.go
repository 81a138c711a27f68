package mysql

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func equal[T any](t *testing.T, why string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got)\n%s", why, diff)
	}
}

func TestScannerSplitsAsTheClientDoes(t *testing.T) {
	for _, c := range []struct {
		why, dump string
		want      []string
	}{
		{"comments and the client's commands are no statements", "/*M!999999\\- sandbox */ \n-- it's\n\nDO 1;\n-- end\n", []string{"DO 1"}},
		{"a delimiter in quotes or comments ends nothing", "DO `a;\n`, '\\';\n' /* ;\n*/ # ;\n;\n", []string{"DO `a;\n`, '\\';\n' /* ;\n*/ # ;\n"}},
		{"a body has its own delimiter", "DELIMITER ;;\nA;\nB ;;\nDELIMITER ;\nC;\n", []string{"A;\nB ", "C"}},
		{"the mode decides what a backslash means", "/*!50003 SET sql_mode = 'NO_BACKSLASH_ESCAPES' */ ;\nDO '\\';\n", []string{"/*!50003 SET sql_mode = 'NO_BACKSLASH_ESCAPES' */ ", "DO '\\'"}},
		{"a delimiter behind a body's last comment is freed", "DELIMITER ;;\nA -- a ;;\nB -- it's */;;\nDELIMITER ;\n", []string{"A -- a ;;\nB -- it's\n */"}},
	} {
		scan := newScanner(strings.NewReader(c.dump))
		var got []string
		for scan.next() {
			got = append(got, string(scan.text()))
		}
		equal(t, c.why, got, c.want)
		equal(t, c.why, scan.err, nil)
	}
}

func TestDumpThatBreaksOffIsAnError(t *testing.T) {
	scan := newScanner(strings.NewReader("INSERT INTO `t` VALUES (1),\n(2"))
	if scan.next() || scan.err == nil {
		t.Fatal("half a statement passes for the end")
	}
}

func TestRowsAreCounted(t *testing.T) {
	for dump, want := range map[string]int64{
		"INSERT INTO `t(` VALUES ('),('),(2);\n":                                     2,
		"INSERT INTO `t(` (`a`, `b`) VALUES\n(1,2),\n(3,4),\n(5,6);\n":               3,
		"INSERT INTO `t(` VALUES ('" + strings.Repeat("x", 2*streamBuffer) + "');\n": 1,
	} {
		scan := newScanner(strings.NewReader(dump))
		equal(t, "it is read", scan.next(), true)
		equal(t, "its rows", scan.statement().rows, want)
		equal(t, "its table", scan.statement().name.name(), "t(")
	}
}

func TestRewrites(t *testing.T) {
	const child = "CREATE TABLE `c` (\n  `p` int COMMENT 'REFERENCES `x`',\n  CONSTRAINT `k` FOREIGN KEY (`p`) REFERENCES `p` (`a`, `b`),\n  CONSTRAINT `n` CHECK ((`p` > 0))\n)"
	for _, c := range []struct {
		why, text string
		edits     func(statement) []edit
		want      string
	}{
		{"a rehearsed trigger must not reach the live table", "/*!50003 CREATE*/ /*!50017 DEFINER=`on`@`%`*/ /*!50003 trigger s . t after insert on/**/\"s\".o for each row insert into s.a values (1) */",
			unqualified, "/*!50003 CREATE*/ /*!50017 DEFINER=`on`@`%`*/ /*!50003 trigger `t` after insert on/**/`o` for each row insert into s.a values (1) */"},
		{"a rehearsed event must not run", "CREATE EVENT `enable` ON SCHEDULE EVERY 1 DAY ENABLE DO x", disabled, "CREATE EVENT `enable` ON SCHEDULE EVERY 1 DAY DISABLE DO x"},
		{"an event's body stays", "CREATE EVENT `e` DISABLE DO ALTER EVENT f ENABLE", disabled, "CREATE EVENT `e` DISABLE DO ALTER EVENT f ENABLE"},
		{"a copy has no foreign key and no named check", child, detach, "CREATE TABLE `c` (\n  `p` int COMMENT 'REFERENCES `x`',\n  CHECK ((`p` > 0))\n)"},
		{"a parent that is not loaded is the live one", child, func(s statement) []edit { return qualifyParents(s, "live", func(string) bool { return false }) },
			strings.Replace(child, "REFERENCES `p`", "REFERENCES `live`.`p`", 1)},
		{"a hidden character gets its bytes", "CREATE TABLE `t` (`e` enum('?','b') DEFAULT '?')", func(s statement) []edit {
			return []edit{{0, len(s.text), respell(s, map[string]spelling{"e": {[]string{"F0", "62"}, "F0"}})}}
		}, "CREATE TABLE `t` (`e` enum(x'F0','b') DEFAULT x'F0')"},
	} {
		equal(t, c.why, apply(c.text, c.edits(parse(c.text, quoting{}))), c.want)
	}
}

func TestUsesOfAView(t *testing.T) {
	view := parse("CREATE VIEW `v` AS select `shop`.`a`.`id` AS `id`,`shop`.`n` AS `n`,`f`() AS `f` from ((`shop`.`orders` `a` join `shop`))", quoting{})
	var got []string
	for _, u := range usesOf(view, "own") {
		got = append(got, u.what.database+"."+u.what.name)
	}
	equal(t, "a column of an alias belongs to the table, and one of a table is no use", got, []string{"shop.orders", "own.f", "shop.orders", "own.shop"})
}

package mysql

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/agent/database"
)

func TestRightsOnADatabase(t *testing.T) {
	for _, c := range []struct {
		why, grants string
		want        bool
	}{
		{"a global grant", "GRANT SELECT, TRIGGER ON *.* TO `u`@`%` IDENTIFIED BY PASSWORD '*0'", true},
		{"a partial revoke", "GRANT TRIGGER ON *.* TO `u`@`%`\nREVOKE TRIGGER ON `my_shop`.* FROM `u`@`%`", false},
		{"an escaped name", "GRANT ALL PRIVILEGES ON `my\\_shop`.* TO `u`@`%`", true},
		{"a wildcard", "GRANT TRIGGER ON `my%`.* TO `u`@`%`", true},
		{"a wildcard that another grant shadows", "GRANT SELECT ON `my_shop`.* TO `u`@`%`\nGRANT TRIGGER ON `my%`.* TO `u`@`%`", false},
		{"a role's wildcard", "GRANT SELECT ON `my_shop`.* TO `u`@`%`\nGRANT TRIGGER ON `my%`.* TO `r`", true},
		{"one table", "GRANT TRIGGER ON `my_shop`.`t` TO `u`@`%`", false},
		{"another database", "GRANT TRIGGER ON `my`.* TO `u`@`%`\nGRANT `r` TO `u`@`%`\nGRANT PROXY ON ``@`` TO `u`@`%`", false},
	} {
		equal(t, c.why, parseRights(strings.Split(c.grants, "\n")).on("my_shop", "TRIGGER"), c.want)
	}
}

func TestLackingStatementsLeaveThePassword(t *testing.T) {
	maria := account{grants: []string{"GRANT PROCESS ON *.* TO `u`@`%` IDENTIFIED VIA ed25519 USING 'x' OR unix_socket REQUIRE SSL WITH GRANT OPTION", "GRANT `r` TO `u`@`%`"}}
	shown := account{grants: maria.grants[1:]}
	equal(t, "another account", lackingStatements(maria, shown, false, mariaDB), []string{"GRANT PROCESS ON *.* TO `u`@`%` REQUIRE SSL WITH GRANT OPTION"})
	equal(t, "the restore's own", lackingStatements(maria, shown, true, mariaDB), []string{"GRANT PROCESS ON *.* TO `u`@`%` WITH GRANT OPTION"})
	oracle := account{name: "u", create: "CREATE USER u IDENTIFIED WITH 'p' AS 0x24 DEFAULT ROLE `r`@`%` REQUIRE NONE WITH MAX_USER_CONNECTIONS 3 PASSWORD EXPIRE ACCOUNT LOCK"}
	equal(t, "MySQL's settings", lackingStatements(oracle, account{}, false, mySQL), []string{"ALTER USER u DEFAULT ROLE `r`@`%`", "ALTER USER u WITH MAX_USER_CONNECTIONS 3"})
}

func TestHarmfulFilters(t *testing.T) {
	for _, c := range []struct {
		why, filter, value string
		options            database.Options
		want               int
	}{
		{"all else is missing", "Replicate_Do_DB", "shop", database.Options{}, 1},
		{"only that is wanted", "Replicate_Do_DB", "blog,shop", database.Options{Database: "shop"}, 0},
		{"the server's own do not count", "Replicate_Wild_Ignore_Table", "mysql.%", database.Options{}, 0},
		{"one of two is excluded", "Replicate_Ignore_DB", "blog,shop", database.Options{Exclude: []string{"blog"}}, 1},
		{"no filter", "Master_Host", "db", database.Options{}, 0},
	} {
		equal(t, c.why, len(harmfulFilters(map[string]string{c.filter: c.value}, c.options)), c.want)
	}
}

func TestClientErrorQuotesNoStatement(t *testing.T) {
	failure := &database.ToolError{Output: "-----\nINSERT secret\n-----\n\nERROR 1064 (42000) at line 7: Wrong syntax near 'secret' at line 1"}
	equal(t, "only the error is left", explainClient(failure).Error(), "ERROR 1064 (42000): Wrong syntax")
}

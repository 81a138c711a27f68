//go:build e2e

package databases_test

import (
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/internal/testkit"
)

// typesAt shows the documents of shop.docs, with the types of their first elements.
func (m mysqlServer) typesAt(elements int) string {
	m.t.Helper()
	query := "SELECT doc"
	for i := range elements {
		query += fmt.Sprintf(", JSON_TYPE(doc->'$[%d]')", i)
	}
	return m.sql(query + " FROM shop.docs")
}

func (m mysqlServer) peakKilobytes() (peak int) {
	m.t.Helper()
	pid := strings.TrimSpace(testkit.Read(m.sql("SELECT @@pid_file")))
	_, rest, _ := strings.Cut(testkit.Read("/proc/"+pid+"/status"), "VmHWM:")
	_, err := fmt.Sscan(rest, &peak)
	testkit.Must(m.t, err)
	return peak
}

func TestMySQLKeepsTheTypesOfColumnsInJSON(t *testing.T) {
	u, m := mysqlNine.user(t), mysqlStart(t, mysqlNine)
	m.sql(`CREATE DATABASE shop; USE shop; CREATE TABLE flags (bits BIT(3), id BINARY(2), data BLOB, at TIMESTAMP);
		INSERT INTO flags VALUES (5, 'a', 'b', '2020-01-01'); CREATE TABLE docs SELECT JSON_ARRAY(bits, id, data, at, 1.10) doc FROM flags;
		SET cte_max_recursion_depth = 10000; CREATE TABLE n WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 5000) SELECT n FROM n;
		INSERT INTO docs SELECT JSON_ARRAY(at, n) FROM flags, n; INSERT INTO docs SELECT JSON_ARRAYAGG(at) FROM flags, n`)
	saved := m.typesAt(5)
	equal(t, u.good(u.backup(m.server)).Warnings, nil)
	m.sql("DELETE FROM shop.docs")
	peak := m.peakKilobytes()
	u.restore(m.server).OK()
	equal(t, m.typesAt(5), saved)

	t.Log("thousands of such values, in one document or in many, take the server little memory")
	if grown := m.peakKilobytes() - peak; grown > 150_000 {
		t.Fatalf("the server has grown by %d kB", grown)
	}
}

func TestMySQLTypeInJSONThatCannotBeMadeIsNamed(t *testing.T) {
	u, m := mysqlNine.user(t), mysqlStart(t, mysqlNine)
	// West of Greenwich the first TIMESTAMP is in 1969, which a session in UTC refuses.
	m.sql(`CREATE DATABASE shop; USE shop; SET time_zone = '-05:00'; CREATE TABLE times (at TIMESTAMP); INSERT INTO times VALUES (FROM_UNIXTIME(1));
		CREATE TABLE docs SELECT JSON_ARRAY(at, 1.10) doc FROM times`)
	u.backup(m.server).Exits(3, "shop.docs.doc", "TIMESTAMP", "--option exclude=shop.docs.jsontypes")
	u.good(u.backup(m.server, "exclude=shop.docs.jsontypes"))
	m.sql("DELETE FROM shop.docs")
	u.restore(m.server).OK()
	equal(t, m.typesAt(2), "[\"1969-12-31 19:00:01.000000\", 1.10]\tDATETIME\tDECIMAL")
	u.good(u.backup(m.server))

	t.Log("the server does not send a list of types that is longer than its packets")
	m.sql("INSERT INTO shop.docs VALUES (CONCAT('[', REPEAT('1,', 140000), '1]'))")
	u.backup(m.server).Exits(3, "--option exclude=shop.docs.jsontypes")
	m.sql("SET GLOBAL max_allowed_packet = 4194304")
	u.good(u.backup(m.server))
}

func TestMySQL57KeepsOrNamesTheTypesInJSON(t *testing.T) {
	f := flavor{name: "mysql-5", blueprint: "mysql", variable: "MYSQL_PWD", tools: "mysql-5"}
	if !testkit.Exists(f.bin()) {
		t.Skip("run `micromamba create -p $PWD/bin/tools/mysql-5 -c conda-forge mysql=5.7`")
	}
	u, m := f.user(t), mysqlStart(t, f)
	m.sql(`CREATE DATABASE shop; USE shop; CREATE TABLE docs (doc JSON); INSERT INTO docs VALUES (NULL), ('7'), ('[1, 1.5, "2020-01-01", {"": "x"}]'),
		(JSON_ARRAY(1.25, 1e0, CAST(7 AS UNSIGNED), DATE'2020-01-01', TIME'01:00', TIMESTAMP'2020-01-01 01:01:01', _binary'a', 1/3/3/3/3/3/3/3/3/3/3)),
		(JSON_ARRAY(JSON_OBJECT('a"\\ é😀', 1.10)))`)
	saved := m.typesAt(8)
	u.good(u.backup(m.server))
	m.sql("DELETE FROM shop.docs")
	u.restore(m.server).OK()
	equal(t, m.typesAt(8), saved)

	t.Log("a type that only a column has, a path that the server refuses, and too many paths")
	m.sql(`USE shop; CREATE TABLE flags (bits BIT(3)); INSERT INTO flags VALUES (5); CREATE TABLE bits SELECT JSON_ARRAY(bits) doc FROM flags;
		CREATE TABLE unnamed SELECT JSON_OBJECT('', 1.10) doc; CREATE TABLE many SELECT CAST(CONCAT('[', REPEAT('1,', 2000), '1]') AS JSON) doc`)
	u.run(m.server, []string{"backup", "--blueprint", "mysql", "--name", "partial"}, nil).Exits(3)
	u.Belay("logs", "partial").OK("exclude=shop.bits.jsontypes", "exclude=shop.unnamed.jsontypes", "exclude=shop.many.jsontypes")
	u.good(u.backup(m.server, "exclude=shop.bits.jsontypes,shop.unnamed.jsontypes,shop.many.jsontypes"))
}

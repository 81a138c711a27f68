//go:build e2e

package databases_test

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"belay.dev/belay/internal/testkit"
)

var (
	mysqlMariaDB = flavor{name: "mariadb-server", blueprint: "mysql", variable: "MYSQL_PWD", start: mysqlSubject, released: true}
	mysqlNine    = flavor{name: "mysql-9", blueprint: "mysql", variable: "MYSQL_PWD", tools: "mysql-9", start: mysqlSubject, released: true}
)

func init() { flavors = append(flavors, mysqlMariaDB, mysqlNine) }

// mysqlServer is MariaDB, or MySQL with its binary log on.
type mysqlServer struct {
	*server
	maria      bool
	clientPath string
	// login is the option with which the client sends its password.
	login string
	db    *sql.DB
}

func mysqlSubject(t *testing.T, f flavor) subject { return mysqlStart(t, f) }

func startMariaDB(t *testing.T) mysqlServer { return mysqlStart(t, mysqlMariaDB) }

// mysqlEach runs a slow test with each flavor.
func mysqlEach(t *testing.T, test func(t *testing.T, f flavor, u user)) {
	testkit.Slow(t)
	t.Parallel()
	for _, f := range []flavor{mysqlMariaDB, mysqlNine} {
		t.Run(f.name, func(t *testing.T) { test(t, f, f.user(t)) })
	}
}

func mysqlStart(t *testing.T, f flavor, args ...string) mysqlServer {
	t.Helper()
	m := mysqlServer{server: newServer(t), maria: f.tools == "", login: "--skip-ssl"}
	if f.tools == "mysql-9" {
		m.login = "--get-server-public-key"
	}
	settings := append([]string{"--no-defaults", "--datadir=" + m.dir + "/data", "--innodb-flush-log-at-trx-commit=0", "--skip-name-resolve"}, args...)
	var daemon string
	if m.maria {
		daemon, m.clientPath, settings = f.program(t, "mariadbd"), f.program(t, "mariadb"), append(settings, "--innodb-log-file-size=16M")
		output(t, m.command(f.program(t, "mariadb-install-db"), append(settings, "--auth-root-authentication-method=normal", "--skip-test-db")...))
	} else {
		daemon, m.clientPath = f.program(t, "mysqld"), f.program(t, "mysql")
		settings = append(settings, "--loose-innodb-redo-log-capacity=16M", "--sync-binlog=0", "--loose-mysqlx=OFF", "--performance-schema=OFF", "--event-scheduler=OFF")
		output(t, m.command(daemon, append(settings, "--initialize-insecure")...))
	}
	first := func(script string) *exec.Cmd {
		return m.command(m.clientPath, "--no-defaults", "-S", m.dir+"/socket", "-u", "root", "-e", script)
	}
	m.serve(m.command(daemon, append(settings, "--bind-address=127.0.0.1", "--port="+m.port, "--socket="+m.dir+"/socket", "--max-allowed-packet=1M")...),
		syscall.SIGKILL, func() bool { return first("SELECT 1").Run() == nil })
	output(t, first("SET sql_log_bin = 0; CREATE USER IF NOT EXISTS root@'127.0.0.1'; GRANT ALL ON *.* TO root@'127.0.0.1' WITH GRANT OPTION; ALTER USER root@'127.0.0.1' IDENTIFIED BY "+mysqlText(password)))
	config := driver.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.Logger = "tcp", "127.0.0.1:"+m.port, "root", password, &driver.NopLogger{}
	connector, err := driver.NewConnector(config)
	testkit.Must(t, err)
	m.db = sql.OpenDB(connector)
	t.Cleanup(func() { _ = m.db.Close() })
	return m
}

func mysqlName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func mysqlText(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// either chooses by the flavor.
func (m mysqlServer) either(maria, mysql string) string {
	if m.maria {
		return maria
	}
	return mysql
}

func (m mysqlServer) client() *exec.Cmd {
	cmd := m.command(m.clientPath, "--no-defaults", "-BN", "--binary-mode", "--comments", "--default-character-set=utf8mb4",
		m.login, "-h", "127.0.0.1", "-P", m.port, "-u", "root")
	cmd.Env = append(cmd.Env, "MYSQL_PWD="+password)
	return cmd
}

func (m mysqlServer) sql(script string) string {
	m.t.Helper()
	cmd := m.client()
	cmd.Stdin = strings.NewReader(script)
	return output(m.t, cmd)
}

// rows returns an error as a row, since a killed restore may leave what cannot be read.
func (m mysqlServer) rows(query string) (all [][]string) {
	rows, err := m.db.Query(query)
	if err != nil {
		return [][]string{slices.Repeat([]string{err.Error()}, 4)}
	}
	defer rows.Close()
	names, _ := rows.Columns()
	for rows.Next() {
		cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			targets[i] = &cells[i]
		}
		testkit.Must(m.t, rows.Scan(targets...))
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = cell.String; !cell.Valid {
				row[i] = "(null)"
			}
		}
		all = append(all, row)
	}
	if err := rows.Err(); err != nil {
		return [][]string{slices.Repeat([]string{err.Error()}, 4)}
	}
	return all
}

// lines returns the rows in alphabetical order, with long values as hashes.
func (m mysqlServer) lines(query string) string {
	var lines []string
	for _, row := range m.rows(query) {
		for i, cell := range row {
			if len(cell) > 20000 {
				row[i] = fmt.Sprintf("%x", sha256.Sum256([]byte(cell)))
			}
		}
		lines = append(lines, strings.Join(row, "|")+"\n")
	}
	slices.Sort(lines)
	return strings.ToValidUTF8(strings.Join(lines, ""), "�")
}

func (m mysqlServer) fingerprint() map[string]string {
	prints := map[string]string{}
	for _, row := range m.rows("SHOW DATABASES") {
		if !slices.Contains([]string{"mysql", "sys", "information_schema", "performance_schema"}, row[0]) {
			prints[row[0]] = m.describe(row[0])
		}
	}
	accounts := m.either("SELECT IF(is_role = 'Y', QUOTE(user), CONCAT(QUOTE(user), '@', QUOTE(host)))", "SELECT CONCAT(QUOTE(user), '@', QUOTE(host))")
	for _, row := range m.rows(accounts + " FROM mysql.user WHERE user NOT IN ('root', 'PUBLIC') AND user NOT LIKE '%.%'") {
		prints["account "+row[0]] = m.lines("SHOW GRANTS FOR " + row[0])
		if strings.Contains(row[0], "@") {
			prints["account "+row[0]] += m.lines("SHOW CREATE USER " + row[0])
		}
	}
	return prints
}

func (m mysqlServer) describe(database string) string {
	in := " = " + mysqlText(database)
	text := m.lines("SHOW CREATE DATABASE "+mysqlName(database)) +
		m.lines(`SELECT trigger_name, event_object_table, event_manipulation, action_timing, action_order, action_statement, sql_mode, definer,
			character_set_client, collation_connection, database_collation FROM information_schema.triggers WHERE event_object_schema`+in) +
		m.lines(`SELECT routine_name, routine_type, routine_definition, is_deterministic, security_type, sql_mode, definer, routine_comment,
			character_set_client, collation_connection, database_collation FROM information_schema.routines WHERE routine_schema`+in) +
		m.lines(`SELECT event_name, event_definition, definer, time_zone, execute_at, interval_value, starts, status, on_completion, sql_mode,
			database_collation FROM information_schema.events WHERE event_schema`+in)
	for _, table := range m.rows("SELECT table_name, table_type FROM information_schema.tables WHERE table_schema" + in + " ORDER BY BINARY table_name") {
		name := mysqlName(database) + "." + mysqlName(table[0])
		var values []string
		for _, column := range m.rows("SELECT column_name, data_type FROM information_schema.columns WHERE table_schema" + in + " AND table_name = " + mysqlText(table[0]) + " ORDER BY ordinal_position") {
			values = append(values, mysqlExactly(mysqlName(column[0]), column[1]))
		}
		if table[1] == "SYSTEM VERSIONED" {
			text += m.lines("SELECT *, row_start, row_end FROM " + name + " FOR SYSTEM_TIME ALL")
		}
		// MySQL shows a column's character set once that has been spelled out, as every dump does. The collation names it too.
		text += strings.ReplaceAll(m.lines("SHOW CREATE TABLE "+name), " CHARACTER SET utf8mb4 COLLATE ", " COLLATE ") + m.lines("SELECT "+strings.Join(values, ", ")+" FROM "+name)
	}
	return text
}

// mysqlExactly is an expression that shows every bit of a column.
func mysqlExactly(column, dataType string) string {
	switch dataType {
	case "float", "double":
		return fmt.Sprintf("CAST(%s AS DOUBLE), SIGN(ATAN2(%[1]s, -1))", column)
	case "enum", "set":
		return fmt.Sprintf("CAST(%s AS UNSIGNED), HEX(CONCAT(%[1]s))", column)
	case "json":
		return fmt.Sprintf(`%s, HEX(CAST(%[1]s AS BINARY)), JSON_TYPE(%[1]s), (SELECT JSON_ARRAYAGG(JSON_TYPE(leaf)) FROM JSON_TABLE(JSON_EXTRACT(%[1]s, '$**.*', '$**[*]'), '$[*]' COLUMNS (leaf JSON PATH '$')) leaves)`, column)
	case "longblob":
		return column
	}
	return "HEX(CAST(" + column + " AS BINARY))"
}

func (m mysqlServer) addDatabases(count int) {
	var script strings.Builder
	for i := range count {
		fmt.Fprintf(&script, `CREATE DATABASE small%d; USE small%[1]d;
			CREATE TABLE t (id INT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (%[1]d, 'it''s');
			CREATE VIEW v AS SELECT id FROM t; CREATE TRIGGER named BEFORE INSERT ON t FOR EACH ROW SET NEW.name = 'x';
			CREATE USER user%[1]d IDENTIFIED BY 'secret'; GRANT SELECT ON small%[1]d.v TO user%[1]d;
		`, i)
	}
	m.sql(script.String())
}

func (m mysqlServer) spoil() {
	for _, database := range mysqlDatabases {
		m.sql("USE " + mysqlName(database) + `;
			DELETE FROM t0; CREATE TABLE newer (n INT); CREATE PROCEDURE newer() SELECT 1;
			DROP VIEW top; CREATE TABLE top (n INT); DROP TABLE t1; CREATE VIEW t1 AS SELECT 1 n;
			CREATE TRIGGER newer BEFORE INSERT ON t0 FOR EACH ROW SET @n = 1; DROP EVENT nightly; ALTER DATABASE CHARACTER SET koi8r`)
	}
}

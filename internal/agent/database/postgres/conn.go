package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
)

// The server's error codes that are acted on.
const (
	featureNotSupported   = "0A000"
	notNullViolation      = "23502"
	foreignKeyViolation   = "23503"
	readOnlyTransaction   = "25006"
	checkViolation        = "23514"
	invalidForeignKey     = "42830"
	wrongObjectType       = "42809"
	undefinedFunction     = "42883"
	undefinedObject       = "42704"
	undefinedTable        = "42P01"
	insufficientPrivilege = "42501"
	objectInUse           = "55006"
	cannotConnectNow      = "57P03"
	wrongPassword         = "28P01"
)

// cleanupLimit bounds what is still done after a run has been stopped.
const cleanupLimit = 20 * time.Second

// address holds libpq's connection parameters, except the password and the database. The Go driver and the client programs both use it.
type address map[string]string

// with returns a copy with one more parameter.
func (a address) with(key, value string) address {
	a = maps.Clone(a)
	a[key] = value
	return a
}

// conninfo returns the connection string for a database. libpq would mistake a bare database name that contains = for a connection string.
func (a address) conninfo(database string) string {
	a = a.with("dbname", database)
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if a[key] != "" {
			pairs = append(pairs, key+"='"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(a[key])+"'")
		}
	}
	return strings.Join(pairs, " ")
}

// conn is a session in one database. Text passes unconverted, so names are the bytes that the catalog and a dump have.
type conn struct{ *pgconn.PgConn }

// sessionSetup overrules what a database or a role may have set for its applications.
const sessionSetup = `SET search_path = pg_catalog; SET standard_conforming_strings = on; SET client_min_messages = error;
	SET default_transaction_isolation = 'read committed'; SET default_transaction_read_only = off; SET DateStyle = ISO;
	SELECT set_config(name, '0', false) FROM unnest('{statement_timeout, lock_timeout, transaction_timeout, idle_session_timeout,
		idle_in_transaction_session_timeout}'::text[]) name WHERE current_setting(name, true) IS NOT NULL`

func (s *server) open(ctx context.Context, database string) (conn, error) {
	config, err := pgconn.ParseConfig(s.address.conninfo(database))
	if err != nil {
		return conn{}, err
	}
	if s.password != "" {
		config.Password = s.password
	}
	if ip := s.address["hostaddr"]; ip != "" {
		config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{ip}, nil }
	}
	// The driver would send the server each parameter of libpq that it does not know.
	maps.DeleteFunc(config.RuntimeParams, func(key, _ string) bool { return key != "options" && key != "application_name" })
	config.RuntimeParams["client_encoding"] = "SQL_ASCII"
	session, err := pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return conn{}, refusal
	} else if err != nil {
		return conn{}, connectError{err}
	}
	c := conn{session}
	if err := c.exec(ctx, sessionSetup); err != nil {
		c.close()
		return conn{}, err
	}
	return c, nil
}

// connectError shows only the first attempt, of which the driver lists one with TLS and one without.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func (e connectError) Error() string {
	cause := errors.Unwrap(e.error)
	if cause == nil {
		cause = e.error
	}
	first, _, _ := strings.Cut(cause.Error(), "\n")
	return first
}

// inside runs do in a new session in the given database, and then closes the session.
func (s *server) inside(ctx context.Context, database string, do func(conn) error) error {
	c, err := s.open(ctx, database)
	if err != nil {
		return err
	}
	defer c.close()
	return do(c)
}

func (c conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx)
}

// exec sends each script by itself, and stops at the first that fails.
func (c conn) exec(ctx context.Context, scripts ...string) error {
	for _, script := range scripts {
		if err := c.Exec(ctx, script).Close(); err != nil {
			return err
		}
	}
	return nil
}

// query returns the rows as text, with "" for NULL and t for true.
func (c conn) query(ctx context.Context, sql string, args ...string) ([][]string, error) {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	result := c.ExecParams(ctx, sql, params, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, result.Err
}

// column returns the first value of each row.
func (c conn) column(ctx context.Context, sql string, args ...string) (values []string, err error) {
	rows, err := c.query(ctx, sql, args...)
	for _, row := range rows {
		values = append(values, row[0])
	}
	return values, err
}

// value returns the first value of the first row, or "".
func (c conn) value(ctx context.Context, sql string, args ...string) (string, error) {
	values, err := c.column(ctx, sql, args...)
	return append(values, "")[0], err
}

// transaction commits what do has done, or else rolls it back.
func (c conn) transaction(ctx context.Context, do func() error) error {
	if err := c.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := do(); err != nil {
		_ = c.exec(ctx, "ROLLBACK") // if that fails the session has ended, which also rolls back
		return err
	}
	return c.exec(ctx, "COMMIT")
}

// attempt runs a script under a savepoint, so that the enclosing transaction can continue if the script fails.
func (c conn) attempt(ctx context.Context, script string) error {
	err := c.exec(ctx, "SAVEPOINT attempt; "+script+"; RELEASE attempt")
	if err != nil {
		_ = c.exec(ctx, "ROLLBACK TO attempt; RELEASE attempt") // if that fails, so does the next statement
	}
	return err
}

// whileChanged runs do between the two scripts of each row that a query returns. It does not undo the changes if do fails.
func (c conn) whileChanged(ctx context.Context, do func() error, sql string, args ...string) error {
	rows, err := c.query(ctx, sql, args...)
	if err != nil {
		return err
	}
	var change, undo strings.Builder
	for _, row := range rows {
		change.WriteString(row[0] + ";\n")
		undo.WriteString(row[1] + ";\n")
	}
	if err := c.exec(ctx, change.String()); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return c.exec(ctx, undo.String())
}

// convert has the server convert text between two encodings. It returns the text unchanged if the server cannot convert it.
func (c conn) convert(ctx context.Context, text, from, to string) string {
	if from == to || !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	encoded, err := c.value(ctx, "SELECT encode(convert(decode($1, 'hex'), $2, $3), 'hex')", hex.EncodeToString([]byte(text)), from, to)
	if converted, _ := hex.DecodeString(encoded); err == nil {
		return string(converted)
	}
	return text
}

// readable converts a name from this database's catalog to UTF-8.
func (c conn) readable(ctx context.Context, name string) string {
	return c.convert(ctx, name, c.ParameterStatus("server_encoding"), "UTF8")
}

// codeOf returns the server's code of an error, or "" for one that did not come from the server.
func codeOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// isRefusal reports whether the server has rejected a statement for what it says, and not for the state that the server is in.
func isRefusal(err error) bool {
	code := codeOf(err)
	return code != "" && !slices.Contains([]string{"53", "57", "58", "XX"}, code[:2])
}

func quoteAll(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return quoted
}

package mysql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"belay.dev/belay/internal/agent/database"
)

const (
	connectTimeout = 10 * time.Second
	// cleanUpTimeout bounds what still has to be done after the run's context has ended.
	cleanUpTimeout = 2 * time.Minute
	// largestPacket is the most that max_allowed_packet can be.
	largestPacket = 1 << 30
)

// prelude makes a connection independent of the server's defaults. A large dump may keep it waiting for hours.
const prelude = `SET sql_mode = '', autocommit = 1, time_zone = '+00:00', sql_quote_show_create = 1, foreign_key_checks = 0,
	sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615,
	lock_wait_timeout = 120, net_write_timeout = 86400, wait_timeout = 604800
	/*M!100102 , max_statement_time = 0 */ /*!50708 , max_execution_time = 0 */`

// server implements database.Server.
type server struct {
	// link is a pool, so it is only for statements that leave the connection as it was. Others need a session.
	link
	pool, sessions *sql.DB

	run     *database.Run
	config  *driver.Config
	tools   tools
	version string
	flavor  flavor
	// account is the one that logged in, quoted for SQL.
	account string
	// foldsNames means that the names of databases and tables are not case-sensitive.
	foldsNames bool

	readOnly bool
	// channels has the rows of SHOW REPLICA STATUS.
	channels []map[string]string
	// channelsHidden means that the account may not run that statement.
	channelsHidden bool

	overrides overrides
	private   *database.PrivateServer
}

func newConfig(network, address string, login database.Login) *driver.Config {
	config := driver.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd = network, address, login.User, login.Password
	config.Timeout, config.MaxAllowedPacket, config.InterpolateParams = connectTimeout, largestPacket, true
	config.Logger = &driver.NopLogger{}
	return config
}

func open(ctx context.Context, run *database.Run, config *driver.Config) (*server, error) {
	plain, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s := &server{run: run, config: config, pool: sql.OpenDB(connector{plain}), sessions: sql.OpenDB(connector{plain})}
	s.link = link{s.pool}
	s.pool.SetMaxIdleConns(run.Workers())
	s.sessions.SetMaxIdleConns(0)
	if err := s.identify(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *server) identify(ctx context.Context) error {
	rows, err := s.query(ctx, "SELECT VERSION(), CURRENT_USER(), @@lower_case_table_names")
	if err != nil {
		return err
	}
	version, account := rows[0][0], rows[0][1]
	s.version, s.flavor, s.foldsNames = version, flavorOf(version), rows[0][2] != "0"
	at := max(strings.LastIndex(account, "@"), 0)
	s.account = literal(account[:at]) + "@" + literal(strings.TrimPrefix(account[at:], "@"))
	s.tools, err = s.findTools(ctx)
	return err
}

// connector runs the prelude on each new connection.
type connector struct{ sqldriver.Connector }

func (c connector) Connect(ctx context.Context) (sqldriver.Conn, error) {
	// The driver's own timeout does not cover a server that accepts the connection and says nothing.
	ctx, cancel := context.WithTimeout(ctx, 3*connectTimeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(sqldriver.ExecerContext).ExecContext(ctx, prelude, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (s *server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	if s.private != nil {
		s.private.Stop(syscall.SIGKILL)
	} else {
		s.undoOverrides(ctx)
	}
	_, _ = s.pool.Close(), s.sessions.Close()
}

// key normalises the name of a database or a table, so that names which the server treats as equal have the same key.
func (s *server) key(name string) string {
	if s.foldsNames {
		return strings.ToLower(name)
	}
	return name
}

// link runs statements on a pool or on one connection.
type link struct {
	to interface {
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		ExecContext(context.Context, string, ...any) (sql.Result, error)
	}
}

// session is a connection that is never used again after Close.
type session struct {
	link
	*sql.Conn
}

func (s *server) session(ctx context.Context, statements ...string) (session, error) {
	conn, err := s.sessions.Conn(ctx)
	if err != nil {
		return session{}, err
	}
	opened := session{link{conn}, conn}
	if err := opened.exec(ctx, statements...); err != nil {
		return session{}, errors.Join(err, conn.Close())
	}
	return opened, nil
}

// exec runs statements in order, and stops at the first that fails.
func (l link) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := l.to.ExecContext(ctx, statement); err != nil {
			return withoutQuotation(err)
		}
	}
	return nil
}

// query returns all rows of a query, with NULL as the empty string.
func (l link) query(ctx context.Context, query string, args ...any) ([][]string, error) {
	_, rows, err := l.queryNamed(ctx, query, args...)
	return rows, err
}

func (l link) queryNamed(ctx context.Context, query string, args ...any) (names []string, all [][]string, err error) {
	rows, err := l.to.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	if names, err = rows.Columns(); err != nil {
		return nil, nil, err
	}
	cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		all = append(all, row)
	}
	return names, all, rows.Err()
}

// list returns the first column.
func (l link) list(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, err := l.query(ctx, query, args...)
	var first []string
	for _, row := range rows {
		first = append(first, row[0])
	}
	return first, err
}

// value returns the first column of the first row, or nothing.
func (l link) value(ctx context.Context, query string, args ...any) (string, error) {
	first, err := l.list(ctx, query, args...)
	return append(first, "")[0], err
}

// The server's error numbers.
const (
	errDatabaseDenied    = 1044
	errNoDatabase        = 1049
	errSyntax            = 1064
	errNoAccountRow      = 1133
	errNoGrant           = 1141
	errTableDenied       = 1142
	errColumnDenied      = 1143
	errNoTable           = 1146
	errLockTimeout       = 1205
	errPrivilegeNeeded   = 1227
	errNoRoutine         = 1305
	errInvalidView       = 1356
	errExecuteDenied     = 1370
	errAccountFailed     = 1396
	errUnsafeFunction    = 1418
	errUntrustedCreator  = 1419
	errNoBuiltInFunction = 1630
)

// refused reports whether the server has answered with one of these errors, or with any if none is given.
func refused(err error, numbers ...uint16) bool {
	answer, ok := errors.AsType[*driver.MySQLError](err)
	return ok && (len(numbers) == 0 || slices.Contains(numbers, answer.Number))
}

func denied(err error) bool {
	return refused(err, errDatabaseDenied, errTableDenied, errColumnDenied, errPrivilegeNeeded)
}

// withoutQuotation drops the part of a statement that a syntax error quotes, which may be a password's hash.
func withoutQuotation(err error) error {
	if answer, ok := errors.AsType[*driver.MySQLError](err); ok && answer.Number == errSyntax {
		answer.Message = "the server does not know the statement's syntax"
	}
	return err
}

// identifier quotes a name, or a qualified one as in identifier("shop", "orders").
func identifier(path ...string) string {
	quoted := make([]string, len(path))
	for i, name := range path {
		quoted[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

// literal quotes text as the server's QUOTE does.
func literal(text string) string { return string(appendLiteral(nil, []byte(text), false)) }

// describe names something in a message, as in: the view "shop.sales".
func describe(what kind, path ...string) string {
	return fmt.Sprintf("the %s %q", strings.ToLower(string(what)), strings.Join(path, "."))
}

package datadir

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/mysql"
)

// listTables leaves out the engines that have no files, or that reach other servers. A table that cannot be opened has no engine.
const listTables = "SELECT CONCAT('`', REPLACE(table_schema, '`', '``'), '`.`', REPLACE(table_name, '`', '``'), '`') FROM information_schema.tables " +
	`WHERE table_type NOT LIKE '%VIEW' AND table_schema <> 'performance_schema'
	AND (engine IS NULL OR engine IN ('InnoDB', 'MyISAM', 'Aria', 'ARCHIVE') OR engine = 'CSV' AND table_schema <> 'mysql')`

var (
	mysqlNeedless = regexp.MustCompile(`^[^/]*\.(sock|lock|pid|pem|err|log|cnf|index|\d{6})$`)
	mysqlError    = regexp.MustCompile(`(?m)\[(?:ERROR|FATAL)\] (?:\[MY-\d+\] )?(.*)`)
	mysqlUnfit    = regexp.MustCompile(`(?i)upgrade (after a crash|is not supported|required)|(cannot|invalid mysql server) (up|down)grade|` +
		`(unsupported|unknown) redo log format|unknown (storage engine|collation|data type)|keyring|encryption (plugin|key)|is not loaded`)
	// absoluteTablespace matches the end of the path of an InnoDB file, unless that is relative to the data directory, as in ./shop/orders.ibd.
	absoluteTablespace = regexp.MustCompile(`(?:^|[^.])((?:/[^/\x00-\x1f]*[^/.\x00-\x1f])+/[^/\x00-\x1f]+\.ib[du])$`)
	relativeTablespace = regexp.MustCompile(`\./([^/]+/)?[^/]+$`)
)

func (c *check) mysql(ctx context.Context) error {
	program, err := c.findMySQL(ctx)
	if err != nil {
		return err
	}
	redo, err := c.prepareMySQL()
	if err != nil {
		return err
	}
	// Without the grant tables the server also loads none of the copy's plugins. It must not repair a table, which would hide the damage.
	args := slices.Concat(mysql.DataArgs(c.Path, c.Scratch), mysql.PrivateArgs(c.Scratch, c.socket), []string{
		"--skip-grant-tables", "--skip-log-bin", "--loose-skip-slave-start", "--loose-skip-replica-start", "--relay-log=" + filepath.Join(c.Scratch, "relay"),
		"--innodb-log-group-home-dir=" + redo, "--innodb-buffer-pool-load-at-startup=OFF", "--myisam-recover-options=OFF", "--loose-aria-recover-options=OFF",
	}, strings.Fields(c.ServerArgs))
	var tool *database.Tool
	start := func(more ...string) (*database.PrivateServer, error) {
		tool = c.tool(ctx, program, slices.Concat(args, more)...)
		return mysql.StartPrivate(ctx, tool, c.socket)
	}
	server, err := start()
	if err != nil && strings.Contains(tool.Messages(), "--tc-heuristic-recover") {
		// Only the binary log says what became of the transactions that were committing, and its index may name the live files.
		c.logf("Rolling back the transactions that were committing")
		if server, err = start("--tc-heuristic-recover=ROLLBACK"); err != nil { // some versions exit when they have done that
			server, err = start()
		}
	}
	var found findings
	if err == nil {
		err = c.checkTables(ctx, &found)
		server.Stop(syscall.SIGKILL)
	}
	if err != nil {
		found.add("the server has failed", cmp.Or(judge(linesOf(tool.Messages(), mysqlError), mysqlUnfit), err))
	}
	return found.err()
}

// findMySQL returns a server of the kind that has written the files.
func (c *check) findMySQL(ctx context.Context) (string, error) {
	dictionary := has(c.Path, "mysql.ibd")
	if !dictionary && (has(c.Path, "aria_log*") || has(filepath.Join(c.Path, "mysql"), "*.MAI")) {
		return mysql.FindServer(ctx, c.find, "(any MariaDB that reads its files)")
	}
	old := !dictionary && has(filepath.Join(c.Path, "mysql"), "*.frm")
	version := map[bool]string{true: "5", false: "8 or later"}[old]
	program, err := mysql.FindServer(ctx, c.find, version)
	if err != nil {
		return "", err
	}
	if built, _ := c.tool(ctx, program, "--no-defaults", "--version").Output(); bytes.Contains(built, []byte("Ver 5.")) != old {
		return "", fmt.Errorf("%s cannot open the files of MySQL %s; put that on PATH, or in a cluster use --option image=IMAGE", program, version)
	}
	return program, nil
}

// prepareMySQL cuts the copy's ways to the live files, and returns the directory of the redo log.
func (c *check) prepareMySQL() (redo string, err error) {
	hasRedo := func(directory string) bool { return has(directory, "ib_logfile0") || has(directory, "#innodb_redo") }
	if redo = c.Path; !hasRedo(redo) && slices.ContainsFunc(c.Related, hasRedo) {
		if redo = c.choose(c.Path, hasRedo); redo == "" {
			return "", errors.New("several restored directories have a redo log, and nothing says which is this server's; back up each server by itself")
		}
		c.used = append(c.used, redo)
	}
	if err := c.remove("mysqld-auto.cnf", "*master*.info", "relay-log*.info"); err != nil {
		return "", err
	}
	err = c.confine(linkRules{needless: mysqlNeedless, locate: func(link, target string) string {
		name := filepath.Base(link)
		if directory := c.choose(filepath.Dir(target), hasRedo); directory != "" && (name == "#innodb_redo" || name == "ib_logfile0") {
			return filepath.Join(directory, name)
		}
		return c.inCopy(link, target)
	}})
	if err != nil {
		return "", err
	}
	for _, root := range append([]string{c.Path}, c.used...) {
		if err := filepath.WalkDir(root, c.refuseOuterTablespace); err != nil {
			return "", err
		}
	}
	return redo, nil
}

// refuseOuterTablespace fails if a file names an InnoDB tablespace outside the data directory, as DATA DIRECTORY makes one.
// To rewrite an .isl file would not do, since the redo log has the live path too. So has the dictionary of MySQL 8, which has no such files.
func (c *check) refuseOuterTablespace(path string, entry fs.DirEntry, err error) error {
	if err != nil || !entry.Type().IsRegular() {
		return nil // only lost+found is unreadable, or confine would have failed
	}
	name := entry.Name()
	if filepath.Ext(name) == ".isl" {
		return outerTablespace(path, string(bytes.Trim(readAt(path, 0, 4096), "\x00\n")))
	}
	if name != "mysql.ibd" && !strings.HasPrefix(name, "ib_logfile") && !strings.HasPrefix(name, "#ib_redo") {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	const chunk, overlap = 1 << 20, 1 << 10
	buffer := make([]byte, overlap+chunk)
	for {
		copy(buffer, buffer[chunk:])
		size, err := io.ReadFull(file, buffer[overlap:])
		if live := c.outerPath(buffer[:overlap+size], overlap); live != "" {
			return outerTablespace(path, live)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// outerPath returns the first absolute path of a tablespace that ends after the offset and that the copy does not have, or nothing.
func (c *check) outerPath(data []byte, offset int) string {
	const extension, longest = len(".ibd"), 512
	for at := offset - extension; ; at++ {
		next := bytes.Index(data[at:], []byte(".ib"))
		if at += next; next < 0 || at+extension > len(data) {
			return ""
		}
		if bytes.HasPrefix(data[at+extension:], []byte("'")) { // the comments of the sys schema quote such a path as an example
			continue
		}
		text := data[at-longest : at+extension]
		text = text[bytes.LastIndexFunc(text, func(r rune) bool { return r < ' ' })+1:]
		if match := absoluteTablespace.FindSubmatch(text); match != nil && !relativeTablespace.Match(text) && c.inCopy("", string(match[1])) == "" {
			return string(match[1])
		}
	}
}

func outerTablespace(file, live string) error {
	return fmt.Errorf("%s names the tablespace %s outside the data directory, where the server would open the live file; "+
		"drill a backup of the Blueprint mysql instead", file, live)
}

// checkTables returns an error only if the server does not answer. A warning, such as that a table was not closed properly, is no damage.
func (c *check) checkTables(ctx context.Context, found *findings) error {
	tables, err := mysql.QueryPrivate(ctx, c.socket, listTables)
	if err != nil {
		return err
	}
	c.logf("Checking %d tables", len(tables))
	for _, table := range tables {
		rows, err := mysql.QueryPrivate(ctx, c.socket, "CHECK TABLE "+table[0])
		if err != nil {
			return fmt.Errorf("cannot check the table %s: %w", table[0], err)
		}
		var messages []string
		failed := false
		for _, row := range rows {
			messages, failed = append(messages, row[3]), failed || strings.EqualFold(row[2], "error")
		}
		if failed {
			found.add("the table "+table[0], judge(messages, mysqlUnfit))
		}
	}
	return nil
}

package datadir

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"belay.dev/belay/internal/agent/database/postgres"
)

// postgresSettings take the place of the copy's own. The limits leave room for the slots and prepared transactions that recovery finds.
const postgresSettings = `fsync = off
dynamic_shared_memory_type = mmap
wal_level = logical
max_replication_slots = 1000
max_prepared_transactions = 1000
search_path = pg_catalog
log_line_prefix = '%e '
`

// listChecks returns a statement for each table and B-tree index. It reads a table in full if amcheck cannot check tables.
const listChecks = `SELECT CASE
		WHEN relkind = 'i' THEN format('SELECT bt_index_check(%L, true)', c.oid::regclass)
		WHEN to_regproc('verify_heapam') IS NOT NULL THEN format('COPY (SELECT ''row:'' || encode(textsend(concat(%L, '', block '', blkno, '': '', msg)),
			''hex'') FROM verify_heapam(%1$L, check_toast => true) LIMIT 1) TO STDOUT', c.oid::regclass)
		ELSE format('COPY (SELECT * FROM ONLY %s t) TO ''/dev/null''', c.oid::regclass) END
	FROM pg_class c LEFT JOIN pg_index ON indexrelid = c.oid
	WHERE relpersistence <> 't' AND (relkind IN ('r', 't') OR relkind = 'm' AND relispopulated OR relkind = 'i' AND indisvalid AND indisready
		AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree') AND to_regprocedure('bt_index_check(regclass, boolean)') IS NOT NULL)`

var (
	postgresNeedless = regexp.MustCompile(`^(log|pg_log|pg_stat_tmp)(/|$)|^[^/]*\.[^/]*$`)
	postgresRow      = regexp.MustCompile(`row:([0-9a-f]+)\n`)
	// postgresError matches an error with its code, and the lines that belong to it.
	postgresError = regexp.MustCompile(`(?m)^(\w{5} (?:ERROR|FATAL|PANIC): .*(?:\n\w{5} (?:DETAIL|HINT|CONTEXT|STATEMENT): .*)*)`)
	// postgresRelation finds the name of the table or the index in one of the statements of listChecks.
	postgresRelation = regexp.MustCompile(`STATEMENT: .*?(?:bt_index_check\('|concat\('|FROM ONLY )(.*?)(?:', | t\) TO)`)
	// postgresContext matches the end of an error, which may quote a row.
	postgresContext = regexp.MustCompile(` \w{5} (CONTEXT|STATEMENT): .*`)
	// postgresUnfit also matches the classes of errors that an index's own functions raise when they miss their schema or their settings.
	postgresUnfit = regexp.MustCompile(`^(0A|3F|42|55|P0)\w+ ERROR|could not (access file|load library) "|must be (pre)?loaded|incompatible with|` +
		`could not look up effective user|could not (create|open) (locale|collator)`)
)

// cluster runs PostgreSQL in single-user mode, which needs no role or password, listens nowhere, and starts no archiver or worker.
type cluster struct {
	*check
	program string
	user    *syscall.Credential
	// open has the directories that the server inherits, if it runs as another user. That user may not be able to enter those above them.
	open []*os.File
}

func (c *check) postgres(ctx context.Context) error {
	version := string(bytes.Trim(readAt(filepath.Join(c.Path, "PG_VERSION"), 0, 8), "\x00\n"))
	major, err := strconv.Atoi(version)
	if err != nil || major < 11 {
		return fmt.Errorf("PG_VERSION says %q, and only PostgreSQL 11 and later can be checked", version)
	}
	p := &cluster{check: c, user: postgres.ServerUser()}
	if p.program, err = postgres.FindServer(ctx, c.find, major); err != nil {
		return err
	}
	defer func() {
		for _, directory := range p.open {
			_ = directory.Close()
		}
	}()
	if err := p.prepare(version); err != nil {
		return err
	}
	databases, amcheck, err := p.recover(ctx)
	if err != nil {
		return err
	}
	setUp := []string{"DROP EXTENSION IF EXISTS amcheck CASCADE", "CREATE EXTENSION amcheck SCHEMA pg_catalog"}
	if !amcheck {
		setUp = nil
		c.logf("The extension amcheck is not installed, so the tables are read and the indexes are not checked")
	}
	var found findings
	for _, name := range databases {
		c.logf("Checking the database %q", name)
		found.add(fmt.Sprintf("the database %q", name), p.checkDatabase(ctx, name, setUp))
	}
	return found.err()
}

// prepare replaces the copy's configuration, cuts its ways to the live files, and gives it to the server's user.
func (p *cluster) prepare(version string) error {
	if readAt(filepath.Join(p.Path, "tablespace_map"), 0, 1)[0] != 0 && !has(filepath.Join(p.Path, "pg_tblspc"), "*") {
		return errors.New("only tablespace_map says where the tablespaces are, and it names the live directories")
	}
	if err := p.remove("postmaster.*", "postgresql*.conf", "recovery.conf", "*.signal", "tablespace_map"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(p.Path, "postgresql.conf"), []byte(postgresSettings), 0o600); err != nil {
		return err
	}
	if err := p.relink(version); err != nil {
		return err
	}
	for _, root := range append([]string{p.Path}, p.used...) {
		if err := p.handOver(root); err != nil {
			return err
		}
	}
	return nil
}

func (p *cluster) relink(version string) error {
	for _, root := range append([]string{p.Path}, p.Related...) {
		if p.user != nil {
			directory, err := os.Open(root)
			if err != nil {
				return err
			}
			p.open = append(p.open, directory)
		}
	}
	link := filepath.Join(p.Path, "pg_wal")
	wal, _ := filepath.EvalSymlinks(link)
	// An empty pg_wal is where another volume was mounted.
	if mounted := p.choose(link, p.isOwnWAL); mounted != "" && wal == link && syscall.Rmdir(link) == nil {
		if err := os.Symlink(mounted, link); err != nil {
			return err
		}
		wal = mounted
	}
	err := p.confine(linkRules{needless: postgresNeedless, address: p.address, locate: func(from, target string) string {
		switch {
		case from == link:
			wal = cmp.Or(p.choose(target, p.isOwnWAL), p.inCopy(from, target))
			return wal
		case filepath.Dir(from) == filepath.Join(p.Path, "pg_tblspc"):
			return cmp.Or(p.choose(target, func(directory string) bool { return has(directory, "PG_"+version+"_*") }), p.inCopy(from, target))
		}
		return p.inCopy(from, target)
	}})
	if err != nil {
		return err
	}
	return p.refuseNewTablespace(wal)
}

// address returns the path by which the server reaches a restored path.
func (p *cluster) address(path string) string {
	const firstInherited = 3
	for i, directory := range p.open {
		if root := p.rootOf(path); root == directory.Name() {
			return fmt.Sprintf("/proc/self/fd/%d%s", firstInherited+i, strings.TrimPrefix(path, root))
		}
	}
	return path
}

// handOver gives a directory the owner and the mode that the server insists on.
func (p *cluster) handOver(root string) error {
	if err := os.Chmod(root, 0o700); err != nil || p.user == nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Lchown(path, int(p.user.Uid), int(p.user.Gid)))
	})
}

// recover starts the server for the first time. It returns the databases, except those that were being dropped, and whether amcheck is installed.
func (p *cluster) recover(ctx context.Context) (databases []string, amcheck bool, err error) {
	for _, name := range []string{"template1", "postgres", "template0"} {
		databases, err = p.session(ctx, name, asRows("SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'amcheck')"),
			asRows("SELECT datname FROM pg_database WHERE datconnlimit <> -2 ORDER BY 1"))
		if err == nil && len(databases) > 1 {
			return databases[1:], databases[0] == "true", nil
		}
		if err != nil && !strings.Contains(err.Error(), fmt.Sprintf("database %q does not exist", name)) {
			break
		}
	}
	return nil, false, cmp.Or(err, errors.New("the server lists no database"))
}

func (p *cluster) checkDatabase(ctx context.Context, name string, setUp []string) error {
	statements, err := p.session(ctx, name, append(slices.Clip(setUp), asRows(listChecks))...)
	if err != nil {
		return err
	}
	complaints, err := p.session(ctx, name, statements...)
	return cmp.Or(judge(complaints, postgresUnfit), err)
}

// asRows makes a query of one column print its rows so that postgresRow finds them among the prompts.
func asRows(query string) string {
	return "COPY (SELECT 'row:' || encode(textsend(value::text), 'hex') FROM (" + query + ") AS result (value)) TO STDOUT"
}

// session starts the server in one database, runs all statements even if some fail, and returns the rows that they have printed.
func (p *cluster) session(ctx context.Context, database string, statements ...string) (rows []string, err error) {
	args := slices.Concat([]string{"--single", "-j", "-D", p.address(p.Path)}, strings.Fields(p.ServerArgs), []string{"--", database})
	tool := p.tool(ctx, p.program, args...)
	tool.Dir, tool.ExtraFiles, tool.SysProcAttr = "/", p.open, &syscall.SysProcAttr{Credential: p.user}
	// A server that is killed leaves its shared memory behind.
	tool.Cancel, tool.WaitDelay = func() error { return tool.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	tool.Stdin = strings.NewReader(strings.Join(statements, ";\n\n") + ";\n\n")
	out, err := tool.Output()
	for _, encoded := range linesOf(string(out), postgresRow) {
		row, _ := hex.DecodeString(encoded) // the pattern takes only such digits
		rows = append(rows, string(row))
	}
	var found findings
	for _, complaint := range linesOf(tool.Messages(), postgresError) {
		words := postgresContext.ReplaceAllString(complaint, "")
		// An index may be in another order than this machine's collation expects, without being damaged.
		if strings.Contains(words, "invariant violated") && strings.Contains(tool.Messages(), "version mismatch") {
			words += " (its collation is incompatible with this machine's)"
		}
		found.add(append(linesOf(complaint, postgresRelation), "the server has failed")[0], judge([]string{words}, postgresUnfit))
	}
	return rows, cmp.Or(found.err(), tool.Explain(err), ctx.Err())
}

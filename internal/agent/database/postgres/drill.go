package postgres

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"belay.dev/belay/internal/agent/database"
)

const (
	drillUser = "belay_drill"
	// drillPort only names the socket.
	drillPort = "5432"
	nobody    = 65534
	preload   = "shared_preload_libraries"
)

// drillSettings are the server settings that decide whether a dump loads. max_connections is among them since it sizes the lock table.
var drillSettings = []string{preload, "cron.database_name", "max_connections", "max_locks_per_transaction"}

// readSettings reads drillSettings from the server. Of the preloaded libraries it keeps only those of the dumped extensions,
// since the others, such as a cloud provider's, may not be installed where the drill runs.
func readSettings(ctx context.Context, c conn, extensions map[string]string) (map[string]string, error) {
	rows, err := c.query(ctx, "SELECT name, setting FROM pg_settings WHERE name = ANY ($1)", "{"+strings.Join(drillSettings, ",")+"}")
	settings := map[string]string{}
	for _, row := range rows {
		settings[row[0]] = row[1]
	}
	var needed []string
	for library := range strings.SplitSeq(settings[preload], ",") {
		if name := strings.TrimSuffix(filepath.Base(strings.Trim(library, ` "`)), ".so"); extensions[name] != "" {
			needed = append(needed, name)
		}
	}
	// Only some users may read these two settings, and pg_cron cannot be created without them.
	if home := extensions["pg_cron"]; home != "" {
		settings["cron.database_name"] = home
		if !slices.Contains(needed, "pg_cron") {
			needed = append(needed, "pg_cron")
		}
	}
	settings[preload] = strings.Join(needed, ",")
	return settings, err
}

// serverArgs returns the arguments for a drill's temporary server, which has no TCP port and must not write to any other server.
// It therefore has no background workers, which would run pg_cron's jobs or a subscription.
func serverArgs(directory string, source database.Manifest, more []string) []string {
	args := []string{"-D", "data", "-h", "", "-k", directory, "-p", drillPort}
	for _, setting := range []string{"fsync=off", "full_page_writes=off", "autovacuum=off", "max_worker_processes=0", "max_logical_replication_workers=0"} {
		args = append(args, "-c", setting)
	}
	for _, name := range drillSettings {
		// A small server's limit may be too low for the drill's own sessions.
		if value := source.Settings[name]; value != "" && (name != "max_connections" || majorOf(value) > 100) {
			args = append(args, "-c", name+"="+value)
		}
	}
	return append(args, more...)
}

// StartDrill implements database.Engine.
func (Engine) StartDrill(ctx context.Context, run *database.Run, source database.Manifest) (database.Server, error) {
	installed, err := findPrograms(ctx, "initdb", majorOf(source.Version))
	if err != nil {
		return nil, err
	}
	// None of the caller's settings may lead to another server.
	for name := range run.Env {
		if strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name)
		}
	}
	directory := filepath.Join(run.Scratch, "pg")
	owner, err := makeServerDir(directory)
	if err != nil {
		return nil, fmt.Errorf("cannot make a directory for the temporary server (%w); name another with --option scratch=DIRECTORY", err)
	}
	// The server is not killed with the context, since its other processes would outlive it.
	program := func(name string, args ...string) *database.Tool {
		tool := database.NewTool(context.WithoutCancel(ctx), filepath.Join(installed.dir, name), args...)
		tool.Dir, tool.SysProcAttr = directory, &syscall.SysProcAttr{Credential: owner}
		return tool
	}
	if err := program("initdb", "-D", "data", "-U", drillUser, "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync").Run(); err != nil {
		return nil, fmt.Errorf("cannot set up the temporary server: %w", err)
	}
	s := &server{run: run, address: address{"host": directory, "port": drillPort, "user": drillUser, "sslmode": "disable"}}
	postgres := program("postgres", serverArgs(directory, source, run.Options.ServerArgs)...)
	private, err := database.StartPrivate(ctx, postgres, func() error { return s.logIn(ctx) })
	if err != nil {
		return nil, err
	}
	s.stop = func() { private.Stop(syscall.SIGQUIT) }
	return s, nil
}

// ServerUser returns the user to run a server as, or nil for the current user. PostgreSQL refuses to run as root.
func ServerUser() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: nobody, Gid: nobody}
}

// makeServerDir creates the server's directory and returns its owner, which is ServerUser.
func makeServerDir(directory string) (*syscall.Credential, error) {
	owner := ServerUser()
	if err := os.Mkdir(directory, 0o700); err != nil || owner == nil {
		return nil, err
	}
	return owner, cmp.Or(os.Chmod(filepath.Dir(directory), 0o711), os.Chown(directory, nobody, nobody))
}

func (s *server) Rows(ctx context.Context, db string) (map[string]int64, error) {
	counts := map[string]int64{}
	return counts, s.inside(ctx, db, func(c conn) error {
		tables, err := c.query(ctx,
			"SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid >= 16384 AND relkind = 'r'")
		if err == nil {
			err = c.exec(ctx, "SET ROLE NONE") // in case the database sets one
		}
		for _, table := range tables {
			if err == nil {
				counts[rowsKey(table[0], table[1])], err = countRows(ctx, c, ident(table...))
			}
		}
		if err != nil {
			return err
		}
		return countByTree(ctx, c, counts, s.source.RowsOf(db))
	})
}

// countByTree gives the partitions of a table their recorded counts if they add up to the same, since a load may move rows among them.
func countByTree(ctx context.Context, c conn, counts, recorded map[string]int64) error {
	partitions, err := c.query(ctx, listRoots)
	surplus := map[string]int64{}
	for _, partition := range partitions {
		key := rowsKey(partition[0], partition[1])
		surplus[partition[2]] += counts[key] - recorded[key]
	}
	for _, partition := range partitions {
		if key := rowsKey(partition[0], partition[1]); surplus[partition[2]] == 0 {
			counts[key] = recorded[key]
		}
	}
	return err
}

func countRows(ctx context.Context, c conn, table string) (int64, error) {
	count, err := c.value(ctx, "SELECT count(*) FROM ONLY "+table)
	if err == nil {
		return strconv.ParseInt(count, 10, 64)
	}
	// Planning fails if the function of an index needs the application's search_path. COPY has no plan.
	done, err := c.CopyTo(ctx, io.Discard, "COPY "+table+" TO STDOUT")
	return done.RowsAffected(), err
}

func (s *server) Answer(ctx context.Context, restored []string) (answer string, err error) {
	db, err := s.run.QueryDatabase(restored, "postgres", "template1")
	if err != nil {
		return "", err
	}
	err = s.inside(ctx, db, func(c conn) error {
		if err := c.exec(ctx, "RESET search_path; SET client_encoding = UTF8"); err != nil {
			return err
		}
		results, err := c.Exec(ctx, cmp.Or(s.run.Options.Query, "SELECT count(*) FROM pg_stat_user_tables")).ReadAll()
		for _, result := range slices.Backward(results) {
			if len(result.Rows) > 0 {
				answer = string(bytes.Join(result.Rows[0], []byte("|")))
			}
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("in %q: %w", db, err)
	}
	return answer, nil
}

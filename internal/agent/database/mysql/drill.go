package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	driver "github.com/go-sql-driver/mysql"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// StartDrill starts a server that listens only on a socket in the scratch directory.
func (Engine) StartDrill(ctx context.Context, run *database.Run, source database.Manifest) (database.Server, error) {
	program, kind, err := findServer(ctx, database.FindTool, source.Version)
	if err != nil {
		return nil, err
	}
	common := DataArgs(filepath.Join(run.Scratch, "data"), run.Scratch)
	settings := append(settingArgs(source.Settings, kind), run.Options.ServerArgs...)
	if err := initialize(ctx, program, kind, append(slices.Clone(common), permanent(settings)...)); err != nil {
		return nil, fmt.Errorf("cannot set up the drill's server (%w); see the options serverArgs and scratch", err)
	}
	socket := filepath.Join(run.Scratch, "my.sock")
	private, err := StartPrivate(ctx, database.NewTool(ctx, program, slices.Concat(common, PrivateArgs(run.Scratch, socket), settings)...), socket)
	if err != nil {
		return nil, err
	}
	s, err := open(ctx, run, newConfig("unix", socket, database.Login{User: "root"}))
	if err != nil {
		private.Stop(syscall.SIGKILL)
		return nil, err
	}
	s.private = private
	return s, nil
}

// DataArgs returns the first arguments of a temporary server, which reads no option file.
func DataArgs(data, scratch string) []string {
	args := []string{"--no-defaults", "--datadir=" + data, "--tmpdir=" + scratch, "--innodb-flush-log-at-trx-commit=0"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

// PrivateArgs returns the arguments with which a server listens only on the socket, and runs no events.
func PrivateArgs(scratch, socket string) []string {
	return []string{"--skip-networking", "--socket=" + socket, "--pid-file=" + filepath.Join(scratch, "my.pid"), "--event-scheduler=OFF", "--loose-mysqlx=OFF"}
}

// StartPrivate starts a server, and waits until it answers on the socket.
func StartPrivate(ctx context.Context, tool *database.Tool, socket string) (*database.PrivateServer, error) {
	return database.StartPrivate(ctx, tool, func() error {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1)) // the greeting comes once the server is ready
		return err
	})
}

// QueryPrivate runs one statement as root on a temporary server, and returns its rows.
func QueryPrivate(ctx context.Context, socket, query string) ([][]string, error) {
	plain, err := driver.NewConnector(newConfig("unix", socket, database.Login{User: "root"}))
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(plain)
	defer pool.Close()
	return link{pool}.query(ctx, query)
}

// FindServer returns the path of a server of the same flavor as the version.
func FindServer(ctx context.Context, find database.Finder, version string) (string, error) {
	program, _, err := findServer(ctx, find, version)
	return program, err
}

// findServer returns a server of the source's flavor, or any if that is not known.
func findServer(ctx context.Context, find database.Finder, version string) (string, flavor, error) {
	for _, name := range []string{"mysqld", "mariadbd"} {
		program, err := find(name, "/usr/sbin/"+name, "/usr/libexec/"+name) // distributions install servers outside PATH
		if err != nil {
			continue
		}
		built, err := database.NewTool(ctx, program, "--no-defaults", "--version").Output()
		if kind := flavorOf(string(built)); err == nil && (version == "" || kind == flavorOf(version)) {
			return program, kind, nil
		}
	}
	wanted := "mariadbd or mysqld"
	if version != "" {
		wanted = fmt.Sprintf("the server of %s %s, which the backup is from,", flavorOf(version), version)
	}
	return "", "", errs.New(errs.ToolUnusable, "%s is not on PATH; install it, or in a cluster name an image that has it with --option image=IMAGE", wanted)
}

// settingArgs turns the recorded settings into arguments. It takes only known settings, since the manifest comes from the repository.
func settingArgs(settings map[string]string, kind flavor) (args []string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		switch value := settings[name]; {
		case name == "log_bin" && value == "ON":
			args = append(args, "--log-bin=binlog", "--server-id=1", "--sync-binlog=0")
		case name == "log_bin" && kind == mySQL:
			args = append(args, "--skip-log-bin")
		case name == pluginsSetting:
			for library := range strings.FieldsSeq(value) {
				args = append(args, "--plugin-load-add="+filepath.Base(library))
			}
		case name != "log_bin" && slices.Contains(recordedSettings, name), name == nativePasswordSetting:
			args = append(args, "--loose-"+strings.ReplaceAll(name, "_", "-")+"="+value)
		}
	}
	return args
}

// permanent returns the arguments that have to be given when the data directory is made.
func permanent(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		arg = strings.ReplaceAll(arg, "_", "-")
		return !strings.Contains(arg, "lower-case-table-names=") && !strings.Contains(arg, "innodb-page-size=")
	})
}

func initialize(ctx context.Context, program string, kind flavor, args []string) (err error) {
	if kind == mySQL {
		args = append(args, "--initialize-insecure")
	} else {
		args = append(args, "--skip-test-db", "--auth-root-authentication-method=normal")
		if program, err = database.FindTool("mariadb-install-db", "mysql_install_db"); err != nil {
			return err
		}
	}
	return database.NewTool(ctx, program, args...).Run()
}

func (s *server) Rows(ctx context.Context, name string) (map[string]int64, error) {
	all, err := s.catalog(ctx, name)
	if err != nil {
		return nil, err
	}
	rows := map[string]int64{}
	for _, table := range all.where(entry.holdsRows) {
		query := "SELECT COUNT(*) FROM " + identifier(name, table.name)
		if table.versioned {
			query += " FOR SYSTEM_TIME ALL"
		}
		count, err := s.value(ctx, query)
		if err != nil {
			return nil, err
		}
		rows[table.name], _ = strconv.ParseInt(count, 10, 64)
	}
	return rows, nil
}

// Answer runs the drill's query with the vendor's client, since the query may be several statements.
func (s *server) Answer(ctx context.Context, restored []string) (string, error) {
	name, err := s.run.QueryDatabase(restored)
	if err != nil {
		return "", err
	}
	client := s.tool(ctx, s.tools.client, "--database="+cmp.Or(name, "mysql"))
	client.Stdin = strings.NewReader(cmp.Or(s.run.Options.Query, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()") + "\n")
	out, err := client.Output()
	if err != nil {
		return "", fmt.Errorf("in %q: %w", name, explainClient(client.Explain(err)))
	}
	first, _, _ := strings.Cut(string(out), "\n")
	return strings.ReplaceAll(first, "\t", "|"), nil
}

package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/wal"
)

const autoConf = "postgresql.auto.conf"

// isolated keeps a recovered server from archiving, from running jobs or subscriptions, and from being reached over the network.
var isolated = []string{
	"listen_addresses=", "port=" + drillPort, "archive_mode=off", "autovacuum=off", "max_worker_processes=0", "max_logical_replication_workers=0",
	"hot_standby=off", "fsync=off", "dynamic_shared_memory_type=mmap", "wal_recycle=off", "lc_messages=C",
}

// ownServer runs PostgreSQL on a recovered directory, with none of the configuration that is in there.
type ownServer struct {
	recovery *Recovery
	// work has the server's configuration and its socket and, during the replay, its WAL.
	data, work string
	owner      *syscall.Credential
}

// reach returns the paths by which the server finds its two directories. Another user may be unable to enter those above them.
func (o *ownServer) reach() (data, work string) {
	if o.owner == nil {
		return o.data, o.work
	}
	return "/proc/self/fd/3", "/proc/self/fd/4"
}

// start returns once ready succeeds. It sets postgresql.auto.conf aside, which the server would read whatever its arguments are.
func (o *ownServer) start(ctx context.Context, ready func() error, settings ...string) (*database.PrivateServer, error) {
	for name, content := range map[string]string{"postgresql.conf": "", "pg_ident.conf": "", "pg_hba.conf": "local all all trust\n"} {
		if err := os.WriteFile(filepath.Join(o.work, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	if err := os.Rename(filepath.Join(o.data, autoConf), filepath.Join(o.data, autoConf+".saved")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(handOver(o.data, o.owner), handOver(o.work, o.owner)); err != nil {
		return nil, err
	}
	data, work := o.reach()
	base := o.recovery.base
	all := slices.Concat(isolated, settings, []string{"data_directory=" + data, "unix_socket_directories=" + work})
	for _, name := range slices.Sorted(maps.Keys(base.Settings)) {
		if slices.Contains(replaySettings, name) {
			all = append(all, name+"="+base.Settings[name])
		}
	}
	args := []string{"-D", work}
	for _, setting := range all {
		args = append(args, "-c", setting)
	}
	// The server is not killed with the context, since its other processes would outlive it.
	tool := database.NewTool(context.WithoutCancel(ctx), o.recovery.program, append(args, o.recovery.Run.Options.ServerArgs...)...)
	tool.Dir, tool.SysProcAttr = "/", &syscall.SysProcAttr{Credential: o.owner}
	tool.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PG") })
	for _, dir := range []string{o.data, o.work} {
		open, err := os.Open(dir)
		if err != nil {
			return nil, err
		}
		defer open.Close()
		tool.ExtraFiles = append(tool.ExtraFiles, open)
	}
	return database.StartPrivate(ctx, tool, ready)
}

func handOver(root string, owner *syscall.Credential) error {
	if owner == nil {
		return nil
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, int(owner.Uid), int(owner.Gid)))
	})
}

// promoted reads the state that the server keeps in its lock file, as pg_ctl does.
func (o *ownServer) promoted() error {
	const stateLine = 7
	content, err := os.ReadFile(filepath.Join(o.data, "postmaster.pid"))
	if lines := strings.Split(string(content), "\n"); err == nil && (len(lines) <= stateLine || strings.TrimSpace(lines[stateLine]) != "ready") {
		return database.ErrStarting
	}
	return err
}

// replay has the server recover up to a record, begin a new timeline, and shut down. It then checks where that timeline begins.
func (r *Recovery) replay(ctx context.Context, o *ownServer, replayed wal.Segments, stop wal.Stop) error {
	_, work := o.reach()
	segments, link := replayed.Dir, filepath.Join(o.data, "pg_wal")
	// The server takes the first timeline for which restore_command finds no history, so it is shown those that the archive has.
	followed, err := replayed.WriteHistory()
	timeline := followed + 1
	for _, chain := range wal.Chains(r.found.Listing.Batches) {
		if chain.System == r.base.System {
			timeline = max(timeline, chain.Timeline+1)
		}
	}
	err = errors.Join(err, os.Symlink(work+"/wal", link), os.WriteFile(filepath.Join(o.data, "recovery.signal"), nil, 0o600))
	for taken := followed + 1; taken < timeline; taken++ {
		err = errors.Join(err, os.WriteFile(filepath.Join(segments, wal.History(taken)+".taken"), nil, 0o600))
	}
	if err != nil {
		return err
	}
	server, err := o.start(ctx, o.promoted, "restore_command=test -f pg_wal/%f.taken && : >%p", fmt.Sprint("recovery_target_timeline=", followed),
		"recovery_target_lsn="+stop.Start.String(), "recovery_target_action=promote")
	if err != nil {
		return errs.New(errs.CommandFailed, "the recovery failed, so nothing was restored: %v", err)
	}
	server.Stop(syscall.SIGINT)
	if err := server.Failure(); err != nil {
		return errs.New(errs.CommandFailed, "the recovered server did not shut down cleanly, so nothing was restored: %v", err)
	}
	history, _ := os.ReadFile(filepath.Join(segments, wal.History(timeline))) // without the file, no position was reached
	if _, reached := wal.ParseHistory(history); reached != stop.End {
		return errs.New(errs.Damaged, "the recovery has reached %s and not %s, so nothing was restored; choose another moment", reached, stop.End)
	}
	return o.finishDirectory(timeline)
}

// plainConfiguration lets a directory start whose server has had its configuration elsewhere, as Bitnami's and Debian's do.
func plainConfiguration(settings map[string]string) map[string]string {
	main := "# The server kept its configuration outside its data directory. The backup has only the settings that the data depends on.\n"
	for _, name := range replaySettings {
		if value := settings[name]; value != "" {
			main += name + " = '" + strings.NewReplacer(`'`, `''`, `\`, `\\`, "\n", `\n`).Replace(value) + "'\n"
		}
	}
	return map[string]string{
		"postgresql.conf": main,
		"pg_hba.conf":     "local all all scram-sha-256\nhost all all localhost scram-sha-256\n",
		"pg_ident.conf":   "",
	}
}

// finishDirectory gives the data directory a pg_wal of its own, with the new timeline, and its settings without the collector's.
func (o *ownServer) finishDirectory(timeline uint32) error {
	from, to := filepath.Join(o.work, "wal"), filepath.Join(o.data, "pg_wal")
	if err := errors.Join(os.Remove(to), os.MkdirAll(filepath.Join(to, "archive_status"), 0o700)); err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasSuffix(name, ".history") || strings.HasPrefix(name, fmt.Sprintf("%08X", timeline)) {
			err = errors.Join(err, copyFile(filepath.Join(from, name), filepath.Join(to, name)))
		}
	}
	for name, content := range plainConfiguration(o.recovery.base.Settings) {
		if _, missing := os.Lstat(filepath.Join(o.data, name)); missing != nil {
			err = errors.Join(err, os.WriteFile(filepath.Join(o.data, name), []byte(content), 0o600))
		}
	}
	saved := filepath.Join(o.data, autoConf+".saved")
	settings, _ := os.ReadFile(saved) // a server starts without it
	return errors.Join(err, os.WriteFile(filepath.Join(o.data, autoConf), withoutSlotLimit(settings), 0o600), os.RemoveAll(saved),
		os.RemoveAll(filepath.Join(o.data, "backup_label.old")), os.RemoveAll(filepath.Join(o.data, "postmaster.opts")), handOver(o.data, o.owner))
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}

var markerLine = regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(limitMarker) + `( = .*\n)`)

func withoutSlotLimit(settings []byte) []byte {
	marker := markerLine.FindSubmatch(settings)
	if marker == nil {
		return settings
	}
	return []byte(strings.NewReplacer(string(marker[0]), "", slotLimit+string(marker[1]), "").Replace(string(settings)))
}

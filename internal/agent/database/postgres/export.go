package postgres

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"belay.dev/belay/internal/agent/database"
)

// An export has the form of Kanister's for RDS: a gzipped tar of backup/NAME.sql, each a plain dump that creates its database.
const (
	exportDir    = "backup/"
	exportSuffix = ".sql"
)

const (
	lookups     = 6
	lookupPause = 3 * time.Second
)

// connectToInstance waits for the name of a new instance to resolve.
func connectToInstance(ctx context.Context, run *database.Run, program string) (*server, error) {
	run.Login = Engine{}.Login(run)
	for attempt := 1; ; attempt++ {
		s, err := connect(ctx, run, run.Hosts[0])
		if err == nil {
			s.programs, err = findPrograms(ctx, program, s.major)
			return s, err
		}
		if _, unresolved := errors.AsType[*net.DNSError](err); !unresolved || attempt == lookups {
			return nil, fmt.Errorf("cannot log in to %s (%w); check username and password, and that the security groups let the worker in",
				net.JoinHostPort(run.Hosts[0], run.Port), err)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Duration(attempt) * lookupPause):
		}
	}
}

// Export writes an export of the named databases or, without names, of all that accept connections. It fails unless every dump is complete.
func Export(ctx context.Context, run *database.Run, names []string, out io.Writer) error {
	if slices.Contains(names, "") {
		return errors.New("the argument databases has an empty name; leave that out")
	}
	if len(names) > 0 {
		run.Options.Database = names[0] // the user may be let into no other
	}
	s, err := connectToInstance(ctx, run, "pg_dump")
	if err != nil {
		return err
	}
	defer s.Close()
	if len(names) == 0 {
		names, err = s.column(ctx, "SELECT datname FROM ("+listDatabases+") own JOIN pg_database USING (datname) WHERE datallowconn ORDER BY 1")
		if err != nil {
			return err
		}
	}
	if len(names) == 0 {
		return errors.New("the server has no database but its templates, so there is nothing to export")
	}
	zipped := gzip.NewWriter(out)
	packed, progress := tar.NewWriter(zipped), &meter{run: run, steps: len(names) + 1}
	for _, name := range names {
		progress.step("Dumping %q.", name)
		if err := s.exportDatabase(ctx, name, packed, progress); err != nil {
			return fmt.Errorf("cannot dump %q (%w); "+
				"check the name, that the user may read all of it, that pg_dump is as new as the server, and the worker's disk", name, err)
		}
	}
	progress.step("Storing the dump.")
	return cmp.Or(packed.Close(), zipped.Close())
}

// exportDatabase adds one database's dump to the archive. The dump goes through a temporary file, since tar needs the size first.
func (s *server) exportDatabase(ctx context.Context, name string, packed *tar.Writer, progress *meter) error {
	file, err := os.CreateTemp(s.run.Scratch, "dump-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	defer file.Close()
	err = s.inside(ctx, name, func(c conn) error {
		size, err := c.value(ctx, "SELECT sum(pg_table_size(relid)) FROM pg_stat_user_tables")
		progress.size, _ = strconv.ParseInt(size, 10, 64) // NULL without tables
		return err
	})
	if err != nil {
		return err
	}
	tool := s.client(ctx, "pg_dump", name, nil, "--create")
	tool.Stdout = io.MultiWriter(file, progress)
	if err := tool.Run(); err != nil {
		return terse(err)
	}
	header := &tar.Header{Name: exportDir + database.Escape(name) + exportSuffix, Size: progress.seen, Mode: 0o600, ModTime: time.Now()}
	if err := packed.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(packed, io.NewSectionReader(file, 0, header.Size))
	return err
}

// meter logs the share of the work that is done, which the operator takes for the phase's progress.
type meter struct {
	run          *database.Run
	steps, begun int
	// size is what the current step is expected to write to the meter.
	size, seen, shown int64
}

func (m *meter) step(format string, args ...any) {
	m.run.Logf("[%d%%] %s", 100*m.begun/m.steps, fmt.Sprintf(format, args...))
	m.begun, m.size, m.seen, m.shown = m.begun+1, 0, 0, 0
}

// Write reports each twentieth of the step's data, or each MiB if that is more.
func (m *meter) Write(data []byte) (int, error) {
	const mebibyte = 1 << 20
	m.seen += int64(len(data))
	if m.seen >= m.shown+max(mebibyte, m.size/20) && m.seen < m.size {
		m.shown = m.seen
		m.run.Logf("[%d%%] %d MiB", (100*int64(m.begun-1)+100*m.seen/m.size)/int64(m.steps), m.seen/mebibyte)
	}
	return len(data), nil
}

package redis

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/redis/rdb"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

// lastingKeys is the table name under which the manifest counts a database's keys.
// Keys with an expiry are not counted, since they may be gone by the time of a drill.
const lastingKeys = "the set of keys without an expiry"

// Backup passes the snapshot from the server to the repository, and checks it on the way.
func (s *server) Backup(ctx context.Context, to *streams.Writer, manifest *database.Manifest) error {
	if err := s.checkNamed(); err != nil {
		return err
	}
	if err := s.describe(manifest); err != nil {
		return err
	}
	var found *contents
	err := to.Put(ctx, snapshotStream, 0, func(ctx context.Context, out io.Writer) (err error) {
		defer context.AfterFunc(ctx, s.close)()
		found, err = s.copySnapshot(out)
		return err
	})
	if err != nil || found == nil {
		return err
	}
	for number, each := range found.databases {
		manifest.SetRows(strconv.Itoa(number), map[string]int64{lastingKeys: each.lasting})
		if each.marked {
			s.run.Warnf("the database %d holds what an interrupted restore has left, and is in the backup; "+
				"finish that restore with `belay retry`, or empty the database", number)
		}
	}
	if limit := manifest.Settings[settingLongestWord]; limit == "" && found.largest > defaultLongestWord {
		s.run.Warnf("a key has %d bytes, and a restore can send that only if it may use CONFIG, or if %s and %s are higher",
			found.largest, settingLongestWord, settingQueryBuffer)
	}
	return nil
}

func (s *server) describe(manifest *database.Manifest) error {
	manifest.Version, manifest.Settings = s.version(), map[string]string{}
	if len(s.run.Options.Exclude) == 0 { // it is that of all databases
		manifest.Settings[dataMemory] = strconv.FormatInt(s.about.dataMemory(), 10)
	}
	for _, name := range drilledSettings {
		value, err := s.setting(name)
		if err != nil {
			return err
		}
		if value != "" {
			manifest.Settings[name] = value
		}
	}
	indexes, err := s.searchIndexes()
	if indexes > 0 {
		s.run.Warnf("a restore does not create the server's search indexes; run FT.CREATE again on a server that lacks them")
	}
	return err
}

// copySnapshot copies the server's snapshot to out, and returns what it holds.
// It returns no contents if the format is too new to parse, but still checks the checksum.
func (s *server) copySnapshot(out io.Writer) (*contents, error) {
	snapshot, err := s.requestSnapshot()
	if err != nil {
		return nil, err
	}
	excluded := s.run.Options.Exclude
	if len(excluded) > 0 {
		whole := snapshot
		filtered, pipe := io.Pipe()
		defer filtered.Close()
		go func() {
			pipe.CloseWithError(rdb.Filter(pipe, whole, func(number int) bool { return !slices.Contains(excluded, strconv.Itoa(number)) }))
		}()
		snapshot = filtered
	}
	found, err := survey(rdb.NewReader(io.TeeReader(snapshot, out)))
	switch {
	case !errors.Is(err, rdb.ErrUnknown):
		return found, err
	case len(excluded) > 0:
		return nil, errs.New(errs.Invalid, "%v; back up this server without the option exclude", err)
	}
	s.run.Logf("The keys were not counted, since %v. A restore will need the server's program, and memory for the data.", err)
	return nil, nil
}

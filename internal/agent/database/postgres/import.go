package postgres

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// unpacked is one database of an export.
type unpacked struct {
	replacement
	// contents and late are files of SQL. late is "" for a database without pg_cron.
	contents, late string
}

// Import loads each database of an export under another name, and swaps them all in with one transaction.
// So no client sees half of one, and a failure at any point leaves the live ones as they were. source names the export in messages.
func Import(ctx context.Context, run *database.Run, source string, export io.Reader) error {
	s, err := connectToInstance(ctx, run, "psql")
	if err != nil {
		return err
	}
	defer s.Close()
	all, err := s.unpack(export)
	if err != nil {
		return fmt.Errorf("%s %w, so nothing was changed; try another backupID", source, err)
	}
	if slices.ContainsFunc(all, func(u unpacked) bool { return u.name == s.entrance }) {
		if err := s.enter(ctx, s.entrance); err != nil {
			return fmt.Errorf("cannot replace %q from inside it (%w), so nothing was changed; let %s connect to postgres and template1",
				s.entrance, err, s.user())
		}
	}
	return s.outside(ctx, func(c conn) error { return s.importAll(ctx, c, all) })
}

// unpack splits an export into SQL files for each database. Its error is worded to follow the export's name in a sentence.
func (s *server) unpack(export io.Reader) (all []unpacked, err error) {
	damaged := func(err error) error {
		return fmt.Errorf("is damaged or no export, or the worker's disk is full (%w)", err)
	}
	zipped, err := gzip.NewReader(export)
	if err != nil {
		return nil, damaged(err)
	}
	for packed := tar.NewReader(zipped); ; {
		header, err := packed.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, damaged(err)
		}
		directory, file := path.Split(path.Clean(header.Name))
		if file == "template1"+exportSuffix { // Kanister dumps this one too. It belongs to the server.
			s.run.Logf("Leaving template1 as it is.")
			continue
		}
		if header.Typeflag != tar.TypeReg || directory != exportDir || !strings.HasSuffix(file, exportSuffix) {
			continue
		}
		dump, one, err := s.unpackDump(packed)
		if err != nil {
			return nil, damaged(err)
		}
		if !dump.whole {
			return nil, fmt.Errorf("has %s cut short", header.Name)
		}
		if one.name == "" {
			return nil, fmt.Errorf("has %s, which does not create a database", header.Name)
		}
		all = append(all, one)
	}
	if _, err := io.Copy(io.Discard, zipped); err != nil { // the checksum is at the end
		return nil, damaged(err)
	}
	if len(all) == 0 {
		return nil, errors.New("holds no database")
	}
	return all, nil
}

func (s *server) unpackDump(in io.Reader) (dump *plainDump, one unpacked, err error) {
	var files [2]*os.File
	for i := range files {
		if files[i], err = os.CreateTemp(s.run.Scratch, "sql-"); err != nil {
			return nil, one, err
		}
		defer files[i].Close()
	}
	contents, late := bufio.NewWriterSize(files[0], pipeBuffer), bufio.NewWriter(files[1])
	if dump, err = splitPlain(in, contents, late); err != nil {
		return nil, one, err
	}
	if name, _, ok := match(tokenize(dump.definition.create), "CREATE DATABASE ?"); ok {
		one.replacement = replacementOf(name[0])
	}
	one.definition, one.contents = dump.definition.forVersion(s.major), files[0].Name()
	if dump.hasLate {
		one.late = files[1].Name()
	}
	return dump, one, cmp.Or(contents.Flush(), late.Flush())
}

func (s *server) importAll(ctx context.Context, c conn, all []unpacked) error {
	var staged []replacement
	defer func() {
		for _, p := range staged {
			s.abandon(ctx, p) // after the swap there is nothing under that name
		}
	}()
	progress := &meter{run: s.run, steps: len(all) + 1}
	for _, one := range all {
		progress.step("Loading %q.", one.name)
		_, err := one.lock(ctx, c) // until the session ends
		if err == nil {
			staged = append(staged, one.replacement)
			err = s.importOne(ctx, c, one, progress)
		}
		if err != nil {
			return fmt.Errorf("cannot load %s, so nothing was changed: %w", one.name, err)
		}
	}
	progress.step("Swapping the databases in.")
	for _, one := range all {
		if err := s.discard(ctx, c, one.former); err != nil {
			return fmt.Errorf("cannot drop %s, which an earlier restore has left, so nothing was changed: %w", one.former, err)
		}
		defer s.watchScheduler(ctx, c, one.name)()
	}
	if err := s.swap(ctx, c, staged...); err != nil {
		return swapError(err)
	}
	for _, one := range all {
		if one.late == "" {
			continue
		}
		if err := s.runScript(ctx, one.name, one.late, &meter{}); err != nil {
			if stuck := s.swapBack(ctx, c, staged...); stuck != nil {
				return fmt.Errorf("%s is restored without pg_cron's jobs (%w), and its former data is in %s; run the restore again", one.name, err, one.former)
			}
			return fmt.Errorf("cannot load pg_cron's part of %s (%w), so the former databases are back; "+
				"restore into a server that lets the user create pg_cron", one.name, err)
		}
	}
	var left error
	for _, p := range staged {
		if err := s.discard(ctx, c, p.former); err != nil {
			left = errors.Join(left, fmt.Errorf("all is restored, but former data is still there (%w); drop the database %s", err, p.former))
		}
	}
	return left
}

func (s *server) importOne(ctx context.Context, c conn, one unpacked, progress *meter) error {
	if err := checkObstacles(ctx, c, one.name); err != nil {
		return err
	}
	if one.late != "" {
		if err := checkCron(ctx, c, one.name); err != nil {
			return err
		}
	}
	lost, err := c.column(ctx, listAttached, one.name)
	if err != nil {
		return err
	}
	// The former database that a killed restore has left stays until the swap if it may be the only copy that has pg_cron's jobs.
	if one.late == "" {
		if err := s.discard(ctx, c, one.former); err != nil {
			return err
		}
	}
	if err := s.stage(ctx, c, one.replacement, true); err != nil {
		return err
	}
	if err := s.runScript(ctx, one.staged, one.contents, progress); err != nil {
		return fmt.Errorf("%w; the server needs the dump's roles and extensions, and room for a second copy", err)
	}
	for _, item := range lost {
		s.run.Warnf("the restore does not keep %s", item)
	}
	return s.analyze(ctx, one.staged, s.run.Workers())
}

// runScript runs a file of SQL with psql, and then removes the file.
func (s *server) runScript(ctx context.Context, db, script string, progress *meter) error {
	file, err := os.Open(script)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(script) }()
	defer file.Close()
	if info, err := file.Stat(); err == nil && progress.steps > 0 {
		progress.size = info.Size()
	}
	tool := s.client(ctx, "psql", db, []string{"default_transaction_read_only=off"}, "-Xq", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse", "-f", "-")
	tool.Stdin = io.TeeReader(file, progress)
	return terse(tool.Run())
}

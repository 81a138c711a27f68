package database

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
)

// longestMissing bounds the text about one missing thing in a snapshot's tags.
const longestMissing = 1000

// RunBackup stores all that it can. If anything is missing, it fails as Incomplete after that.
func RunBackup(ctx context.Context, engine Engine, run *Run, to *streams.Writer, secrets redact.Redactor) ([]backup.Part, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	to.Abort = abort
	server, err := Connect(ctx, engine, run)
	if err != nil {
		return nil, err
	}
	manifest := Manifest{Excluded: run.Options.Exclude}
	err = server.Backup(ctx, to, &manifest)
	server.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		err = PutJSON(ctx, to, manifestStream, manifest)
	}
	if err != nil {
		return nil, withReason(err)
	}
	missing := slices.Sorted(slices.Values(run.missing))
	for i, text := range missing {
		missing[i] = protocol.Printable(secrets.String(text), longestMissing)
	}
	parts, err := to.Close(ctx, missing)
	for i := range parts {
		parts[i].Consistency = backup.ConsistencyApplication
	}
	if err == nil && len(missing) > 0 {
		err = errs.New(errs.Incomplete, "the backup is incomplete: %s. The rest is stored, and `belay restore ID --allow-incomplete` takes it",
			errs.Some(missing, ". "))
	}
	return parts, err
}

// RunRestore loads a backup into the live server.
func RunRestore(ctx context.Context, engine Engine, run *Run, from *streams.Reader) error {
	server, err := Connect(ctx, engine, run)
	if err != nil {
		return err
	}
	defer server.Close()
	var source Manifest
	err = ReadJSON(ctx, from, manifestStream, &source)
	if err == nil {
		_, err = server.Restore(ctx, from, source)
	}
	return withReason(err)
}

// RunDrill restores a backup into a server of its own, compares its rows with the manifest, and returns the answer to the query.
func RunDrill(ctx context.Context, engine Engine, run *Run, from *streams.Reader) (answer string, err error) {
	var source Manifest
	if err := ReadJSON(ctx, from, manifestStream, &source); err != nil {
		return "", err
	}
	server, err := engine.StartDrill(ctx, run, source)
	if err != nil {
		return "", withReason(err)
	}
	defer server.Close()
	restored, err := server.Restore(ctx, from, source)
	if err == nil {
		_, err = Each(ctx, restored, run.Workers(), func(database string) error {
			return compareRows(ctx, server, database, run.Options.expected(source, database))
		})
	}
	if err != nil {
		return "", withReason(err)
	}
	return Answer(ctx, server, run, restored)
}

// Answer asks a drill's server the query, and fails if it answers with nothing, zero or false.
func Answer(ctx context.Context, server Server, run *Run, restored []string) (answer string, err error) {
	if answer, err = server.Answer(ctx, restored); err != nil {
		return "", withReason(fmt.Errorf("the backup loads, but the query fails: %w", err))
	}
	answer, _, _ = strings.Cut(answer, "\n")
	answer = protocol.Printable(answer, longestAnswer)
	if run.Options.Query != "" && negative.MatchString(answer) {
		return answer, errs.New(errs.CommandFailed, "the backup loads, but the query answers %q; check the backup's data, or the query", answer)
	}
	run.Logf("The backup loads, and the query answers %q.", answer)
	return answer, nil
}

const longestAnswer = 200

// negative matches a row whose first column is nothing, zero, false or NULL.
var negative = regexp.MustCompile(`(?i)^(0*\.?0+|f|false|null)?(\||$)`)

// expected returns the recorded rows of the tables that a drill loads.
func (o Options) expected(source Manifest, database string) map[string]int64 {
	rows := maps.Clone(source.RowsOf(database))
	maps.DeleteFunc(rows, func(table string, _ int64) bool { return o.Excludes(database, table) })
	return rows
}

func compareRows(ctx context.Context, server Server, database string, recorded map[string]int64) error {
	if len(recorded) == 0 {
		return nil
	}
	loaded, err := server.Rows(ctx, database)
	if err != nil {
		return fmt.Errorf("cannot count the rows of %q: %w", database, err)
	}
	var differences []string
	for _, table := range slices.Sorted(maps.Keys(recorded)) {
		if rows, exists := loaded[table]; !exists {
			differences = append(differences, table+" is not there")
		} else if rows != recorded[table] {
			differences = append(differences, fmt.Sprintf("%s has %d rows and should have %d", table, rows, recorded[table]))
		}
	}
	if len(differences) > 0 {
		return errs.New(errs.CommandFailed, "%q loads, but not as the backup recorded it (%s); do not rely on this backup, and drill another",
			database, errs.Some(differences, ", "))
	}
	return nil
}

func withReason(err error) error {
	if err == nil {
		return nil
	}
	return errs.New(reasonOf(err), "%v", err)
}

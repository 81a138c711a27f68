package restic

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
)

const (
	// exclusivePatience is short, since backups wait for Belay's lock on the repository meanwhile.
	exclusivePatience = "10s"
	// mostArguments keeps a command line well below the system's limit.
	mostArguments = 1000
)

// runExclusive runs a command that takes restic's exclusive lock. It waits a moment for a live lock, and clears a dead one.
func (c *Client) runExclusive(ctx context.Context, call call) (*diagnosis, error) {
	call.text = true
	seen, err := c.run(ctx, call)
	if errs.Is(err, errs.Locked) {
		call.args = slices.Insert(slices.Clone(call.args), 1, "--retry-lock="+exclusivePatience)
		seen, err = c.run(ctx, call)
	}
	if err == nil && seen.unremoved != "" { // prune exits with 0 after that
		return seen, seen.refusedRemoval()
	}
	return seen, err
}

var absent = regexp.MustCompile(`^Ignoring .*(no such file|does not exist|not found|NotFound)`)

// Forget removes snapshots by their ids. A snapshot that is gone already is no error.
func (c *Client) Forget(ctx context.Context, snapshots []string) error {
	for some := range slices.Chunk(snapshots, mostArguments) {
		seen, err := c.runExclusive(ctx, call{args: append([]string{"forget", "--"}, some...)})
		if err != nil {
			return err
		}
		// restic skips a snapshot that it cannot read, and exits with 0.
		for _, note := range seen.warnings {
			if !absent.MatchString(note) {
				return errs.New(errs.Failed, "restic could not read a snapshot, and so did not remove it (%s); run `belay check`", note)
			}
		}
	}
	return nil
}

// section is a part of a command's output. It begins with a heading, and takes the progress up to the fraction until.
type section struct {
	heading string
	until   float64
}

var counterLine = regexp.MustCompile(`^\[[0-9:]+\] +(?:[0-9.]+% +(\d+) / (\d+) )?`)

// sectionReader reports the progress of a command that has no JSON for it. Only the progress depends on restic's wording.
type sectionReader struct {
	sections []section
	report   func(progress.Sample)
	log      io.Writer
	from, to float64
	shown    float64
}

func (r *sectionReader) read(line []byte) {
	fraction := r.from
	if counter := counterLine.FindSubmatch(line); counter != nil {
		done, _ := strconv.ParseFloat(string(counter[1]), 64)
		if total, _ := strconv.ParseFloat(string(counter[2]), 64); total > 0 {
			fraction += (r.to - r.from) * min(done/total, 1)
		}
	} else if r.log != nil {
		fmt.Fprintf(r.log, "restic: %s\n", line)
	}
	for i, each := range r.sections {
		if bytes.HasPrefix(line, []byte(each.heading)) {
			r.to = each.until
			if i > 0 {
				r.from = r.sections[i-1].until
			}
		}
	}
	r.shown = max(r.shown, fraction, r.from)
	if r.report != nil {
		r.report(progress.Sample{Fraction: r.shown})
	}
}

var freedLine = regexp.MustCompile(`^total prune: +\d+ blobs / (.+)`)

// Prune removes the data that no snapshot needs, and returns how much that was in restic's words.
func (c *Client) Prune(ctx context.Context, report func(progress.Sample)) (freed string, err error) {
	reader := &sectionReader{report: report, log: c.Log, sections: []section{
		{"finding data", 0.25}, {"collecting packs", 0.3}, {"deleting unreferenced", 0.33}, {"repacking", 0.85}, {"rebuilding index", 0.9}, {"removing", 1},
	}}
	_, err = c.runExclusive(ctx, call{args: []string{"prune"}, stdout: &lineWriter{line: func(line []byte) {
		if match := freedLine.FindSubmatch(line); match != nil {
			freed = string(match[1])
		}
		reader.read(line)
	}}})
	return freed, err
}

var duplicateLine = regexp.MustCompile(`^duplicates: +[1-9]`)

// HasDuplicates reports whether the index lists some data twice. A prune keeps one of the two, and reads neither.
func (c *Client) HasDuplicates(ctx context.Context) (found bool, err error) {
	_, err = c.run(ctx, call{args: []string{"prune", "--dry-run", "--no-lock", "--verbose"}, text: true, stdout: &lineWriter{line: func(line []byte) {
		found = found || duplicateLine.Match(line)
	}}})
	return found, err
}

// RepairIndex makes the index list only the packs that the store has.
func (c *Client) RepairIndex(ctx context.Context) error {
	_, err := c.runExclusive(ctx, call{args: []string{"repair", "index"}})
	return err
}

// Share is the part of the data that a check reads: the Number-th of Of, counted from 1.
type Share struct{ Number, Of int }

// Everything is all of the data.
var Everything = Share{1, 1}

func (s Share) String() string { return fmt.Sprintf("%d/%d", s.Number, s.Of) }

const (
	// mostShares is how many checks in a row it takes, at most, to read every pack.
	mostShares = 8
	// packsPerShare is about 1 GiB, which is not worth dividing.
	packsPerShare = 64
)

// ShareAt returns the share that the check with the number turn reads. restic picks packs by their first byte modulo Of, and every Of
// divides mostShares, so no pack is skipped as a repository grows or shrinks.
func ShareAt(checkCount, packs int) Share {
	of := 1
	for of < mostShares && packs > of*packsPerShare {
		of *= 2
	}
	return Share{checkCount%of + 1, of}
}

// CountPacks lists the store's data files.
func (c *Client) CountPacks(ctx context.Context) (packs int, err error) {
	_, err = c.run(ctx, call{args: []string{"list", "--no-lock", "packs"}, impatient: true, stdout: &lineWriter{line: func([]byte) { packs++ }}})
	return packs, err
}

// Check tests the repository's structure, and reads a share of its data. The error has the reason Damaged only if damage was found, and
// then even if the check was stopped afterwards.
func (c *Client) Check(ctx context.Context, share Share, report func(progress.Sample)) error {
	reader := &sectionReader{report: report, log: c.Log, sections: []section{{"check snapshots", 0.2}, {"read group", 1}}}
	seen, err := c.runExclusive(ctx, call{args: []string{"check", "--read-data-subset=" + share.String()}, stdout: &lineWriter{line: reader.read}})
	stopped := ctx.Err() != nil
	if err == nil || stopped && seen.damaged == "" || !stopped && !strings.Contains(seen.fatal, containsErrors) {
		return err
	}
	// restic counts a file that the store would not hand over as an error in the repository.
	if cause := cmp.Or(seen.retried, seen.withheld); seen.damaged == "" && cause != "" {
		return errs.New(errs.Unreachable, "the check could not read all of the repository %s (%s); %s",
			c.Repository.URL, cause, storeCure(c.Repository.URL, cause))
	}
	return errs.New(errs.Damaged, "the repository %s is damaged (%s); %s", c.Repository.URL, cmp.Or(seen.damaged, seen.first), DamageCure)
}

// DamageCure gives the steps of a repair in the order that loses least. restic's own advice ends with `repair snapshots`, which gives up
// what a new backup could bring back.
const DamageCure = "put the files back from a copy, or run `restic --no-cache repair packs` on any pack that the log of `belay check` names, " +
	"then `restic --no-cache repair index`, and back up again. " +
	"That mends older backups of the same data, so run `restic repair snapshots` only afterwards"

// ShowsDamage reports whether restic's message is about a bad file, and not about one that the store would not hand over.
func ShowsDamage(text string) bool { return damage.MatchString(text) }

package restic

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

const (
	// packGroups is into how many groups restic can divide packs, by the first byte of their ids.
	packGroups = 256
	// bytesPerStart is about how much restic reads in the time that it takes to start.
	bytesPerStart = 128 << 20
	// namedPacks keeps a cure short enough for status. What is left is named the next time.
	namedPacks = 10
)

var (
	// packLine is a finding about a pack of the repository, which says nothing of who needs it.
	packLine = regexp.MustCompile(`^pack ([0-9a-f]{64})(: does not exist|: unexpected file size| has different data in indexes)`)
	// brokenPack finds a pack that is there but not intact.
	brokenPack = regexp.MustCompile(`pack ([0-9a-f]{64})(: unexpected file size| has different data| contains \d+ error| failed|: wrong data)`)
	// adviceLine is a heading, restic's advice, or its account of one request. A request that fails for good gives a finding besides.
	adviceLine = regexp.MustCompile(`^(error for tree |The repository |restic repair |Damaged pack files |` +
		`(Load|List|Stat)\(|check successful on second attempt)`)
)

// Presence is what the store lacks.
type Presence struct {
	// Needed are the findings about files that the snapshots need. With none, they are present.
	Needed []string
	// Packs are the findings about lost and truncated packs of the whole repository, needed or not.
	Packs []string
}

// Present looks in the store, and never in the cache, for all that the snapshots need: their own files, the index and
// their directory listings are read, and each pack has to be listed with its right size. bytes is their size in all.
// It takes no lock, so that other backups go on. An error means that the store could not be inspected.
func (c *Client) Present(ctx context.Context, snapshots []string, bytes int64) (Presence, error) {
	found, err := c.inspect(ctx, snapshots)
	if err == nil && len(found.Needed) > 0 {
		// Another installation's prune may have replaced the index while it was being read.
		found, err = c.inspect(ctx, snapshots)
	}
	if err != nil || len(found.Needed) > 0 {
		return found, err
	}
	// restic does not say who needs a lost pack, but it can read those packs of a group that the snapshots need.
	for _, share := range sharesWith(found.Packs, bytes) {
		if found, err = c.inspect(ctx, snapshots, "--read-data-subset="+share.String()); err != nil || len(found.Needed) > 0 {
			break
		}
	}
	return found, err
}

// sharesWith returns the cheapest shares of the data that cover the packs in the findings.
func sharesWith(findings []string, bytes int64) []Share {
	groups := map[int]bool{}
	for _, finding := range findings {
		first, _ := strconv.ParseUint(packLine.FindStringSubmatch(finding)[1][:2], 16, 8) // the pattern allows only hex digits
		groups[int(first)] = true
	}
	if len(groups) > 1 && int64(len(groups))*bytesPerStart >= bytes {
		return []Share{Everything}
	}
	var shares []Share
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		shares = append(shares, Share{group + 1, packGroups})
	}
	return shares
}

// inspect runs a check of single snapshots. restic gives a check an empty cache of its own.
func (c *Client) inspect(ctx context.Context, snapshots []string, flags ...string) (Presence, error) {
	var findings []string
	quiet := *c
	quiet.Log = nil // restic's advice is about the whole repository, and would have people repair snapshots
	seen, err := quiet.run(ctx, call{
		args: slices.Concat([]string{"check", "--no-lock"}, flags, []string{"--"}, snapshots),
		stderr: func(line []byte) {
			var message struct {
				Type    string `json:"message_type"`
				Message string `json:"message"`
			}
			if json.Unmarshal(line, &message) == nil && message.Type == "error" {
				findings = append(findings, oneLine(message.Message))
			}
		},
	})
	if err == nil || ctx.Err() != nil || !strings.Contains(seen.fatal, containsErrors) {
		return Presence{}, err
	}
	return sortFindings(c.Repository.URL, findings)
}

// sortFindings classifies the findings of a check that has failed. A finding that it does not know counts against the snapshots.
func sortFindings(url string, findings []string) (Presence, error) {
	var found Presence
	for _, finding := range findings {
		switch {
		case adviceLine.MatchString(finding):
		case packLine.MatchString(finding):
			found.Packs = append(found.Packs, finding)
		case withheld.MatchString(finding) && !damage.MatchString(finding):
			return Presence{}, errs.New(errs.Unreachable, "cannot see whether the repository %s has all that the backup needs (%s); %s",
				url, finding, storeCure(url, finding))
		default:
			found.Needed = append(found.Needed, strings.TrimPrefix(finding, "error: "))
		}
	}
	if len(found.Needed)+len(found.Packs) == 0 {
		found.Needed = []string{containsErrors}
	}
	slices.Sort(found.Packs)
	return found, nil
}

// Sound reports whether nothing at all was found.
func (p Presence) Sound() bool { return len(p.Needed)+len(p.Packs) == 0 }

// Describe names the first few findings, those that the snapshots need first.
func (p Presence) Describe() string {
	packs := map[string]string{}
	for _, finding := range p.Packs {
		packs[fileID.FindString(finding)] = finding
	}
	var all []string
	for _, finding := range slices.Concat(p.Needed, p.Packs) {
		// A failed read says less than the finding about its pack does.
		if pack, known := packs[fileID.FindString(finding)]; known {
			finding = pack
		}
		if !slices.Contains(all[:min(len(all), namedFiles)], finding) {
			all = append(all, finding)
		}
	}
	text := strings.Join(all[:min(len(all), namedFiles)], "; ")
	if len(all) > namedFiles {
		text += fmt.Sprintf("; and %d more", len(all)-namedFiles)
	}
	return text
}

// Repair gives the commands after which the index lists only what the store has, so that the next backup uploads the rest again.
// `repair packs` comes first, since it saves what is intact in a pack and `repair index` does not.
func (p Presence) Repair() string {
	const index = "`restic --no-cache repair index`"
	var broken []string
	for _, finding := range slices.Concat(p.Needed, p.Packs) {
		if match := brokenPack.FindStringSubmatch(finding); match != nil && len(broken) < namedPacks && !slices.Contains(broken, match[1]) {
			broken = append(broken, match[1])
		}
	}
	if len(broken) == 0 {
		return index
	}
	return "`restic --no-cache repair packs " + strings.Join(broken, " ") + "` and " + index
}

// Err fails a backup that would not restore. restic uploads nothing that its index lists, so only a repair ends that.
func (p Presence) Err() error {
	if len(p.Needed) == 0 {
		return nil
	}
	return errs.New(errs.Incomplete, "the backup is incomplete, as the store has lost or damaged files that it needs (%s); "+
		"put them back from a copy, or run %s on the repository; "+
		"then back up again, which uploads what is missing, and run `belay check`", p.Describe(), p.Repair())
}

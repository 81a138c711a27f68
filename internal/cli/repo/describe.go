package repo

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// PrintWarnings prints the warnings that a backup was stored with.
func PrintWarnings(e *env.Env, b backup.Backup) {
	for _, warning := range b.Warnings {
		e.Infof("The backup %s has a warning: %s.", b.ID, strings.TrimSuffix(warning, "."))
	}
}

// DescribeOptions returns, as KEY=VALUE, the options that may be all that tells two databases apart.
func DescribeOptions(options map[string]string) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if key != "exclude" && !strings.HasPrefix(key, backup.LabelOption) {
			pairs = append(pairs, key+"="+options[key])
		}
	}
	return pairs
}

// DescribeSize returns a number of files and their size in words.
func DescribeSize(files, bytes int64) string {
	switch files {
	case 0:
		return "empty"
	case 1:
		return "1 file, " + overview.Size(bytes)
	}
	return fmt.Sprintf("%s files, %s", humanize.Comma(files), overview.Size(bytes))
}

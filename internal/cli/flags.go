package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
)

// durationFlag is a flag that accepts what a Duration of the API accepts.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string { return string(d.apiValue()) }

func (d *durationFlag) Set(text string) error {
	parsed, err := budget.Parse(text)
	*d = durationFlag(max(parsed, time.Millisecond))
	return err
}

// apiValue returns the duration as the API writes it, or "" if the flag was not given.
func (d *durationFlag) apiValue() v1alpha1.Duration {
	exact := time.Duration(*d)
	if exact == 0 {
		return ""
	}
	if parsed, _ := budget.Parse(budget.Format(exact)); parsed == exact {
		return v1alpha1.Duration(budget.Format(exact))
	}
	return v1alpha1.Duration(exact.String())
}

// timeFlag is a flag that holds a moment in local time, or a duration before now.
type timeFlag struct{ time.Time }

func (t *timeFlag) Type() string { return "time" }

func (t *timeFlag) String() string { return "" }

func (t *timeFlag) Set(text string) error {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			t.Time = parsed
			return nil
		}
	}
	ago, err := budget.Parse(text)
	if err != nil {
		return errors.New("write it like 2026-03-01, '2026-03-01 14:30', 2026-03-01T14:30:00Z, or 2d for two days ago")
	}
	t.Time = time.Now().Add(-ago)
	return nil
}

// pairsFlag is a flag that collects KEY=VALUE. Unlike pflag's own, it leaves commas and quotes in a value alone.
type pairsFlag map[string]string

func (p *pairsFlag) Type() string { return "KEY=VALUE" }

func (p *pairsFlag) String() string { return "" }

func (p *pairsFlag) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("write it as KEY=VALUE")
	}
	*p = merged(*p, map[string]string{key: value})
	return nil
}

// merged returns a new map with the entries of both, or nil if there are none. The entries of over win.
func merged[V any](base, over map[string]V) map[string]V {
	if len(base)+len(over) == 0 {
		return nil
	}
	all := map[string]V{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// formatFlag is the flag -o.
type formatFlag struct {
	value   string
	allowed []string
}

// bind adds the flag to a command. It accepts json, yaml and the other formats given.
func (f *formatFlag) bind(cmd *cobra.Command, others ...string) {
	f.allowed = append([]string{"json", "yaml"}, others...)
	cmd.Flags().VarP(f, "output", "o", "print as "+strings.Join(f.allowed, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (f *formatFlag) Type() string { return "format" }

func (f *formatFlag) String() string { return f.value }

func (f *formatFlag) Set(text string) error {
	f.value = strings.ToLower(text)
	if !slices.Contains(f.allowed, f.value) {
		return fmt.Errorf("choose one of %s", strings.Join(f.allowed, ", "))
	}
	return nil
}

// structured reports whether the user asked for JSON or YAML.
func (f *formatFlag) structured() bool { return f.value == "json" || f.value == "yaml" }

// absolutePath resolves a path that the user typed, including a ~ that the shell did not expand.
func absolutePath(path string) (string, error) {
	if path == "" {
		return "", usagef("a path is empty; is a variable unset?")
	}
	path, err := filepath.Abs(expandHome(path))
	if err == nil && !utf8.ValidString(path) {
		err = fmt.Errorf("the path %q is not UTF-8, so the API cannot hold it; name the folder above it instead", path)
	}
	return path, err
}

// expandHome replaces a leading ~ with the user's home directory.
func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// refuseEmpty fails if one of the flags was given an empty value. This catches --to "$UNSET", which would otherwise mean the default.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty; is a variable unset?", name)
		}
	}
	return nil
}

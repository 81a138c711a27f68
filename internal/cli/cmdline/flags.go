// Package cmdline parses a command line: the types of flags, paths, the names of objects, and usage errors. It does not use the API.
package cmdline

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/yamlfile"
)

// Duration is a flag that accepts what a Duration of the API accepts.
type Duration time.Duration

// Type implements pflag.Value.
func (d *Duration) Type() string { return "duration" }

func (d *Duration) String() string { return string(d.APIValue()) }

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := budget.Parse(text)
	*d = Duration(max(parsed, time.Millisecond))
	return err
}

// APIValue returns the duration as the API writes it, or "" if the flag was not given.
func (d *Duration) APIValue() v1alpha1.Duration {
	exact := time.Duration(*d)
	if exact == 0 {
		return ""
	}
	if parsed, _ := budget.Parse(budget.Format(exact)); parsed == exact {
		return v1alpha1.Duration(budget.Format(exact))
	}
	return v1alpha1.Duration(exact.String())
}

// Time is a flag that holds a moment in local time, or a duration before now.
type Time struct{ time.Time }

// Type implements pflag.Value.
func (t *Time) Type() string { return "time" }

func (t *Time) String() string { return "" }

// Set implements pflag.Value.
func (t *Time) Set(text string) error {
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

// Pairs is a flag that collects KEY=VALUE. Unlike pflag's own, it leaves commas and quotes in a value alone.
type Pairs map[string]string

// Type implements pflag.Value.
func (p *Pairs) Type() string { return "KEY=VALUE" }

func (p *Pairs) String() string { return "" }

// Set implements pflag.Value.
func (p *Pairs) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("write it as KEY=VALUE")
	}
	*p = Merged(*p, map[string]string{key: value})
	return nil
}

// Merged returns a new map with the entries of both, or nil if there are none. The entries of over win.
func Merged[V any](base, over map[string]V) map[string]V {
	if len(base)+len(over) == 0 {
		return nil
	}
	all := map[string]V{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// Format is the flag -o.
type Format struct {
	Value   string
	allowed []string
}

// Bind adds the flag to a command. It accepts json, yaml and the other formats given.
func (f *Format) Bind(cmd *cobra.Command, others ...string) {
	f.allowed = append([]string{"json", "yaml"}, others...)
	cmd.Flags().VarP(f, "output", "o", "print as "+strings.Join(f.allowed, ", "))
	CompleteFlag(cmd, "output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

func (f *Format) String() string { return f.Value }

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	f.Value = strings.ToLower(text)
	if !slices.Contains(f.allowed, f.Value) {
		return fmt.Errorf("choose one of %s", strings.Join(f.allowed, ", "))
	}
	return nil
}

// Structured reports whether the user asked for JSON or YAML.
func (f *Format) Structured() bool { return f.Value == "json" || f.Value == "yaml" }

// CompleteFlag registers the shell completion of a flag.
func CompleteFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// BindFiles adds the flag -f to a command.
func BindFiles(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVarP(into, "filename", "f", nil, "a YAML or JSON `FILE`, a directory of them, or - for standard input (repeatable)")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

// Patch is a flag that reads a YAML map, inline or from a file, and holds it as JSON.
type Patch []byte

// Type implements pflag.Value.
func (p *Patch) Type() string { return "patch" }

func (p *Patch) String() string { return string(*p) }

// Set implements pflag.Value.
func (p *Patch) Set(given string) (err error) {
	var nodes []yamlfile.Node
	if strings.HasPrefix(strings.TrimSpace(given), "{") {
		nodes, err = yamlfile.ParseNodes("it", strings.NewReader(given))
	} else {
		nodes, err = yamlfile.ReadNodes(ExpandHome(given), os.Stdin)
	}
	if err != nil {
		return err
	}
	if len(nodes) != 1 || !nodes[0].IsMap() {
		return fmt.Errorf("%s is not a map, or is several; write it like {nodeSelector: {disk: ssd}}", given)
	}
	*p, err = nodes[0].JSON()
	return err
}

package env

import (
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/cli/cmdline"
)

// ListPrinter prints a list as JSON or YAML, one item at a time. JSON that was not ended is not valid, so a part is never taken for the whole.
type ListPrinter[T any] struct {
	Out    io.Writer
	Format cmdline.Format

	begun bool
}

// Print prints an item.
func (p *ListPrinter[T]) Print(item T) error {
	data, err := json.Marshal(item)
	if err != nil {
		return err
	}
	data = escapeUpperControls(data)
	switch {
	case p.Format.Value == "yaml":
		if data, err = yaml.JSONToYAML(fmt.Appendf(nil, "[%s]", data)); err == nil {
			_, err = p.Out.Write(data)
		}
	case p.begun:
		_, err = fmt.Fprintf(p.Out, ",\n%s", data)
	default:
		_, err = fmt.Fprintf(p.Out, "[\n%s", data)
	}
	p.begun = true
	return err
}

// End ends the list.
func (p *ListPrinter[T]) End() (err error) {
	switch {
	case !p.begun:
		_, err = fmt.Fprintln(p.Out, "[]")
	case p.Format.Value != "yaml":
		_, err = fmt.Fprintln(p.Out, "\n]")
	}
	return err
}

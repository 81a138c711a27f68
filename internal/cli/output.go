package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/agent/protocol"
)

// notef tells the user something that is not the command's result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.err, printable(fmt.Sprintf(format, args...)))
}

// sayf prints a line of the command's result.
func (a *app) sayf(format string, args ...any) {
	fmt.Fprintln(a.out, printable(fmt.Sprintf(format, args...)))
}

// suggestion is a command to run next, as this user has to type it.
func (a *app) suggestion(words string) string { return a.suggestionIn(a.namespace, words) }

func (a *app) suggestionIn(namespace, words string) string {
	if namespace != "default" || a.inCluster() {
		words += " -n " + namespace
	}
	if a.context != "" {
		words += " --context " + a.context
	}
	if a.inCluster() {
		return "belay " + words
	}
	return "belay --local " + words
}

// printable keeps a file's name or a script's output from steering the terminal.
func printable(text string) string { return protocol.Printable(text, 8000) }

func (a *app) printTable(rows [][]string) error {
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(printable(row[i]), "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func printAs[T any](a *app, format formatFlag, value T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	data := upperControls.ReplaceAllFunc(text.Bytes(), func(control []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0]) })
	if err == nil && format.value == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = a.out.Write(data)
	}
	return err
}

// upperControls are those that a terminal obeys, and that JSON need not escape.
var upperControls = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

// list is a List of objects, as kubectl prints one.
type list struct {
	metav1.TypeMeta `json:",inline"`
	Items           []client.Object `json:"items"`
}

func listOf(objects []client.Object) list {
	return list{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: append([]client.Object{}, objects...)}
}

func (a *app) printDocuments(objects []client.Object) error {
	documents := make([]string, len(objects))
	for i, object := range objects {
		data, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents[i] = string(data)
	}
	_, err := fmt.Fprint(a.out, strings.Join(documents, "---\n"))
	return err
}

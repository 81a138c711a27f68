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

// infof prints a line that is not part of the command's result to standard error.
func (a *app) infof(format string, args ...any) {
	fmt.Fprintln(a.errOut, printable(fmt.Sprintf(format, args...)))
}

// printf prints a line of the command's result to standard output.
func (a *app) printf(format string, args ...any) {
	fmt.Fprintln(a.out, printable(fmt.Sprintf(format, args...)))
}

// suggestion returns a belay command line with the global flags that this user needs in order to run it.
func (a *app) suggestion(words string) string { return a.suggestionIn(a.namespace, words) }

// suggestionIn is like Suggestion, for an object in the given namespace.
func (a *app) suggestionIn(namespace, words string) string {
	if namespace != "default" || a.inCluster() {
		words += " -n " + namespace
	}
	if a.kubeContext != "" {
		words += " --context " + a.kubeContext
	}
	if a.inCluster() {
		return "belay " + words
	}
	return "belay --local " + words
}

// printable escapes control characters, so that a file's name or a script's output cannot control the terminal.
func printable(text string) string { return protocol.Printable(text, 8000) }

// printTable prints rows in aligned columns, with a dash for each empty cell.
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

// printAs prints a value as YAML if the format says so, and otherwise as JSON.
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

// upperControls matches the control characters that a terminal obeys and that JSON need not escape.
var upperControls = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

// objectList is a List of objects, as kubectl prints one.
type objectList struct {
	metav1.TypeMeta `json:",inline"`
	Items           []client.Object `json:"items"`
}

// listOf wraps objects in a List.
func listOf(objects []client.Object) objectList {
	return objectList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: append([]client.Object{}, objects...)}
}

// printDocuments prints objects as a stream of YAML documents.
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

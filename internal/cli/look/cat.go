package look

import (
	"cmp"
	"encoding/json"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/inside"
)

// NewCatCommand returns `belay cat`.
func NewCatCommand(e *env.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "cat ID|latest PATH --repository NAME|URL",
		Short: "Print a file, a stream or an object of a backup",
		Long: `Print one file, dump, block device or Kubernetes object of a backup, by the path that
'belay ls' shows. An object is printed as YAML, or with -o json as JSON. A Secret is
printed with its values.

A file or a pipe gets the bytes as they are. On a terminal, control characters are escaped.
The output is whole only if the exit status is 0.`,
		Example: `  belay cat latest /conf/app.ini --source statefulset/web -n shop --repository main
  belay cat latest ConfigMap/settings --source namespace/shop --repository main
  belay --local cat 3f9c21 /shop.sql --repository /mnt/backup`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var unfit error
			if o.format.Structured() {
				unfit = cmdline.Usagef("-o is for a Kubernetes object, and %q is a file; leave it out", args[1])
			}
			err := o.ask(cmd.Context(), e, inside.Request{Verb: inside.Cat, Path: args[1]}, args[:1], func(message inside.Message) error {
				if message.Object != nil {
					unfit = nil
					return printObject(e, o.format, message.Object)
				}
				if unfit != nil {
					return unfit
				}
				_, err := e.Out.Write(message.Data)
				return err
			})
			return cmp.Or(err, unfit)
		},
	}
	o.bind(e, cmd)
	return cmd
}

// printObject leaves out the managed fields, as kubectl does.
func printObject(e *env.Env, format cmdline.Format, text []byte) error {
	var object unstructured.Unstructured
	if err := json.Unmarshal(text, &object); err != nil {
		return err
	}
	object.SetManagedFields(nil)
	format.Value = cmp.Or(format.Value, "yaml")
	return env.PrintAs(e, format, &object)
}

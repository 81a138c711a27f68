package resources

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/scheme"
)

type getOptions struct {
	allNamespaces bool
	selector      string
	format        cmdline.Format
}

// NewGetCommand returns `belay get`.
func NewGetCommand(e *env.Env) *cobra.Command {
	var o getOptions
	cmd := &cobra.Command{
		Use:   "get KIND [NAME...] | KIND/NAME...",
		Short: "List or show objects",
		Long:  "List or show objects. The kinds are " + strings.Join(cmdline.Plurals(), ", ") + ".",
		Example: `  belay --local get actionsets
  belay --local get actionset/monday -o yaml
  belay --local get repositories -A -o wide`,
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: e.CompleteObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := cmdline.ParseNames(args)
			if err != nil {
				return err
			}
			if o.allNamespaces && targets[0].Name != "" {
				return cmdline.Usagef("a name needs one namespace; drop -A")
			}
			if err := checkKinds(e, targets); err != nil {
				return err
			}
			if err := e.Connect(cmd.Context()); err != nil {
				return err
			}
			if o.format.Structured() || o.format.Value == "name" {
				return printObjects(cmd.Context(), e, &o, targets)
			}
			return printTables(cmd.Context(), e, &o, targets)
		},
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list all namespaces")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "list only objects whose labels match")
	o.format.Bind(cmd, "wide", "name")
	return cmd
}

// fetchRaw returns the API server's answer for an object or a kind, in the form that accept asks for.
func fetchRaw(ctx context.Context, e *env.Env, o *getOptions, named cmdline.ObjectName, accept string) ([]byte, error) {
	if named.Name != "" {
		if err := getObject(ctx, e, named.Object(e.Namespace)); err != nil {
			return nil, err
		}
	}
	root := "/apis"
	scope := "namespaces/" + e.Namespace
	if named.Kind.Group == "" {
		root = "/api"
	}
	if o.allNamespaces || named.Kind.ClusterScoped() {
		scope = ""
	}
	result := e.API.Raw.Get().AbsPath(path.Join(root, named.Kind.GroupVersion().String(), scope, named.Kind.Plural, named.Name)).
		Param("labelSelector", o.selector).SetHeader("Accept", accept).Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}

func printObjects(ctx context.Context, e *env.Env, o *getOptions, targets []cmdline.ObjectName) error {
	var objects []client.Object
	for _, named := range targets {
		data, err := fetchRaw(ctx, e, o, named, "application/json")
		if err != nil {
			return err
		}
		found := &unstructured.UnstructuredList{Items: make([]unstructured.Unstructured, 1)}
		if named.Name == "" {
			err = found.UnmarshalJSON(data)
		} else {
			err = found.Items[0].UnmarshalJSON(data)
		}
		if err != nil {
			return err
		}
		for i := range found.Items {
			found.Items[i].SetManagedFields(nil)
			objects = append(objects, &found.Items[i])
		}
	}
	switch {
	case o.format.Value == "name":
		for _, object := range objects {
			e.Printf("%s", cmdline.NameOf(object))
		}
		return nil
	case len(targets) == 1 && targets[0].Name != "":
		return env.PrintAs(e, o.format, objects[0])
	default:
		return env.PrintAs(e, o.format, env.ListOf(objects))
	}
}

// printTables shows the columns that the server chooses, as kubectl does.
func printTables(ctx context.Context, e *env.Env, o *getOptions, targets []cmdline.ObjectName) error {
	var rows [][]string
	for i, named := range targets {
		data, err := fetchRaw(ctx, e, o, named, "application/json;as=Table;v=v1;g=meta.k8s.io")
		if err != nil {
			return err
		}
		var table metav1.Table
		if err := json.Unmarshal(data, &table); err != nil {
			return err
		}
		if len(table.Rows) == 0 {
			e.Infof("There are no %s.", named.Kind.Plural)
			continue
		}
		header, body := o.rows(&table, named.Kind)
		if i > 0 && targets[i-1].Kind != named.Kind {
			rows = append(rows, nil)
		}
		if i == 0 || targets[i-1].Kind != named.Kind {
			rows = append(rows, header)
		}
		rows = append(rows, body...)
	}
	return e.PrintTable(rows)
}

func (o *getOptions) rows(table *metav1.Table, kind scheme.Kind) (header []string, body [][]string) {
	body = make([][]string, len(table.Rows))
	if o.allNamespaces && !kind.ClusterScoped() {
		header = append(header, "NAMESPACE")
		for i, row := range table.Rows {
			var object metav1.PartialObjectMetadata
			_ = json.Unmarshal(row.Object.Raw, &object) // the cell stays empty
			body[i] = append(body[i], object.Namespace)
		}
	}
	for column, definition := range table.ColumnDefinitions {
		if definition.Priority > 0 && o.format.Value != "wide" {
			continue
		}
		header = append(header, strings.ToUpper(definition.Name))
		for i, row := range table.Rows {
			cell := ""
			if row.Cells[column] != nil {
				cell = fmt.Sprint(row.Cells[column])
			}
			body[i] = append(body[i], cell)
		}
	}
	return header, body
}

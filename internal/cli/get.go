package cli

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
)

type getOptions struct {
	allNamespaces bool
	selector      string
	format        formatFlag
}

func (a *app) newGetCommand() *cobra.Command {
	var o getOptions
	cmd := &cobra.Command{
		Use:   "get KIND [NAME...] | KIND/NAME...",
		Short: "List or show objects",
		Long:  "List or show objects. The kinds are " + strings.Join(plurals(), ", ") + ".",
		Example: `  belay --local get actionsets
  belay --local get actionset/monday -o yaml
  belay --local get repositories -A -o wide`,
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.completeObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := parseNames(args)
			if err != nil {
				return err
			}
			if o.allNamespaces && targets[0].name != "" {
				return usagef("a name needs one namespace; drop -A")
			}
			if err := a.connect(cmd.Context()); err != nil {
				return err
			}
			if o.format.structured() || o.format.value == "name" {
				return a.printObjects(cmd.Context(), &o, targets)
			}
			return a.printTables(cmd.Context(), &o, targets)
		},
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list all namespaces")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "list only objects whose labels match")
	o.format.bind(cmd, "wide", "name")
	return cmd
}

// fetchRaw returns the API server's answer for an object or a kind, in the form that accept asks for.
func (a *app) fetchRaw(ctx context.Context, o *getOptions, named objectName, accept string) ([]byte, error) {
	if named.name != "" {
		if err := a.get(ctx, named.name, named.object(a.namespace)); err != nil {
			return nil, err
		}
	}
	root := "/apis"
	scope := "namespaces/" + a.namespace
	if named.kind.Group == "" {
		root = "/api"
	}
	if o.allNamespaces {
		scope = ""
	}
	result := a.api.raw.Get().AbsPath(path.Join(root, named.kind.GroupVersion().String(), scope, named.kind.Plural, named.name)).
		Param("labelSelector", o.selector).SetHeader("Accept", accept).Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}

func (a *app) printObjects(ctx context.Context, o *getOptions, targets []objectName) error {
	var objects []client.Object
	for _, named := range targets {
		data, err := a.fetchRaw(ctx, o, named, "application/json")
		if err != nil {
			return err
		}
		found := &unstructured.UnstructuredList{Items: make([]unstructured.Unstructured, 1)}
		if named.name == "" {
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
	case o.format.value == "name":
		for _, object := range objects {
			a.printf("%s", nameOf(object))
		}
		return nil
	case len(targets) == 1 && targets[0].name != "":
		return printAs(a, o.format, objects[0])
	default:
		return printAs(a, o.format, listOf(objects))
	}
}

// printTables shows the columns that the server chooses, as kubectl does.
func (a *app) printTables(ctx context.Context, o *getOptions, targets []objectName) error {
	var rows [][]string
	for i, named := range targets {
		data, err := a.fetchRaw(ctx, o, named, "application/json;as=Table;v=v1;g=meta.k8s.io")
		if err != nil {
			return err
		}
		var table metav1.Table
		if err := json.Unmarshal(data, &table); err != nil {
			return err
		}
		if len(table.Rows) == 0 {
			a.infof("There are no %s.", named.kind.Plural)
			continue
		}
		header, body := o.rows(&table)
		if i > 0 && targets[i-1].kind != named.kind {
			rows = append(rows, nil)
		}
		if i == 0 || targets[i-1].kind != named.kind {
			rows = append(rows, header)
		}
		rows = append(rows, body...)
	}
	return a.printTable(rows)
}

func (o *getOptions) rows(table *metav1.Table) (header []string, body [][]string) {
	body = make([][]string, len(table.Rows))
	if o.allNamespaces {
		header = append(header, "NAMESPACE")
		for i, row := range table.Rows {
			var object metav1.PartialObjectMetadata
			_ = json.Unmarshal(row.Object.Raw, &object) // the cell stays empty
			body[i] = append(body[i], object.Namespace)
		}
	}
	for column, definition := range table.ColumnDefinitions {
		if definition.Priority > 0 && o.format.value != "wide" {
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

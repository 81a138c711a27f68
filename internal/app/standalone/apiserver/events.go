package apiserver

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// eventFields returns the fields by which `kubectl describe` and `kubectl events` select.
func eventFields(event *corev1.Event) fields.Set {
	about := event.InvolvedObject
	return fields.Set{
		"involvedObject.apiVersion": about.APIVersion, "involvedObject.kind": about.Kind,
		"involvedObject.namespace": about.Namespace, "involvedObject.name": about.Name, "involvedObject.uid": string(about.UID),
		"reason": event.Reason, "type": event.Type,
	}
}

type eventTable struct{}

func (eventTable) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	result := &metav1.Table{}
	for _, name := range []string{"Last Seen", "Type", "Reason", "Object", "Message"} {
		result.ColumnDefinitions = append(result.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
	}
	if list, err := meta.ListAccessor(object); err == nil {
		result.ResourceVersion, result.Continue = list.GetResourceVersion(), list.GetContinue()
	} else if one, err := meta.CommonAccessor(object); err == nil {
		result.ResourceVersion = one.GetResourceVersion()
	}
	var err error
	result.Rows, err = table.MetaToTableRow(object, func(object runtime.Object, _ metav1.Object, _, _ string) ([]any, error) {
		event, _ := object.(*corev1.Event)
		about := strings.ToLower(event.InvolvedObject.Kind) + "/" + event.InvolvedObject.Name
		return []any{table.ConvertToHumanReadableDateType(event.LastTimestamp), event.Type, event.Reason, about, event.Message}, nil
	})
	return result, err
}

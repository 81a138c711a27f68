// Package malformed lists objects so that one which the server has accepted, and Go cannot read, does not hide all the others.
package malformed

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// Reason is the reason of the event and the error about such an object.
const Reason errs.Reason = "Malformed"

// Skipper is a client whose List skips malformed objects of Belay's kinds.
type Skipper struct {
	client.Client
	// Skipped is called for each skipped object, perhaps from several goroutines.
	Skipped func(object *unstructured.Unstructured, why error)
}

// SkipQuietly returns a Skipper that does not report what it skips.
func SkipQuietly(api client.Client) Skipper {
	return Skipper{Client: api, Skipped: func(*unstructured.Unstructured, error) {}}
}

// List lists the objects. If the response could not be decoded, it asks again for plain JSON, and decodes each item alone.
func (c Skipper) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	kind, _ := apiutil.GVKForObject(list, c.Scheme())
	_, refused := errors.AsType[*apierrors.StatusError](err)
	if _, unanswered := errors.AsType[*url.Error](err); err == nil || refused || unanswered || kind.Group != v1alpha1.GroupVersion.Group {
		return err
	}
	plain := &unstructured.UnstructuredList{}
	plain.SetGroupVersionKind(kind)
	if err := c.Client.List(ctx, plain, options...); err != nil {
		return err
	}
	var items []runtime.Object
	for i := range plain.Items {
		item, err := c.Scheme().New(kind.GroupVersion().WithKind(strings.TrimSuffix(kind.Kind, "List")))
		if err != nil {
			return err
		}
		data, _ := plain.Items[i].MarshalJSON() // it came from JSON
		if err := json.Unmarshal(data, item); err != nil {
			c.Skipped(&plain.Items[i], errs.New(Reason, "Belay cannot read it, and leaves it alone (%v); correct it with kubectl, or delete it", err))
			continue
		}
		items = append(items, item)
	}
	reflect.ValueOf(list).Elem().SetZero()
	list.SetResourceVersion(plain.GetResourceVersion())
	list.SetContinue(plain.GetContinue())
	list.SetRemainingItemCount(plain.GetRemainingItemCount())
	return meta.SetList(list, items)
}

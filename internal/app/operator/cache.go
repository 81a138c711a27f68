package operator

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/share"
	"belay.dev/belay/internal/controller/actionset"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/kube/scheme"
)

const pageSize = 500

// parts has room for what 10,000 Schedules have in common with their runs.
var parts = share.NewPool(1 << 17)

// shareParts stores once what many cached objects have in common. It leaves out the name, the UID and the version, which never repeat.
func shareParts(object *metav1.ObjectMeta, rest ...any) {
	parts.Share(append(rest, &object.Namespace, &object.Labels, &object.OwnerReferences, &object.Finalizers)...)
}

// cacheOptions lists Belay's kinds through a reader, which need not work before the cache starts.
func cacheOptions(namespace string, reader client.Reader) (cache.Options, error) {
	state, err := labels.Parse(installation.StateLabel)
	return cache.Options{
		DefaultTransform: shrink,
		NewInformer: func(
			source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers,
		) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(paged(source, example, reader), example, resync, indexers)
		},
		ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{namespace: {}}, Label: state}},
	}, err
}

func shrink(cached any) (any, error) {
	if object, ok := cached.(client.Object); ok && object.GetManagedFields() != nil {
		object.SetManagedFields(nil)
		switch object := object.(type) {
		case *v1alpha1.ActionSet:
			actionset.Condense(object)
			if object.Status.State.Finished() {
				shareParts(&object.ObjectMeta, &object.TypeMeta, &object.Spec, &object.Status)
			}
		case *v1alpha1.Schedule:
			shareParts(&object.ObjectMeta, &object.TypeMeta, &object.Spec, &object.Status)
		}
	}
	return cached, nil
}

// paged shrinks each page of a list as it comes. By default the server sends all objects in one answer, which takes three times the memory.
// A watch ends at an object that cannot be read, and the list that follows gets past that.
func paged(source toolscache.ListerWatcher, example runtime.Object, reader client.Reader) toolscache.ListerWatcher {
	whole := toolscache.ToListerWatcherWithContext(source)
	kind, _ := apiutil.GVKForObject(example, scheme.Scheme())
	return &toolscache.ListWatch{
		WatchFuncWithContext: whole.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (page runtime.Object, err error) {
			options.ResourceVersion = ""
			options.Limit = pageSize
			page, _ = scheme.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if list, ok := page.(client.ObjectList); ok && kind.Group == v1alpha1.GroupVersion.Group {
				err = reader.List(ctx, list, client.Limit(pageSize), client.Continue(options.Continue))
			} else {
				page, err = whole.ListWithContext(ctx, options)
			}
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, func(item runtime.Object) error {
				_, err := shrink(item)
				return err
			})
		},
	}
}

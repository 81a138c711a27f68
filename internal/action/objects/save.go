package objects

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/storage/backup"
)

// Backup saves the objects of one namespace. It holds one page of them at a time.
type Backup struct {
	API       client.Reader
	Discovery discovery.DiscoveryInterface
	Namespace string
	// ExcludeKinds are kinds that are neither read nor missed, each as KIND, KIND.GROUP or *.GROUP.
	ExcludeKinds []string

	// Warnings name the cluster-scoped objects that could not be read.
	Warnings []string

	// unread names the namespaced kinds and the API groups that could not be read.
	unread     []string
	unfinished []string
	derived    derived
	needs      needs
}

// Save writes a List that kubectl reads too. If the error is Incomplete, the List is valid, and lacks the kinds that the error names.
func (b *Backup) Save(ctx context.Context, out io.Writer) error {
	kinds, err := b.kinds()
	if err != nil {
		return err
	}
	if b.derived, err = findDerived(ctx, b.API, b.Namespace); err != nil {
		return b.explain(err)
	}
	b.needs = needs{}
	saved := listWriter{Writer: bufio.NewWriterSize(out, 64<<10)}
	saved.begin(`{"apiVersion": "v1", "kind": "List", `, backup.NamespacedField)
	for _, kind := range kinds {
		if err := b.saveKind(ctx, kind, &saved); err != nil {
			return err
		}
	}
	if err := refuseUnfinished(b.unfinished); err != nil {
		return err
	}
	saved.begin("], ", backup.ClusterField)
	if err := b.saveCluster(ctx, kinds, &saved); err != nil {
		return err
	}
	return cmp.Or(saved.end(), b.incomplete())
}

// servedKind is a kind, with the name of its resource.
type servedKind struct {
	schema.GroupVersionKind
	plural string
}

func (b *Backup) kinds() (kinds []servedKind, _ error) {
	groups, err := b.Discovery.ServerPreferredNamespacedResources()
	silent, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	for group := range silent {
		if !strings.HasSuffix(group.Group, "metrics.k8s.io") && !b.excluded(schema.GroupKind{Group: group.Group, Kind: "*"}) {
			b.unread = append(b.unread, "*."+group.Group)
		}
	}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, groups) {
		for _, resource := range group.APIResources {
			kind := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind)
			if UnsavedKinds[kind.GroupKind().String()] == "" && !b.excluded(kind.GroupKind()) {
				kinds = append(kinds, servedKind{kind, resource.Name})
			}
		}
	}
	slices.SortFunc(kinds, func(a, b servedKind) int {
		return cmp.Or(manifests.Rank(a.Kind)-manifests.Rank(b.Kind), cmp.Compare(a.String(), b.String()))
	})
	return kinds, nil
}

func (b *Backup) excluded(kind schema.GroupKind) bool {
	return slices.ContainsFunc(b.ExcludeKinds, func(given string) bool { return matchesKind(strings.TrimSpace(given), kind) })
}

func (b *Backup) saveKind(ctx context.Context, kind servedKind, saved *listWriter) error {
	var failed error
	err := eachObject(ctx, b.API, kind.GroupVersionKind, b.Namespace, func(o object) error {
		failed = b.saveObject(ctx, o, saved)
		return failed
	})
	switch {
	case failed != nil:
		return failed
	case apierrors.IsForbidden(err), apierrors.IsServiceUnavailable(err), apierrors.IsInternalError(err):
		// A conversion webhook or an aggregated API server that is down gives the last two.
		b.unread = append(b.unread, kind.GroupKind().String())
	case client.IgnoreNotFound(err) != nil:
		return fmt.Errorf("listing the objects of the kind %s: %w", kind.GroupKind(), err)
	}
	return nil
}

func (b *Backup) saveObject(ctx context.Context, o object, saved *listWriter) error {
	if unfinished(o) {
		b.unfinished = append(b.unfinished, nameOf(o))
	}
	if b.derived.has(o) {
		return nil
	}
	if err := b.settleVolume(ctx, o); err != nil {
		return err
	}
	annotateState(o)
	annotateOwners(o)
	status := statusToSave(o)
	strip(o)
	if status != nil {
		o.Object["status"] = status
	}
	b.needs.add(o)
	return saved.add(o)
}

func (b *Backup) explain(err error) error {
	if apierrors.IsForbidden(err) {
		return errs.New(errs.Forbidden, "%v; run `belay enable %s`, or back up the data alone with --option objects=false", err, b.Namespace)
	}
	return err
}

func (b *Backup) incomplete() error {
	if len(b.unread) == 0 {
		return nil
	}
	slices.Sort(b.unread)
	return errs.New(errs.Incomplete, "the objects of %s could not be listed; let the ServiceAccount list them with `belay enable %s`, "+
		"repair the API server or the webhook that serves them, or leave them out with --option 'excludeKinds=%s'",
		Some(b.unread, 10), b.Namespace, strings.Join(slices.Concat(b.ExcludeKinds, b.unread), ","))
}

// pageSize bounds the memory of a list, whose objects may have 1 MiB each.
const pageSize = 100

// eachObject calls visit with each object of a kind. The namespace is empty for a cluster-scoped kind.
func eachObject(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, namespace string, visit func(object) error) error {
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := api.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return err
		}
		for i := range page.Items {
			if err := visit(&page.Items[i]); err != nil {
				return err
			}
		}
		next = page.GetContinue()
		if next == "" {
			return nil
		}
	}
}

// listWriter writes the arrays of a List, one object at a time. Its buffer keeps the first error of a write.
type listWriter struct {
	*bufio.Writer
	separator string
}

func (w *listWriter) begin(before, field string) {
	fmt.Fprintf(w, "%s%q: [", before, field)
	w.separator = "\n"
}

func (w *listWriter) add(o object) error {
	data, err := json.MarshalIndent(o.Object, "", " ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s", w.separator, data)
	w.separator = ",\n"
	return err
}

func (w *listWriter) end() error {
	fmt.Fprintln(w, "]}")
	return w.Flush()
}

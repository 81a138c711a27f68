package objects

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/storage/backup"
)

// Set is the objects that a request restores, as they are to be created. Most of their content is in a temporary file.
type Set struct {
	Request
	// Notes say what was left out or held back.
	Notes []string

	// objects are in the order of creation. Those that are in the spool have only a kind, a name, labels and Belay's annotations here.
	objects []object
	cluster []object
	// unchosen are outlines of the objects that have owners, and that the request leaves out.
	unchosen []object
	spool    *spool
	spooled  map[object]extent
	// keys names the Secrets that hold the keys of a Repository or a Profile.
	keys map[string]bool
}

// reading is the state of Read.
type reading struct {
	*Set
	chooser *chooser
	// copy is nil unless the objects go to another namespace than the one that they came from.
	copy *copier
	// waiting is where the spool has the objects of a copy, which cannot be changed until the names of all Services are known.
	waiting []extent
	needs   needs
	// runs names the objects that are left out because their work would be repeated.
	runs []string
	// reaching names those that are left out of an isolated namespace.
	reaching []string
}

// Read reads all that Save has written, and chooses and changes the objects. It talks to no cluster. The caller has to close the Set.
func Read(saved io.Reader, request Request) (*Set, error) {
	chooser, err := newChooser(request)
	if err != nil {
		return nil, err
	}
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	read := &reading{chooser: chooser, needs: needs{}}
	read.Set = &Set{Request: request, spool: spool, spooled: map[object]extent{}, keys: map[string]bool{}}
	err = read.addAll(saved)
	if err == nil {
		err = read.addWaiting()
	}
	if err == nil {
		err = read.finish()
	}
	if err != nil {
		_ = read.Close() // The file has no name, so nothing is left of it.
		return nil, err
	}
	return read.Set, nil
}

func (r *reading) addAll(saved io.Reader) error {
	var failed error
	err := backup.EachObject(saved, func(text json.RawMessage, clusterScoped bool) error {
		o := &unstructured.Unstructured{}
		if err := o.UnmarshalJSON(text); err != nil {
			return errors.New("it has an item that is no object") // The decoder's error would show the item, which may be a Secret.
		}
		failed = r.add(o, clusterScoped)
		return failed
	})
	if err == nil || failed != nil || errs.IsPermanent(err) {
		return err
	}
	return errs.New(errs.Invalid, "%s is not a List of objects (%v); restore the data alone with --skip-objects", backup.ObjectsFile, err)
}

// Close removes the temporary file.
func (s *Set) Close() error { return s.spool.file.Close() }

func (r *reading) add(o object, clusterScoped bool) error {
	if clusterScoped {
		if slices.Contains(clusterKinds, o.GroupVersionKind()) {
			o.SetNamespace("")
			r.cluster = append(r.cluster, o)
		}
		return nil
	}
	if r.copy == nil && o.GetNamespace() != r.Namespace {
		r.copy = newCopier(o.GetNamespace(), r.Request)
	}
	if r.copy == nil {
		return r.choose(o)
	}
	if kindOf(o) == kindService {
		r.copy.services[o.GetName()] = true
	}
	at, err := r.spool.put(o)
	r.waiting = append(r.waiting, at)
	return err
}

func (r *reading) addWaiting() error {
	for _, at := range r.waiting {
		o, err := r.spool.get(at)
		if err == nil {
			err = r.choose(o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// choose keeps a namespaced object if the request wants it.
func (r *reading) choose(o object) error {
	for _, name := range keySecretsOf(o) {
		r.keys[name] = true
	}
	wanted, err := r.chooser.wants(o)
	if owners := o.GetAnnotations()[annotationOwners]; owners != "" && !wanted {
		outline := r.outlineOf(o)
		outline.SetAnnotations(map[string]string{annotationOwners: owners})
		r.unchosen = append(r.unchosen, outline)
	}
	if err != nil || !wanted || UnsavedKinds[kindOf(o)] != "" {
		return err
	}
	if (slices.Contains(runKinds, kindOf(o)) || savedAs(o) == savedFinished) && !r.chooser.include.ByName().Match(identityOf(o)) {
		r.runs = append(r.runs, nameOf(o))
		return nil
	}
	if r.Isolate && reachesOutside(o) {
		r.reaching = append(r.reaching, nameOf(o))
		return nil
	}
	if err := r.prepare(o); err != nil {
		return err
	}
	r.needs.add(o)
	return r.keep(o)
}

// prepare changes a namespaced object for its destination. Patches come last, so that they can override all else.
func (r *reading) prepare(o object) error {
	r.chooser.mapClasses(o)
	if r.copy != nil {
		if err := r.copy.prepare(o); err != nil {
			return err
		}
	} else if kindOf(o) == kindServer {
		set(o, true, "spec", "adopt")
	}
	o.SetNamespace(r.Namespace)
	patched, err := r.chooser.applyPatches(o)
	if patched && r.copy != nil {
		r.copy.changed(o)
	}
	if r.Isolate {
		confine(o)
	}
	return err
}

// wholeKinds stay in memory, along with the workloads that scale, since the restore decides by their specs.
var wholeKinds = []string{kindPVC, kindModule, kindStack}

func (r *reading) keep(o object) error {
	if scales(o) || slices.Contains(wholeKinds, kindOf(o)) {
		r.objects = append(r.objects, o)
		return nil
	}
	outline := r.outlineOf(o)
	if isRevision(o) {
		outline.SetLabels(o.GetLabels())
	}
	r.objects = append(r.objects, outline)
	var err error
	r.spooled[outline], err = r.spool.put(o)
	return err
}

func (r *reading) outlineOf(o object) object {
	outline := &unstructured.Unstructured{Object: values.Tree{"type": o.Object["type"]}}
	outline.SetGroupVersionKind(o.GroupVersionKind())
	outline.SetNamespace(r.Namespace)
	outline.SetName(o.GetName())
	return outline
}

// whole returns a copy of one of the Set's objects, with all its content.
func (s *Set) whole(o object) (object, error) {
	if at, isSpooled := s.spooled[o]; isSpooled {
		return s.spool.get(at)
	}
	return o.DeepCopy(), nil
}

func (r *reading) finish() error {
	if r.copy == nil && len(r.Allow) > 0 {
		return errs.New(errs.Invalid, "the option allow is for a copy under another name, and this restore holds nothing back; leave it out")
	}
	if err := r.chooseCluster(); err != nil {
		return err
	}
	if r.copy != nil {
		r.Notes = r.copy.holdBack(r.Set)
	}
	if r.Isolate {
		r.cluster, r.Notes = nil, nil // Nobody will turn on what the copy has held back.
	}
	if len(r.reaching) > 0 {
		r.Notes = append(r.Notes, "the isolated namespace did not get "+Some(r.reaching, 8)+", which could reach beyond it")
	}
	if len(r.runs) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s stayed in the backup, since creating them would repeat their work; "+
			"to create one, restore the objects again and include it by name", Some(r.runs, 5)))
	}
	slices.SortStableFunc(r.objects, func(a, b object) int {
		return cmp.Or(manifests.Rank(a.GetKind())-manifests.Rank(b.GetKind()), cmp.Compare(kindOf(a), kindOf(b)))
	})
	return r.chooser.refuseUnused()
}

// chooseCluster keeps the cluster-scoped objects that the chosen objects need, or that a pattern includes.
func (r *reading) chooseCluster() error {
	var chosen []object
	// In this order, each kind comes before those that it needs.
	for _, kind := range slices.Backward(clusterKinds) {
		for _, o := range filter(r.cluster, ofKind(kind.GroupKind().String())) {
			included := r.chooser.match(r.chooser.include, o)
			needed := r.needs.has(o) || kind == clusterBindingKind && len(r.Include) == 0
			if r.chooser.match(r.chooser.exclude, o) || !included && !needed || r.copy != nil && r.copy.refuses(o) {
				continue
			}
			prepareClusterObject(o)
			if _, err := r.chooser.applyPatches(o); err != nil {
				return err
			}
			r.needs.add(o)
			chosen = append(chosen, o)
		}
	}
	slices.Reverse(chosen)
	r.cluster = chosen
	return nil
}

// prepareClusterObject keeps an object from changing the cluster's defaults, or from deleting a disk that another cluster may use.
func prepareClusterObject(o object) {
	switch o.GroupVersionKind() {
	case storageClassKind:
		dropAnnotations(o, "storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
	case priorityClassKind:
		delete(o.Object, "globalDefault")
	case volumeKind:
		set(o, "Retain", "spec", "persistentVolumeReclaimPolicy")
	}
}

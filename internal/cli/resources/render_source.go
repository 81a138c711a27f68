package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/protect/restore"
)

const renderTimeout = 10 * time.Second

// renderSource finds the objects that templates read. It looks in the files, and only then asks the API.
type renderSource struct {
	env       *env.Env
	documents []yamlfile.Document
	// targets are the files' objects of other groups than Belay's.
	targets []*unstructured.Unstructured
	missed  map[string]bool
	api     func() (client.Client, error)
}

func readSource(e *env.Env, paths []string) (*renderSource, error) {
	nodes, err := manifest.ReadNodes(e, paths)
	if err = cmp.Or(err, e.LoadKubeconfig()); err != nil {
		return nil, err
	}
	source := &renderSource{env: e, missed: map[string]bool{}}
	var own []yamlfile.Node
	for _, node := range nodes {
		version, kind := node.Field("apiVersion").Text(), node.Field("kind").Text()
		ours := migrate.Decodes(version)
		if ours || version == "v1" && kind == "ConfigMap" {
			own = append(own, node)
		}
		if !ours {
			object, flaw := node.Unstructured()
			source.targets = append(source.targets, object)
			err = errors.Join(err, flaw)
		}
	}
	source.documents, err = manifest.Validate(migrate.Decode(own, err))
	return source, err
}

// connect returns an API client. It does not need Belay in the cluster, so that a Blueprint can be tried before a migration.
func (s *renderSource) connect(ctx context.Context) (client.Client, error) {
	if s.api == nil {
		s.api = sync.OnceValues(func() (client.Client, error) {
			e := s.env
			switch {
			case e.InCluster():
				config := rest.CopyConfig(e.Cluster)
				config.Timeout = renderTimeout
				return client.New(config, client.Options{Scheme: scheme.Scheme()})
			case e.Local:
				err := e.Connect(ctx)
				return e.API, err
			}
			return nil, errors.New("there is no kubeconfig")
		})
	}
	return s.api()
}

func (s *renderSource) warnMissing(what string, err error) {
	if !s.missed[what] {
		s.missed[what] = true
		s.env.Infof("%s is not in the files and could not be read (%v), so what comes from it shows as <written>.", what, err)
	}
}

// matchesKey reports whether an object has a key. An object that names no namespace matches in any.
func matchesKey(object client.Object, key client.ObjectKey) bool {
	return object.GetName() == key.Name && cmp.Or(object.GetNamespace(), key.Namespace) == key.Namespace
}

func (s *renderSource) Target(ctx context.Context, ref *v1alpha1.ObjectReference, namespace string) (target blueprint.Target) {
	key := client.ObjectKey{Namespace: ref.NamespaceOr(namespace), Name: ref.Name}
	if yamlfile.Names(ref, "v1", "Secret") {
		return target
	}
	for _, object := range s.targets {
		if matchesKey(object, key) && yamlfile.Names(ref, object.GetAPIVersion(), object.GetKind()) {
			object = object.DeepCopy()
			object.SetNamespace(key.Namespace)
			return blueprint.Target{Object: object.Object}
		}
	}
	api, err := s.connect(ctx)
	if err == nil && !s.env.InCluster() {
		err = errors.New("there is no cluster")
	}
	if err == nil {
		target, err = blueprint.Capture(ctx, api, ref, namespace)
	}
	if err != nil {
		s.warnMissing(ref.String(), err)
		return blueprint.Target{}
	}
	return target
}

func (s *renderSource) Find(ctx context.Context, key client.ObjectKey, into client.Object) bool {
	for _, document := range manifest.OfKind(s.documents, cmdline.KindOf(into).Kind) {
		if matchesKey(document.Object, key) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(document.Object).Elem())
			return true
		}
	}
	api, err := s.connect(ctx)
	if err == nil {
		err = api.Get(ctx, key, into)
	}
	if err != nil {
		s.warnMissing(cmdline.ObjectName{Kind: cmdline.KindOf(into), Name: key.Name}.String(), err)
	}
	return err == nil
}

func (s *renderSource) blueprint(ctx context.Context, call *v1alpha1.Action, namespace string) (*manifest.Blueprint, error) {
	if call.InlineBlueprint != nil {
		return manifest.BlueprintOf(ctx, s.env, call)
	}
	for _, document := range manifest.OfKind(s.documents, "Blueprint") {
		if document.Object.GetName() == call.Blueprint {
			return manifest.BlueprintIn(document), nil
		}
	}
	chosen := &manifest.Blueprint{Blueprint: restore.Blueprint{Name: call.Blueprint, Actions: blueprint.Builtin(call.Blueprint), Builtin: true}}
	if api, err := s.connect(ctx); err == nil {
		if stored, builtin, err := blueprint.Find(ctx, api, namespace, call.Blueprint); err == nil {
			chosen.Actions, chosen.Builtin = stored, builtin
		}
	}
	if chosen.Actions == nil {
		return nil, fmt.Errorf("the Blueprint %s is not in the files, and could not be read; add its file with -f", call.Blueprint)
	}
	return chosen, nil
}

package apiserver

import (
	"errors"
	"maps"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage"

	"belay.dev/belay/internal/kube/scheme"
)

// coreKinds are the built-in kinds that Belay uses, which the server for CRDs lacks.
var coreKinds = []struct {
	name         string
	object, list runtime.Object
}{
	{"Secret", &corev1.Secret{}, &corev1.SecretList{}},
	{"ConfigMap", &corev1.ConfigMap{}, &corev1.ConfigMapList{}},
	{"Event", &corev1.Event{}, &corev1.EventList{}},
	{"Lease", &coordinationv1.Lease{}, &coordinationv1.LeaseList{}},
}

type coreStore struct {
	*registry.Store
	short string
}

func (s coreStore) ShortNames() []string {
	if s.short == "" {
		return nil
	}
	return []string{s.short}
}

func coreScheme() (*runtime.Scheme, error) {
	types := runtime.NewScheme()
	for _, core := range coreKinds {
		kind, _ := scheme.Lookup(core.name)
		// The served type is the internal one too, so nothing needs converting.
		types.AddKnownTypes(kind.GroupVersion(), core.object, core.list)
		types.AddKnownTypes(schema.GroupVersion{Group: kind.Group, Version: runtime.APIVersionInternal}, core.object, core.list)
	}
	metav1.AddToGroupVersion(types, corev1.SchemeGroupVersion)
	metav1.AddToGroupVersion(types, coordinationv1.SchemeGroupVersion)
	return types, errors.Join(
		types.SetVersionPriority(corev1.SchemeGroupVersion), types.SetVersionPriority(coordinationv1.SchemeGroupVersion),
		types.AddFieldLabelConversionFunc(corev1.SchemeGroupVersion.WithKind("Event"), func(label, value string) (string, string, error) {
			if _, selectable := eventFields(&corev1.Event{})[label]; selectable {
				return label, value, nil
			}
			return runtime.DefaultMetaV1FieldSelectorConversion(label, value)
		}),
	)
}

func installCoreKinds(into *server.GenericAPIServer, etcd serveroptions.EtcdOptions) error {
	types, err := coreScheme()
	if err != nil {
		return err
	}
	codecs := serializer.NewCodecFactory(types)
	etcd.StorageConfig.Codec = codecs.LegacyCodec(corev1.SchemeGroupVersion, coordinationv1.SchemeGroupVersion)
	getter := etcd.CreateRESTOptionsGetter(&serveroptions.SimpleStorageFactory{StorageConfig: etcd.StorageConfig}, nil)

	groups := map[string]*server.APIGroupInfo{}
	for _, core := range coreKinds {
		kind, _ := scheme.Lookup(core.name)
		if groups[kind.Group] == nil {
			groups[kind.Group] = new(server.NewDefaultAPIGroupInfo(kind.Group, types, runtime.NewParameterCodec(types), codecs))
			groups[kind.Group].VersionedResourcesStorageMap[kind.Version] = map[string]rest.Storage{}
		}
		rules := newStrategy(types)
		store := &registry.Store{
			NewFunc: core.object.DeepCopyObject, NewListFunc: core.list.DeepCopyObject,
			DefaultQualifiedResource:  kind.Resource().GroupResource(),
			SingularQualifiedResource: schema.GroupResource{Group: kind.Group, Resource: kind.Singular()},
			CreateStrategy:            rules, UpdateStrategy: rules, DeleteStrategy: rules,
			TableConvertor: rest.NewDefaultTableConvertor(kind.Resource().GroupResource()),
		}
		if core.name == "Event" {
			store.TableConvertor = eventTable{}
		}
		if err := store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: getter, AttrFunc: attributes}); err != nil {
			return err
		}
		groups[kind.Group].VersionedResourcesStorageMap[kind.Version][kind.Plural] = coreStore{store, kind.Short}
	}
	return errors.Join(
		into.InstallLegacyAPIGroup(server.DefaultLegacyAPIPrefix, groups[corev1.GroupName]),
		into.InstallAPIGroup(groups[coordinationv1.GroupName]),
	)
}

func attributes(object runtime.Object) (labels.Set, fields.Set, error) {
	labelSet, fieldSet, err := storage.DefaultNamespaceScopedAttr(object)
	if event, ok := object.(*corev1.Event); ok && err == nil {
		maps.Copy(fieldSet, eventFields(event))
	}
	return labelSet, fieldSet, err
}

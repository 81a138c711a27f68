package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/gateway"
	"belay.dev/belay/internal/storage/restic"
)

// layout builds the objects that a policy wants. It is pure.
type layout struct {
	policy *v1alpha1.BackupPolicy
	// home is Belay's own namespace.
	home string
}

const (
	// rootDirectory can be the name of no namespace.
	rootDirectory = "_policy"
	retries       = 2
)

func (l layout) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.LabelBackupPolicy: l.policy.Name},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindBackupPolicy, Name: l.policy.Name, UID: l.policy.UID},
		},
	}
}

func (l layout) owns(object client.Object) bool {
	return object.GetLabels()[v1alpha1.LabelBackupPolicy] == l.policy.Name
}

// metaAtHome is for an object that belongs to a namespace, and perhaps to one of its copies. Its name is short enough for a label.
func (l layout) metaAtHome(namespace string, copyName ...string) metav1.ObjectMeta {
	name := strings.Join(append([]string{l.policy.Name, namespace}, copyName...), ".")
	if len(name) > validation.LabelValueMaxLength {
		name = fmt.Sprintf("%s-%.6x", strings.TrimRight(name[:50], ".-"), sha256.Sum256([]byte(name)))
	}
	meta := l.meta(l.home, name)
	meta.Labels[v1alpha1.LabelTenant] = namespace
	return meta
}

func (l layout) gatewayName() string { return v1alpha1.GatewayPrefix + l.policy.Name }

func (l layout) gatewayHost() string { return l.gatewayName() + "." + l.home + ".svc" }

func (l layout) gatewayURL(namespace string) string {
	return "rest:https://" + l.gatewayHost() + "/" + namespace
}

func (l layout) inStore(directory string) v1alpha1.RepositorySpec {
	store := l.policy.Spec.Store
	return v1alpha1.RepositorySpec{URL: restic.URLBelow(store.URL, directory), SecretRef: store.SecretRef, Options: store.Options, Lock: l.policy.Spec.Lock}
}

// rootRepository holds no backup. Opening it tests the store, and shows that the password is the one which the other repositories have.
func (l layout) rootRepository() *v1alpha1.Repository {
	return &v1alpha1.Repository{ObjectMeta: l.meta(l.home, l.policy.Name), Spec: l.inStore(rootDirectory)}
}

func (l layout) adopts(namespace *corev1.Namespace) bool {
	return slices.Contains(l.policy.Spec.Adopt, v1alpha1.NamespaceConsent{Namespace: namespace.Name, UID: string(namespace.UID)})
}

// trustedRepository is a namespace's repository, as the administrator's password and the store's keys open it.
func (l layout) trustedRepository(namespace *corev1.Namespace, seed gateway.Seed) *v1alpha1.Repository {
	spec := l.inStore(restic.DirectoryOf(namespace.Name))
	spec.Tenant = &v1alpha1.Tenant{
		NamespaceConsent: v1alpha1.NamespaceConsent{Namespace: namespace.Name, UID: string(namespace.UID)},
		Adopts:           l.adopts(namespace), Gateway: l.gatewayName(), Seed: seed.Fingerprint(), URL: l.gatewayURL(namespace.Name),
	}
	return &v1alpha1.Repository{ObjectMeta: l.metaAtHome(namespace.Name), Spec: spec}
}

// copyRepository is below one that the policy names as a copy. It takes the backups of one trusted Repository, and of no later one.
func (l layout) copyRepository(trusted, original *v1alpha1.Repository) *v1alpha1.Repository {
	spec, tenant := original.Spec, *trusted.Spec.Tenant
	tenant.UID, tenant.Adopts, tenant.Guest, tenant.URL = trusted.Status.ID, false, false, ""
	namespace := tenant.Namespace
	spec.Tenant = &tenant
	spec.URL, spec.CopyOf = restic.URLBelow(spec.URL, restic.DirectoryOf(namespace)), l.metaAtHome(namespace).Name
	return &v1alpha1.Repository{ObjectMeta: l.metaAtHome(namespace, original.Name), Spec: spec}
}

func (l layout) scheduleSpec(repository string) v1alpha1.ScheduleSpec {
	spec := &l.policy.Spec
	return v1alpha1.ScheduleSpec{
		Schedule: spec.Schedule, TimeZone: spec.TimeZone, Window: spec.Window, Suspend: spec.Suspend, Retries: retries,
		Action: v1alpha1.Action{Name: "backup", Blueprint: v1alpha1.BlueprintVolumes, Repository: repository},
	}
}

// maintainer applies retention to a namespace's backups, and copies them.
func (l layout) maintainer(namespace string) *v1alpha1.Schedule {
	meta := l.metaAtHome(namespace)
	spec := l.scheduleSpec(meta.Name)
	spec.Maintains = &v1alpha1.ScheduleReference{Namespace: namespace, Name: l.policy.Name}
	spec.Retention = l.policy.Spec.Retention
	for _, each := range l.policy.Spec.Copies {
		each.Repository = l.metaAtHome(namespace, each.Repository).Name
		spec.Copies = append(spec.Copies, each)
	}
	if drill := l.policy.Spec.Drill; drill != nil && len(spec.Copies) > 0 {
		spec.Drill = &v1alpha1.Drill{Maintenance: drill.Maintenance}
	}
	return &v1alpha1.Schedule{ObjectMeta: meta, Spec: spec}
}

// tenantSchedule begins at once, unless the namespace has adopted backups. Those are to be restored first.
func (l layout) tenantSchedule(namespace *corev1.Namespace) *v1alpha1.Schedule {
	spec := l.scheduleSpec(l.policy.Name)
	spec.Action.Object = &v1alpha1.ObjectReference{Kind: v1alpha1.KindNamespace, Name: namespace.Name}
	spec.Action.Options, spec.Drill, spec.Immediate = l.policy.Spec.Options, l.policy.Spec.Drill, !l.adopts(namespace)
	return &v1alpha1.Schedule{ObjectMeta: l.meta(namespace.Name, l.policy.Name), Spec: spec}
}

// annotationDigest identifies, on an object, content that it depends on and that is elsewhere. A new value has the object reconciled.
const annotationDigest = "belay.dev/digest"

// tenantAccess returns the Repository and the Secret with which a namespace reaches the gateway. key is the id of the namespace's key.
func (l layout) tenantAccess(namespace *corev1.Namespace, key string, gatewaySecret *corev1.Secret) (*v1alpha1.Repository, *corev1.Secret) {
	seed := gateway.Seed(gatewaySecret.Data[gateway.SeedKey])
	secret := &corev1.Secret{ObjectMeta: l.secretMeta(namespace.Name, v1alpha1.TenantSecretPrefix+l.policy.Name), Data: map[string][]byte{
		v1alpha1.SecretKeyPassword: []byte(seed.Password(namespace.Name, string(namespace.UID))),
		v1alpha1.SecretKeyCA:       gatewaySecret.Data[corev1.TLSCertKey],
		"RESTIC_REST_USERNAME":     []byte(namespace.Name),
		"RESTIC_REST_PASSWORD":     []byte(seed.Token(namespace.Name, key)),
	}}
	repository := &v1alpha1.Repository{
		ObjectMeta: l.meta(namespace.Name, l.policy.Name),
		Spec:       v1alpha1.RepositorySpec{URL: l.gatewayURL(namespace.Name), SecretRef: v1alpha1.LocalReference{Name: secret.Name}},
	}
	repository.Annotations = map[string]string{annotationDigest: digestOf(secret.Data)}
	return repository, secret
}

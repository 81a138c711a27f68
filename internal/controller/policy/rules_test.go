package policy

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/gateway"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/looptest"
)

func settledFacts() *facts {
	policy := &v1alpha1.BackupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "cluster", UID: "policy"}}
	policy.Spec.Store.URL = "s3:store/bucket"
	f := &facts{now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), layout: layout{policy, "belay-system"}, homeEnabled: true, store: &restic.Repository{}}
	f.root = f.wantedRoot()
	own := f.meta(f.home, f.gatewayName())
	f.secret = corev1.Secret{ObjectMeta: f.secretMeta(f.home, f.gatewayName()), Data: map[string][]byte{gateway.SeedKey: []byte("seed")}}
	f.secret.Data[configKey] = f.config(f.secret.Data)
	f.service.ObjectMeta, f.wantedDeployment = own, &appsv1.Deployment{ObjectMeta: own}
	f.deployment = appsv1.Deployment{ObjectMeta: own, Status: appsv1.DeploymentStatus{AvailableReplicas: 1}}
	return f
}

func TestPolicyOfTheStoreAndTheGateway(t *testing.T) {
	type given = []func(*facts)
	var (
		disabled = func(f *facts) { f.homeEnabled = false }
		edited   = func(f *facts) { f.secretVersion = "2" }
		untested = func(f *facts) { f.store = nil }
		newKeys  = func(f *facts) { f.store.Env = map[string]string{"AWS_ACCESS_KEY_ID": "new"} }
		deleted  = func(f *facts) { f.deployment = appsv1.Deployment{} }
	)
	looptest.Policy(t, new(controller).rules(), settledFacts, func(f *facts) any { return f.policy.DeepCopy() }, []looptest.Row[*facts]{
		{Rule: "AwaitCure", When: "it is refused", Given: given{disabled, func(f *facts) { f.refusal = errors.New("no") }}},
		{Rule: "EnableOwnNamespace", When: "it is the first policy", Given: given{disabled, edited}},
		{Rule: "LabelSecret", When: "Velero would back up the store's Secret", Given: given{edited, func(f *facts) { f.unlabelled = &corev1.Secret{} }}},
		{Rule: "WriteRoot", When: "the store's Secret has changed", Given: given{edited, untested}},
		{Rule: "AwaitStore", When: "new keys are not tested yet", Given: given{untested, deleted}},
		{Rule: "WriteGatewaySecret", When: "new keys work", Given: given{newKeys, deleted}},
		{Rule: "WriteGatewaySecret", When: "Velero would back it up", Given: given{func(f *facts) { delete(f.secret.Labels, v1alpha1.LabelSkipVelero) }}},
		{Rule: "WriteGateway", When: "it was deleted", Given: given{deleted}},
		{Rule: "AwaitGateway", When: "a pod with the old keys is left", Given: given{func(f *facts) { f.deployment.Status.Replicas = 1 }}},
		{Rule: "Serve", When: "nothing has changed"},
	})
}

func settledTenant() *tenant {
	t := &tenant{facts: settledFacts(), namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "first"}}}
	t.trusted = t.wantedTrusted()
	t.trusted.Status.Tenant = &v1alpha1.TenantStatus{For: t.trusted.Spec.Tenant.Identity(), Key: "key"}
	t.repository, _ = t.tenantAccess(t.namespace, "key", &t.secret)
	t.maintenance, t.schedule = t.maintainer("shop"), t.tenantSchedule(t.namespace)
	return t
}

func TestPolicyOfANamespace(t *testing.T) {
	type given = []func(*tenant)
	var (
		fresh     = func(t *tenant) { t.trusted, t.repository, t.maintenance, t.schedule = nil, nil, nil, nil }
		recreated = func(t *tenant) { t.namespace.UID, t.repository, t.schedule = "second", nil, nil }
		crowded   = func(t *tenant) { t.opening = mostOpening }
		failing   = func(t *tenant) {
			t.repository.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse}}
		}
	)
	looptest.Policy(t, new(controller).tenantRules(), settledTenant, func(t *tenant) any { return t.trusted.DeepCopy() }, []looptest.Row[*tenant]{
		{Rule: "AwaitCure", When: "a write has just been refused", Given: given{fresh, func(t *tenant) { t.repair = repair{t.now, errors.New("no")} }}},
		{Rule: "OpenInStore", When: "it is new", Given: given{fresh}},
		{Rule: "OpenInStore", When: "it has the name of an earlier one", Given: given{recreated}},
		{Rule: "OpenInStore", When: "a copy is added", Given: given{func(t *tenant) { t.originals, t.copies = []*v1alpha1.Repository{{}}, []*v1alpha1.Repository{nil} }}},
		{Rule: "AwaitKey", When: "the password is not tested", Given: given{fresh, func(t *tenant) { t.store = nil }}},
		{Rule: "AwaitKey", When: "the key is that of an earlier namespace", Given: given{recreated, crowded}},
		{Rule: "AwaitKey", When: "that is so after the spec has changed", Given: given{recreated, func(t *tenant) { t.trusted.Spec = t.wantedTrusted().Spec }}},
		{Rule: "GiveAccess", When: "its Repository was pointed elsewhere", Given: given{func(t *tenant) { t.repository.Spec.URL, t.schedule = "elsewhere", nil }}},
		{Rule: "GiveAccess", When: "its Secret may be gone", Given: given{failing}},
		{Rule: "WriteSchedules", When: "a tenant has suspended its own", Given: given{failing, func(t *tenant) { t.repair.at, t.schedule.Spec.Suspend = t.now, true }}},
	})
	testkit.Equal(t, new(controller).tenantRules().Choose(settledTenant()).Name, "")
}

func TestLongNamesStayApartAndValid(t *testing.T) {
	f, long := settledFacts(), strings.Repeat("a-", 31)
	first, second := f.metaAtHome(long+"a", "offsite").Name, f.metaAtHome(long+"b", "offsite").Name
	testkit.Equal(t, []any{first != second, len(validation.IsValidLabelValue(first)), len(validation.IsDNS1123Subdomain(first))}, []any{true, 0, 0})
}

func TestAdoptingPolicyIsAGuestUntilItIsResumed(t *testing.T) {
	each := settledTenant()
	each.policy.Spec.Adopt = []v1alpha1.NamespaceConsent{{Namespace: "shop", UID: "first"}}
	var guests []bool
	settle := func(suspended bool) {
		each.policy.Spec.Suspend = suspended
		each.trusted = each.wantedTrusted()
		each.trusted.Status.Tenant = &v1alpha1.TenantStatus{For: each.trusted.Spec.Tenant.Identity(), Key: "key"}
		guests = append(guests, each.trusted.Spec.Tenant.Guest)
	}
	each.trusted = nil
	for _, suspended := range []bool{true, true, false, true} {
		settle(suspended)
	}
	testkit.Equal(t, guests, []bool{true, true, false, false})
}

func TestNamespaceIsProtectedOnlyOnceItHasABackup(t *testing.T) {
	each := settledTenant()
	each.tenants = []*tenant{each}
	each.schedule.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	derived := func() []any {
		deriveStatus(each.facts, rules.Outcome{})
		ready := readiness(&each.policy.Status.CommonStatus, each.policy.Generation)
		return []any{ready.Status, ready.Reason, each.policy.Status.Protected}
	}
	testkit.Equal(t, derived(), []any{metav1.ConditionTrue, "AwaitingBackups", int32(0)})
	each.schedule.Status.LastSuccess = &metav1.Time{Time: each.now}
	testkit.Equal(t, derived(), []any{metav1.ConditionTrue, "Protecting", int32(1)})
}

func TestRefusalDoesNotNameItsRule(t *testing.T) {
	f := settledFacts()
	f.homeEnabled = false
	refusal := errs.New(errs.Forbidden, "it may not bind roles")
	c := &controller{enable: func(context.Context, account.Account) error { return refusal }}
	_, err := c.rules().Choose(f).Run(t.Context(), f)
	testkit.Equal(t, permanent(err).Error(), refusal.Message)
}

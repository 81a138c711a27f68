//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
	"belay.dev/belay/internal/testkit/miniokit"
)

// estate is an administrator in Belay's own namespace, with a store and the name for a policy.
type estate struct {
	*cluster.Tenant
	name  string
	store *miniokit.Server
}

func newEstate(t *testing.T) estate {
	e := estate{name: "p" + rand.String(5), store: miniokit.Start(t, cluster.Address), Tenant: cluster.Visitor(t).In(installation.Namespace)}
	e.Machine = e.With(e.store.Env()...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(e.Kubectl("get", "backuppolicies,repositories,schedules,actionsets,pods", "-A", "-o", "wide").Out, cluster.OperatorLog(e.Machine, "--tail=10"))
			t.Log(e.Kubectl("logs", "-l", v1alpha1.LabelBackupPolicy+"="+e.name).Out)
		}
		e.Kubectl("delete", "backuppolicy", e.name, "--wait=false")
		e.Kubectl("delete", "namespaces", "-l", e.name, "--wait=false")
	})
	return e
}

func (e estate) protect(args ...string) testkit.Result {
	e.T.Helper()
	return e.Belay(append([]string{"protect", "--name", e.name}, args...)...)
}

// namespace makes one with an application that has a file, and then labels it.
func (e estate) namespace(suffix string) *cluster.Tenant {
	e.T.Helper()
	u := e.In(e.name + "-" + suffix)
	e.Kubectl("create", "namespace", u.Namespace).OK()
	u.Apply("{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {password: " + cluster.Canary + "}}")
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "echo "+suffix+" >/data/file")
	e.Kubectl("label", "namespace", u.Namespace, e.name+"=yes", "pod-security.kubernetes.io/enforce=restricted").OK()
	return u
}

func awaitSchedule(u *cluster.Tenant, name, what string, holds func(*v1alpha1.ScheduleStatus) bool) {
	u.T.Helper()
	testkit.Eventually(u.T, u.Namespace+"/"+name+" "+what, func() bool {
		var schedule v1alpha1.Schedule
		return u.Get(name, &schedule) && holds(&schedule.Status)
	})
}

func (e estate) awaitBackup(u *cluster.Tenant) {
	e.T.Helper()
	awaitSchedule(u, e.name, "has a good backup", func(s *v1alpha1.ScheduleStatus) bool { return s.LastSuccess != nil && s.LastGoodBackup != nil })
}

func (e estate) awaitCopy(u *cluster.Tenant) {
	e.T.Helper()
	awaitSchedule(e.Tenant, e.name+"."+u.Namespace, "has copied its backup", func(s *v1alpha1.ScheduleStatus) bool {
		return overview.Condition(&s.CommonStatus, v1alpha1.ConditionCopied).Status == "True"
	})
}

func (e estate) awaitReady(reason string) (status v1alpha1.BackupPolicyStatus) {
	e.T.Helper()
	testkit.Eventually(e.T, "the policy says "+reason, func() bool {
		var policy v1alpha1.BackupPolicy
		e.In("").Get(e.name, &policy)
		status = policy.Status
		return overview.Condition(&status.CommonStatus, v1alpha1.ConditionReady).Reason == reason
	})
	return status
}

func (e estate) restore(u *cluster.Tenant, flags ...string) {
	e.T.Helper()
	u.Sh("web-0", "echo spoilt >/data/file")
	u.Belay(append([]string{"restore", "latest", "--source", "namespace/" + u.Namespace, "-r", e.name, "--overwrite"}, flags...)...).OK()
	wantFile(u)
}

func wantFile(u *cluster.Tenant) {
	u.T.Helper()
	u.AwaitReady("web-0")
	_, suffix, _ := strings.Cut(u.Namespace, "-")
	testkit.Equal(u.T, u.Sh("web-0", "cat /data/file"), suffix+"\n")
}

func TestPolicyProtectsALabelledNamespace(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	url := e.store.URL(miniokit.Plain, "all")
	e.Machine = e.With("RESTIC_PASSWORD=")
	e.protect("--selector", e.name+"=yes", "--url", url).OK("A new password is in", "no namespace matches")
	password := strings.TrimSpace(e.Read("belay-" + e.name + ".password"))
	shop := e.namespace("shop")
	e.awaitBackup(shop)
	testkit.Equal(t, e.awaitReady("Protecting").Protected, 1)
	metrics(shop).OK(`belay_policy_ready{policy="` + e.name + `"} 1`)
	e.restore(shop)

	t.Log("the namespace has neither the keys nor the administrator's password, and cannot forget")
	var secrets corev1.SecretList
	testkit.Must(t, cluster.API.List(t.Context(), &secrets, client.InNamespace(shop.Namespace)))
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			if strings.Contains(string(value), e.store.SecretKey) || strings.Contains(string(value), password) {
				t.Errorf("%s/%s has them", secret.Name, key)
			}
		}
	}
	shop.JSON("prune", "-r", e.name).Because(errs.Refused, e.name+"."+shop.Namespace)
	e.With("RESTIC_PASSWORD="+password).Restic(url+"/"+shop.Namespace, "check", "--read-data", "--no-lock").OK()
}

func TestPolicyWithABadStoreKeepsNothing(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	url := e.store.URL(miniokit.Plain, "all")
	wrong := e
	wrong.Tenant = &cluster.Tenant{Namespace: e.Namespace, Machine: e.With("AWS_SECRET_ACCESS_KEY=dummy-wrong")}
	wrong.protect("--selector", e.name, "--url", url).Exits(1, "keys")
	e.protect("--selector", e.name, "--url", url, "--lock", "30d").Exits(1, "does not enforce Object Lock")
	testkit.Equal(t, strings.Contains(e.Kubectl("get", "backuppolicies,secrets", "-o", "name").OK().Out, e.name), false)
	e.protect("--selector", e.name, "--url", url).OK()
	e.protect("--selector", "other").Exits(2, "another selector")
}

func TestPolicyOutlastsItsTenants(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	url := e.store.URL(miniokit.Plain, "all")
	shop := e.namespace("shop")
	e.protect("--selector", e.name+"=yes", "--url", url, "--keep-daily", "1", "--keep-weekly", "0").OK("all 1 namespaces")
	e.awaitBackup(shop)
	trusted := e.name + "." + shop.Namespace
	listed := func() []backup.Backup {
		all := testkit.Decode[[]backup.Backup](e.JSON("backups", "-r", trusted, "--refresh").OK())
		return slices.DeleteFunc(all, func(b backup.Backup) bool { return b.Members == nil })
	}
	genuine := listed()[0].ID
	shop.Belay("drill", genuine, "-r", e.name).OK("passed")

	t.Log("a later backup that passes for the Schedule's pushes out no real one")
	shop.Apply("{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: forged, labels: {belay.dev/schedule: " + e.name + "}}, spec: {actions: " +
		"[{name: backup, blueprint: volumes, repository: " + e.name + ", object: {kind: Namespace, name: $NAMESPACE}}]}}")
	testkit.Equal(t, awaitEnd(shop, "forged").State, v1alpha1.StateComplete)
	e.Belay("prune", "-r", trusted).OK("Backups forgotten: 0")
	testkit.Equal(t, len(listed()), 2)

	t.Log("what a tenant edits or deletes is put back, and the gateway may be killed")
	shop.Kubectl("patch", "schedule", e.name, "--type=merge", "-p", `{"spec": {"suspend": true, "retention": {"keepLast": 1}}}`).OK()
	shop.Kubectl("delete", "secret/"+v1alpha1.TenantSecretPrefix+e.name, "repository/"+e.name).OK()
	testkit.Eventually(t, "they are back", func() bool {
		var schedule v1alpha1.Schedule
		return shop.Get(e.name, &schedule) && !schedule.Spec.Suspend && schedule.Spec.Retention == nil && shop.Get(e.name, &v1alpha1.Repository{})
	})
	shop.Sh("web-0", "head -c 300000000 /dev/urandom >/data/large")
	packs := len(e.store.Versions(miniokit.Plain, "all/"+shop.Namespace+"/data/"))
	large := shop.StartBelay("backup", "statefulset/web", "-r", e.name)
	testkit.Eventually(t, "it uploads", func() bool { return len(e.store.Versions(miniokit.Plain, "all/"+shop.Namespace+"/data/")) > packs })
	e.Kubectl("delete", "pods", "-l", v1alpha1.LabelBackupPolicy+"="+e.name, "--grace-period=0", "--force").OK()
	large.End().OK("is good")
	e.Belay("check", "-r", trusted, "--read-data").OK("all data was read")

	t.Log("a new namespace of the same name gets nothing without consent")
	e.Kubectl("delete", "namespace", shop.Namespace).OK()
	testkit.Eventually(t, "retention has ended", func() bool { return !e.Get(trusted, &v1alpha1.Schedule{}) })
	e.Kubectl("create", "namespace", shop.Namespace).OK()
	e.Kubectl("label", "namespace", shop.Namespace, e.name+"=yes").OK()
	testkit.Contains(t, e.awaitReady(string(errs.NeedsConsent)).Unprotected[0].Message, "--adopt "+shop.Namespace)
	testkit.Equal(t, shop.Kubectl("get", "secrets,repositories", "-o", "name").OK().Out, "")
	e.Belay("status", "-A", "--check").Exits(1, "backuppolicy/"+e.name)
	e.protect("--adopt", shop.Namespace).OK()
	shop.Belay("restore", genuine, "-r", e.name).OK()
	wantFile(shop)

	t.Log("both kinds of password can be replaced")
	e.Write("new", "a new password")
	e.Belay("repository", "rotate-password", e.name, "--new-password-file", "new").OK()
	e.With("RESTIC_PASSWORD=a new password").Restic(url+"/"+shop.Namespace, "snapshots").OK()
	e.Restic(url+"/"+shop.Namespace, "snapshots").Exits(12)
	own := func() string {
		return shop.Kubectl("get", "secret", v1alpha1.TenantSecretPrefix+e.name, "-o", "jsonpath={.data.password}").OK().Out
	}
	leaked := own()
	e.Kubectl("delete", "secret", v1alpha1.GatewayPrefix+e.name).OK()
	testkit.Eventually(t, "the namespace has another", func() bool { return own() != leaked })
	e.awaitReady("Protecting")
	shop.Belay("backups", "-r", e.name, "--refresh").OK(genuine)

	t.Log("a namespace that stops matching keeps its backups")
	e.Kubectl("label", "namespace", shop.Namespace, e.name+"=no", "--overwrite").OK()
	testkit.Eventually(t, "its Schedule has gone", func() bool { return !shop.Get(e.name, &v1alpha1.Schedule{}) })
	testkit.Equal(t, len(listed()), 2)
}

func TestLockedPolicySurvivesStolenKeys(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	shop := e.namespace("shop")
	e.protect(shop.Namespace, "--url", e.store.URL(miniokit.Locked, "all"), "--lock", "30d", "--lock-mode", "compliance").OK()
	e.awaitBackup(shop)
	awaitSchedule(e.Tenant, e.name+"."+shop.Namespace, "has applied retention", func(s *v1alpha1.ScheduleStatus) bool { return s.Forget.LastSuccess != nil })
	metrics(shop).OK(`belay_repository_locked{namespace="` + e.Namespace + `",repository="` + e.name + "." + shop.Namespace + `"} 1`)
	safe := time.Now().Format(time.RFC3339Nano)
	e.store.Wreck(miniokit.Locked, "all/")
	shop.Belay("backups", "-r", e.name, "--as-of", safe).OK("good")
	e.restore(shop, "--as-of", safe)
}

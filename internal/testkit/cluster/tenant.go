package cluster

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/testkit"
)

// Canary is the password of every application. It must show nowhere.
const Canary = "canary-7f3a9c1e"

// The Pod Security levels.
const (
	Restricted = "restricted"
	Baseline   = "baseline"
)

// Tenant is a namespace, and a user at a machine that works in it.
type Tenant struct {
	*testkit.Machine
	Namespace string

	mu      sync.Mutex
	workers []corev1.Pod
}

func namespaceOf(name, level string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": level}}}
}

// Visitor is a user in the namespace default, which is not enabled.
func Visitor(t testing.TB) *Tenant {
	kubeconfig := strings.Join(clientcmd.NewDefaultClientConfigLoadingRules().GetLoadingPrecedence(), string(os.PathListSeparator))
	return &Tenant{Namespace: metav1.NamespaceDefault, Machine: testkit.NewMachine(t).With("KUBECONFIG=" + kubeconfig)}
}

// In is the same user in another namespace.
func (u *Tenant) In(namespace string) *Tenant {
	return &Tenant{Machine: u.Machine, Namespace: namespace}
}

// NewTenant makes an enabled namespace with the Secret app. When the test ends, no worker
// may be left in it, and no secret may have shown in a worker's pod, a status, an Event or a log.
func NewTenant(t testing.TB, level string) *Tenant {
	t.Helper()
	return NewTenantWith(t, level, testkit.Bin(t))
}

// NewTenantWith is NewTenant for a user who has the programs in another folder, such as those of a release.
func NewTenantWith(t testing.TB, level, bin string) *Tenant {
	t.Helper()
	u := Visitor(t).In("e2e-" + rand.String(6))
	u.Bin = bin
	testkit.Must(t, API.Create(t.Context(), namespaceOf(u.Namespace, level)))
	pods, err := API.Watch(context.Background(), &corev1.PodList{}, client.InNamespace(u.Namespace), client.HasLabels{v1alpha1.LabelWorker}, FromCache())
	testkit.Must(t, err)
	go func() {
		for change := range pods.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok {
				u.mu.Lock()
				u.workers = append(u.workers, *pod)
				u.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		defer func() { _ = API.Delete(context.Background(), namespaceOf(u.Namespace, level)) }()
		defer pods.Stop()
		if t.Failed() {
			t.Log(u.Kubectl("get", "actionsets,repositories,modules,pods", "-o", "wide").Out, u.Kubectl("events", "--types=Warning").Out, OperatorLog(u.Machine, "--tail=3"))
			return
		}
		u.checkAftermath()
	})
	u.Belay("enable", u.Namespace).OK()
	u.Apply("{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {password: " + Canary + "}}")
	return u
}

// OperatorLog is that of all replicas.
func OperatorLog(m *testkit.Machine, tail string) string {
	return m.Start("kubectl", "logs", "-n", installation.Namespace, "-l", "app.kubernetes.io/name=belay", tail).End().Out
}

func (u *Tenant) checkAftermath() {
	testkit.Eventually(u.T, "no worker's pod or Secret is left", func() bool {
		return u.Kubectl("get", "pods,secrets", "-l", v1alpha1.LabelWorker, "-o", "name").OK().Out == ""
	})
	pods, _ := json.Marshal(u.Workers())
	shown := map[string]string{
		"a worker's pod": string(pods), "the operator's log": OperatorLog(u.Machine, "--tail=-1"),
		"a status or an Event": u.Kubectl("get", "actionsets,repositories,modules,events", "-o", "json").OK().Out,
	}
	for name := range strings.FieldsSeq(u.Kubectl("get", "actionsets", "-o", "name").OK().Out) {
		// The operator may have trimmed it from a history since.
		if log := u.Belay("logs", filepath.Base(name)); log.Status == 0 || u.Get(filepath.Base(name), &v1alpha1.ActionSet{}) {
			shown["the log of "+name] = log.OK().Out
		}
	}
	for place, text := range shown {
		for _, secret := range []string{Canary, base64.StdEncoding.EncodeToString([]byte(Canary)), testkit.Password, SecretKey} {
			if strings.Contains(text, secret) {
				u.T.Errorf("%s shows %s", place, secret)
			}
		}
	}
}

// Workers returns every state that a worker's pod has been seen in.
func (u *Tenant) Workers() []corev1.Pod {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.workers)
}

// StartBelay starts belay in the namespace.
func (u *Tenant) StartBelay(args ...string) *testkit.Command {
	u.T.Helper()
	return u.Start(filepath.Join(u.Bin, "belay"), append([]string{"-n", u.Namespace}, args...)...)
}

// Belay runs belay in the namespace.
func (u *Tenant) Belay(args ...string) testkit.Result {
	u.T.Helper()
	return u.StartBelay(args...).End()
}

// JSON runs belay in the namespace with -o json.
func (u *Tenant) JSON(args ...string) testkit.Result {
	u.T.Helper()
	return u.Belay(testkit.WithJSON(args)...)
}

// Kubectl runs kubectl in the namespace.
func (u *Tenant) Kubectl(args ...string) testkit.Result {
	u.T.Helper()
	return u.Start("kubectl", append([]string{"-n", u.Namespace}, args...)...).End()
}

// Apply applies YAML, in which $SHELL_IMAGE and $DATABASES_IMAGE stand for those.
func (u *Tenant) Apply(text string) {
	u.T.Helper()
	u.Kubectl("apply", "-f", u.File(text)).OK()
}

// File writes such YAML, in which $NAMESPACE is the tenant's, and returns the file's name.
func (u *Tenant) File(text string) string {
	name := rand.String(8) + ".yaml"
	u.Write(name, strings.NewReplacer("$SHELL_IMAGE", ShellImage, "$DATABASES_IMAGE", DatabasesImage, "$NAMESPACE", u.Namespace).Replace("---\n"+text))
	return name
}

// AddRepository stores the Repository main.
func (u *Tenant) AddRepository(url string) {
	u.T.Helper()
	u.Belay("repository", "create", "main", "--url", url).OK()
}

// Sh runs a script in a pod, and returns what it prints.
func (u *Tenant) Sh(pod, script string) string {
	u.T.Helper()
	return u.Kubectl("exec", pod, "-c", "app", "--", "sh", "-ec", script).OK().Out
}

// AwaitReady waits until a pod exists and is ready.
func (u *Tenant) AwaitReady(name string) {
	u.T.Helper()
	testkit.Eventually(u.T, name+" is ready", func() bool {
		var pod corev1.Pod
		return u.Get(name, &pod) && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	})
}

// Get reads an object, and reports whether it exists.
func (u *Tenant) Get(name string, into client.Object) bool {
	return API.Get(context.Background(), client.ObjectKey{Namespace: u.Namespace, Name: name}, into) == nil
}

// AwaitSet waits until something holds of an ActionSet's status.
func (u *Tenant) AwaitSet(name, what string, holds func(v1alpha1.ActionSetStatus) bool) v1alpha1.ActionSetStatus {
	u.T.Helper()
	var set v1alpha1.ActionSet
	testkit.Eventually(u.T, name+" "+what, func() bool {
		set = v1alpha1.ActionSet{}
		return u.Get(name, &set) && holds(set.Status)
	})
	return set.Status
}

// AwaitWorker waits until the newest worker's pod is in a phase, and returns its name.
func (u *Tenant) AwaitWorker(set string, phase corev1.PodPhase) (name string) {
	u.T.Helper()
	testkit.Eventually(u.T, "a worker of "+set+" is "+string(phase), func() bool {
		workers := slices.DeleteFunc(u.Workers(), func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, "belay-"+set+"-") })
		if len(workers) > 0 && workers[len(workers)-1].Status.Phase == phase {
			name = workers[len(workers)-1].Name
		}
		return name != ""
	})
	return name
}

// AllowSwaps lets the operator patch PersistentVolumes until the test ends, as the chart's swapVolumes does. Such a test has to run alone.
func (u *Tenant) AllowSwaps() {
	u.T.Helper()
	operator := installation.Namespace + ":belay-operator"
	u.Kubectl("create", "clusterrole", u.Namespace, "--verb=get,patch", "--resource=persistentvolumes").OK()
	u.Kubectl("create", "clusterrolebinding", u.Namespace, "--clusterrole", u.Namespace, "--serviceaccount", operator).OK()
	u.T.Cleanup(func() { u.Kubectl("delete", "clusterrole,clusterrolebinding", u.Namespace) })
}

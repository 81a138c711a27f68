package actionset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/fakerds"
	"belay.dev/belay/internal/worker"
)

// tick is how far the clock moves between passes.
const tick = fakerds.Takes / 6

// topology is the live database shop, with the snapshot monday.
type topology struct {
	engine, dbEngine   string
	database, snapshot fakerds.Kind
}

var (
	single = topology{"postgres", "PostgreSQL", fakerds.Instance, fakerds.Snapshot}
	aurora = topology{"aurora-postgresql", "aurora-postgresql", fakerds.Cluster, fakerds.ClusterSnapshot}
)

type rdsWorld struct {
	*world
	topology
	aws    *fakerds.Server
	status v1alpha1.ActionSetStatus
	// figures and waits are those that the phase has shown.
	figures []float64
	waits   string
	// crashing restarts the operator after each change, before it has taken in the reply.
	crashing bool
}

func newRDSWorld(t *testing.T, of topology) *rdsWorld {
	w := &rdsWorld{world: newWorld(t), topology: of}
	w.aws = fakerds.New(t, w.clock.Now)
	w.restart()
	w.aws.Put(w.shop(), w.monday(), fakerds.Thing{Kind: fakerds.SubnetGroup, Name: "other"})
	if of == aurora {
		w.aws.Put(fakerds.Thing{Kind: fakerds.Instance, Name: "writer", Cluster: "shop", Class: "db.big"}, fakerds.Thing{Kind: fakerds.Instance, Name: "reader", Cluster: "shop", Class: "db.small"})
	}
	w.create(&corev1.Secret{}, "keys", "stringData: {aws_access_key_id: dummy-id, aws_secret_access_key: dummy-secret}")
	w.create(&v1alpha1.Profile{}, "s3", "{location: {type: s3Compliant, bucket: b, region: eu-west-1, endpoint: '"+w.aws.URL+"'}, credential: {type: secret, secret: {name: keys}}}")
	return w
}

func eachTopology(t *testing.T, test func(*rdsWorld)) {
	t.Parallel()
	for _, of := range []topology{single, aurora} {
		t.Run(of.engine, func(t *testing.T) { test(newRDSWorld(t, of)) })
	}
}

func (w *rdsWorld) shop() fakerds.Thing {
	return fakerds.Thing{
		Kind: w.database, Name: "shop", Engine: w.engine, Version: "16.3", Class: "db.big", ParameterGroup: "tuned", Data: "today's",
		SubnetGroup: "private", SecurityGroups: []string{"sg-1", "sg-2"}, Tags: map[string]string{"team": "sales"},
	}
}

func (w *rdsWorld) monday() fakerds.Thing {
	return fakerds.Thing{Kind: w.snapshot, Name: "monday", Engine: w.engine, Version: "16.1", Data: "monday's"}
}

// restart forgets all that was in memory. Requests are answered before the clock moves, which keeps them in step with the clock.
func (w *rdsWorld) restart() {
	w.sessions = &rds.Sessions{Run: func(request func()) { w.requests = append(w.requests, request) }}
}

const (
	createSnapshot  = "func: CreateRDSSnapshot, args: {dbEngine: ENGINE, instanceID: Shop}"
	deleteSnapshot  = "func: DeleteRDSSnapshot, args: {dbEngine: ENGINE, snapshotID: monday}"
	exportSnapshot  = "func: ExportRDSSnapshotToLocation, args: {dbEngine: ENGINE, instanceID: shop, snapshotID: monday, namespace: shop, password: \"hunter2\\n\"}"
	restoreSnapshot = "func: RestoreRDSSnapshot, args: {dbEngine: ENGINE, instanceID: shop, snapshotID: monday}"
	loadDump        = "func: RestoreRDSSnapshot, args: {dbEngine: ENGINE, instanceID: shop, backupID: b.tar.gz, backupArtifactPrefix: dumps, username: app}"
)

// with adds arguments to a phase.
func with(phase, args string) string { return strings.TrimSuffix(phase, "}") + ", " + args + "}" }

func (w *rdsWorld) start(phase string, spec ...string) {
	w.Helper()
	action := phases("{name: rds, " + phase + "}")
	w.create(&v1alpha1.Blueprint{}, "bp", "actions: {backup: {"+strings.ReplaceAll(action, "ENGINE", w.dbEngine)+"}}")
	w.create(&v1alpha1.ActionSet{}, "run", fmt.Sprintf("spec: {actions: [{name: backup, blueprint: bp, profile: {name: s3}}], local: {env: {AWS_ENDPOINT_URL: '%s'}}, %s}", w.aws.URL, strings.Join(spec, ", ")))
	w.status = w.settle("run")
}

// retry does what `belay retry` does. The failed ActionSet lives on under another name, since the world follows only "run".
func (w *rdsWorld) retry() {
	w.Helper()
	var failed v1alpha1.ActionSet
	testkit.Must(w, api.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: "run"}, &failed))
	another := func(name string) *v1alpha1.ActionSet {
		set := &v1alpha1.ActionSet{Spec: failed.Spec}
		set.Namespace, set.Name, set.Annotations = w.namespace, name, map[string]string{v1alpha1.AnnotationRetryOf: failed.Series()}
		testkit.Must(w, api.Create(w.Context(), set))
		return set
	}
	kept := another("failed")
	kept.Status = failed.Status
	testkit.Must(w, api.Status().Update(w.Context(), kept))
	failed.Finalizers = nil
	testkit.Must(w, errors.Join(api.Update(w.Context(), &failed), api.Delete(w.Context(), &failed)))
	another("run")
	w.status = w.settle("run")
}

func (w *rdsWorld) phase() v1alpha1.PhaseStatus { return w.status.Actions[0].Phases[0] }

func (w *rdsWorld) until(holds func() bool) {
	w.Helper()
	for ticks := 0; !holds(); ticks++ {
		if ticks == 200 || w.status.State.Finished() {
			w.Fatalf("it is %s (%+v) after %q, having waited:\n%s", w.status.State, w.status.Error, w.changes(), w.waits)
		}
		changes := w.changes()
		if w.status = w.after(tick); w.crashing && w.changes() != changes {
			w.restart()
		}
		if len(w.status.Actions) == 0 {
			continue
		}
		w.figures = slices.Compact(append(w.figures, progress.ParsePercent(w.phase().Progress.PercentCompleted)))
		if waiting := w.phase().Waiting; waiting != nil {
			w.waits += waiting.Message + "\n"
		}
	}
}

func (w *rdsWorld) working() bool {
	return len(w.workers.Started) > 0 && w.newest().State == worker.Running
}

// end lets each worker succeed.
func (w *rdsWorld) end() {
	w.Helper()
	w.until(func() bool {
		if w.working() {
			w.status = w.succeed()
		}
		return w.status.State.Finished()
	})
}

func (w *rdsWorld) succeeds() map[string]string {
	w.Helper()
	if w.end(); w.status.Error != nil {
		w.Fatalf("%+v after %q", w.status.Error, w.changes())
	}
	return w.phase().Output
}

func (w *rdsWorld) fails(reason string, texts ...string) {
	w.Helper()
	if w.end(); w.status.Error == nil {
		w.Fatalf("it has succeeded, after %q", w.changes())
	}
	testkit.Equal(w, w.status.Error.Reason+": "+w.status.Error.Message, reason+": "+w.status.Error.Message)
	testkit.Names(w, w.status.Error.Message, texts...)
}

var phaseID = regexp.MustCompile(`[0-9a-f]{12}`)

func withoutID(text string) string { return phaseID.ReplaceAllString(text, "ID") }

func (w *rdsWorld) changes() string { return withoutID(strings.Join(w.aws.Changes(), ", ")) }

func (w *rdsWorld) changed() bool { return w.changes() != "" }

// either picks what is expected of an instance or of a cluster.
func (w *rdsWorld) either(ofInstance, ofCluster string) string {
	if w.topology == aurora {
		return ofCluster
	}
	return ofInstance
}

// wantOnlyShop requires that all else is gone, once AWS has done what it has been asked.
func (w *rdsWorld) wantOnlyShop() {
	w.Helper()
	w.clock.Step(time.Hour)
	var names []string
	for _, thing := range slices.Concat(w.aws.All(fakerds.Cluster), w.aws.All(fakerds.Instance)) {
		names = append(names, thing.Name)
	}
	testkit.Equal(w, strings.Join(names, " "), w.either("shop", "shop writer reader"))
}

func (w *rdsWorld) wantFiguresOnTheWay(count int) {
	w.Helper()
	if between := slices.DeleteFunc(slices.Clone(w.figures), func(percent float64) bool { return percent <= 10 || percent == 100 }); len(between) < count {
		w.Fatalf("it showed %v; want %d figures between start and end", w.figures, count)
	}
}

// writes has a fault befall every request that would change something.
func writes(fault fakerds.Fault) func(string) fakerds.Fault {
	return func(action string) fakerds.Fault {
		if strings.HasPrefix(action, "Describe") {
			return fakerds.Fault{}
		}
		return fault
	}
}

func only(prefix string, fault fakerds.Fault) func(string) fakerds.Fault {
	return func(action string) fakerds.Fault {
		if strings.HasPrefix(action, prefix) {
			return fault
		}
		return fakerds.Fault{}
	}
}

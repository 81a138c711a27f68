// Package operator wires the controllers to an API server and a kind of worker.
package operator

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/controller/actionset"
	"belay.dev/belay/internal/controller/blueprint"
	"belay.dev/belay/internal/controller/digest"
	"belay.dev/belay/internal/controller/maintenance"
	"belay.dev/belay/internal/controller/module"
	"belay.dev/belay/internal/controller/policy"
	"belay.dev/belay/internal/controller/repository"
	"belay.dev/belay/internal/controller/restore"
	"belay.dev/belay/internal/controller/schedule"
	"belay.dev/belay/internal/controller/server"
	"belay.dev/belay/internal/controller/stack"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/kube/malformed"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/runqueue"
	"belay.dev/belay/internal/report/metrics"
	"belay.dev/belay/internal/worker"
	"belay.dev/belay/internal/worker/pod"
)

// Options says where the operator runs.
type Options struct {
	// Workers and Host are for standalone mode, and Cluster is for a cluster.
	Workers worker.Runner
	Host    string
	Cluster *Cluster

	Ambient bool
	// OnDemand means that the operator runs only for a moment, and so starts no scheduled run.
	OnDemand         bool
	MaxScheduledRuns int
	ModuleWorkers    int
	Maintenance      repostate.Settings
	// MetricsAddress, if set, is where to serve /metrics.
	MetricsAddress string
	// InstallationID, if set, replaces the stored one.
	InstallationID string
}

// Operator is the controllers of one installation.
type Operator struct {
	manager manager.Manager
	events  record.EventBroadcaster

	serversBusy func([]v1alpha1.Server) bool
}

// New prepares the controllers.
func New(ctx context.Context, api *rest.Config, options Options) (*Operator, error) {
	namespace := installation.Namespace
	settings := manager.Options{
		Scheme:     scheme.Scheme(),
		Metrics:    metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
	if options.Cluster != nil {
		namespace = options.Cluster.Account.Namespace
		options.Cluster.configure(&settings)
	} else {
		settings.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return scheme.Mapper(), nil }
	}
	var err error
	live := &malformed.Skipper{}
	if settings.Cache, err = cacheOptions(namespace, live); err != nil {
		return nil, err
	}
	mgr, err := manager.New(api, settings)
	if err != nil {
		return nil, err
	}
	live.Client, err = client.New(api, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfigAndClient(api, mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	// The default limits would drop the last Events of a run with many phases.
	events := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 2000, MaxEvents: 2000}))
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events("")})
	env := loop.Env{
		Client: live, Cache: mgr.GetCache(), Events: events.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: "belay"}),
		Clock: clock.RealClock{}, Host: options.Host, Ambient: options.Ambient, Namespace: namespace,
	}
	live.Skipped = func(object *unstructured.Unstructured, why error) {
		env.Events.Event(object, corev1.EventTypeWarning, string(malformed.Reason), why.Error())
	}
	if options.MetricsAddress != "" {
		measures := metrics.New(mgr.GetCache(), env.Clock)
		env.Fired = measures.Fired
		// As a runnable, the collector waits for the Lease, so that only the leader reports.
		if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return measures.Run(ctx, ctrlmetrics.Registry) })); err != nil {
			return nil, err
		}
	}
	var own *account.Account
	workers := options.Workers
	var pods *pod.Runner
	if options.Cluster != nil {
		if pods, err = options.Cluster.setUp(ctx, mgr, &env); err != nil {
			return nil, err
		}
		own, workers = &options.Cluster.Account, pods
	}
	if env.Installation, err = installation.Ensure(ctx, live, namespace, options.InstallationID); err != nil {
		return nil, err
	}
	cluster, err := resources.New(api, own)
	if err != nil {
		return nil, err
	}
	withWorkers := worker.Env{Env: env, Workers: workers}
	limit := runqueue.New(options.MaxScheduledRuns)
	serversBusy, err := server.Register(mgr, env)
	err = errors.Join(err,
		loop.AddIndexes(ctx, mgr.GetFieldIndexer(), append(loop.Indexes, runqueue.Index)...),
		actionset.Register(ctx, mgr, withWorkers), repository.Register(ctx, mgr, withWorkers), blueprint.Register(mgr, env),
		restore.Register(mgr, env),
		schedule.Register(ctx, mgr, withWorkers, limit, options.OnDemand),
		maintenance.Register(ctx, mgr, env, limit, options.Maintenance, options.OnDemand),
		module.Register(ctx, mgr, env, cluster, options.ModuleWorkers), stack.Register(ctx, mgr, env), digest.Register(ctx, mgr, env),
	)
	if options.Cluster != nil {
		err = errors.Join(err, policy.Register(mgr, env, pods, options.Cluster.enable(live)))
	}
	return &Operator{manager: mgr, events: events, serversBusy: serversBusy}, err
}

// Run runs the controllers until ctx ends.
func (o *Operator) Run(ctx context.Context) error {
	defer o.events.Shutdown()
	return o.manager.Start(ctx)
}

// Busy reports whether any work is under way. It reports true if it cannot tell.
func (o *Operator) Busy(ctx context.Context) bool {
	var sets v1alpha1.ActionSetList
	var repositories v1alpha1.RepositoryList
	var modules v1alpha1.ModuleList
	var servers v1alpha1.ServerList
	var restores v1alpha1.RestoreList
	cached := o.manager.GetCache()
	if errors.Join(cached.List(ctx, &sets, client.UnsafeDisableDeepCopy), cached.List(ctx, &repositories, client.UnsafeDisableDeepCopy),
		cached.List(ctx, &modules, client.UnsafeDisableDeepCopy), cached.List(ctx, &servers, client.UnsafeDisableDeepCopy),
		cached.List(ctx, &restores, client.UnsafeDisableDeepCopy)) != nil {
		return true
	}
	return slices.ContainsFunc(sets.Items, func(set v1alpha1.ActionSet) bool {
		return !set.Status.State.Finished() || !set.DeletionTimestamp.IsZero() && loop.HasFinalizer(&set) && !set.HoldsTarget()
	}) || slices.ContainsFunc(repositories.Items, func(repository v1alpha1.Repository) bool {
		return repository.Status.Access.Deadline != nil || repository.Status.Access.Creating
	}) || slices.ContainsFunc(restores.Items, func(restore v1alpha1.Restore) bool {
		return !restore.Status.State.Finished() || restore.NeedsAttempt()
	}) || slices.ContainsFunc(modules.Items, module.Busy) || o.serversBusy(servers.Items)
}

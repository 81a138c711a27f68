package operator

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/controller/policy"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/worker/pod"
)

// Cluster says how the operator runs in a cluster.
type Cluster struct {
	// Account is the operator's own ServiceAccount. Its namespace holds what belongs to the installation.
	Account account.Account
	// Image holds belay-agent and restic.
	Image, PullPolicy string
	// WorkerOverride is a podOverride for every worker.
	WorkerOverride json.RawMessage
	// WorkerLabels and WorkerAnnotations are for the pod of every worker.
	WorkerLabels, WorkerAnnotations map[string]string
	ProbeAddress                    string
}

// configure sets the manager's options. It always elects a leader, since even one replica overlaps with the next in a rollout.
func (c *Cluster) configure(settings *manager.Options) {
	settings.LeaderElection = true
	settings.LeaderElectionID = "belay-leader"
	settings.LeaderElectionNamespace = c.Account.Namespace
	settings.LeaderElectionReleaseOnCancel = true
	settings.HealthProbeBindAddress = c.ProbeAddress
}

func (c *Cluster) setUp(ctx context.Context, mgr manager.Manager, env *loop.Env) (*pod.Runner, error) {
	env.Sessions = account.Impersonate(mgr.GetConfig(), mgr.GetRESTMapper(), c.Account)
	workers := &pod.Runner{
		Sessions: env.Sessions, Image: c.Image, PullPolicy: corev1.PullPolicy(c.PullPolicy), Lifetime: ctx,
		Defaults: c.WorkerOverride, Labels: c.WorkerLabels, Annotations: c.WorkerAnnotations,
	}
	synced := func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the caches are not filled yet")
		}
		return nil
	}
	return workers, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", synced))
}

// enable does what `belay enable` does, with the rights that `belay protect` has given the operator.
func (c *Cluster) enable(api client.Client) policy.Enabler {
	return func(ctx context.Context, who account.Account) error {
		if err := install.Enable(ctx, api, who, "", c.Account.Namespace); err != nil {
			return err
		}
		return install.AllowClusterReads(ctx, api, who)
	}
}

package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/kube/isolation"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
)

const (
	// defaultStartBudget is far below that of a restore, since an application that needs the network never becomes ready here.
	defaultStartBudget = time.Hour
	// removalTimeout is how long the scratch namespace may take to go.
	removalTimeout = 10 * time.Minute
)

// NewProbeCommand returns the hidden command that the probes of `belay drill --start` run.
func NewProbeCommand() *cobra.Command {
	return &cobra.Command{
		Use: isolation.ProbeCommand + " [OPEN BLOCKED]", Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 0 && len(args) != 2 {
				return cmdline.Usagef("only Belay starts this command; use `belay drill --start`")
			}
			return isolation.Probe(cmd.Context(), args)
		},
	}
}

// startApplication restores a namespace into a scratch one that is cut off from the network, waits until it is ready, and removes it.
// It returns how long the application took to become ready.
func startApplication(ctx context.Context, e *env.Env, o *drillOptions, found selection) (took time.Duration, _ error) {
	scratch := &isolation.Scratch{API: e.API, Name: isolation.NewName()}
	r := &plannedRestore{e: e.InNamespace(scratch.Name), origin: e, found: found}
	if err := r.planStart(ctx, o); err != nil {
		return 0, err
	}
	if err := findImage(ctx, e, scratch); err != nil {
		return 0, err
	}
	timeout, _ := budget.Parse(string(r.object.Spec.Timeout)) // the flag has checked it
	scratch.Until = time.Now().Add(timeout + time.Hour)
	removed, err := isolation.RemoveLeftovers(ctx, e.API, time.Now())
	if len(removed) > 0 {
		e.Infof("Removed %s, which an earlier drill had left.", strings.Join(removed, ", "))
	}
	if err == nil {
		err = scratch.Create(ctx, r.securityLabels())
	}
	if apierrors.IsForbidden(err) {
		return 0, needsAdministrator(err)
	}
	if err == nil {
		took, err = r.runIsolated(ctx, o, scratch)
	}
	// An interrupt must not leave the application running.
	removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalTimeout)
	defer cancel()
	e.Infof("Removing the namespace %s.", scratch.Name)
	if removeErr := scratch.Remove(removing); removeErr != nil {
		return 0, errors.Join(err, fmt.Errorf("%w; remove it with `kubectl delete namespace %s`", removeErr, scratch.Name))
	}
	return took, err
}

func (r *plannedRestore) planStart(ctx context.Context, o *drillOptions) error {
	if !r.e.InCluster() || r.found.from.Members == nil {
		return cmdline.Usagef("--start is for the backup of a namespace, in a cluster; give --source namespace/NAME")
	}
	start := o.restoreOptions
	start.call.Options = map[string]string{objects.OptionIsolate: "true"}
	start.call.Pod.ServiceAccount = ""
	if _, err := r.buildObject(ctx, &start); err != nil {
		return err
	}
	spec := &r.object.Spec
	spec.Timeout = cmp.Or(spec.Timeout, v1alpha1.Duration(budget.Format(defaultStartBudget)))
	facts, err := r.gather(ctx, nil)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(facts.Members, func(b backup.Backup) bool { return b.Blueprint == blueprint.Objects }) {
		return errs.New(errs.NoMatch, "the backup %s has no objects to start; make one without the option objects=false", facts.From.ID)
	}
	if r.plan, err = plans.Make(facts); err != nil {
		return err
	}
	for _, call := range r.plan.Actions {
		if call.InlineBlueprint != nil || blueprint.Builtin(call.Blueprint) == nil {
			return errs.New(errs.NotIsolated, "%s is restored by the Blueprint %s, whose commands would have the network, and might write to "+
				"live data; leave it out with --exclude %[1]s, or drill without --start", call.Source(), call.Blueprint)
		}
	}
	return nil
}

func needsAdministrator(err error) error {
	return fmt.Errorf("--start creates a namespace, which takes an administrator of the cluster; ask one, or drill without it (%w)", err)
}

// findImage has the probes run the operator's image.
func findImage(ctx context.Context, e *env.Env, scratch *isolation.Scratch) error {
	var operator appsv1.Deployment
	if err := e.API.Get(ctx, client.ObjectKey{Namespace: install.OperatorNamespace(ctx, e.API), Name: install.Release}, &operator); err != nil {
		return needsAdministrator(err)
	}
	container := operator.Spec.Template.Spec.Containers[0]
	scratch.Image, scratch.PullPolicy = container.Image, container.ImagePullPolicy
	return nil
}

// securityLabels returns the original's Pod Security labels. Any other label might have a policy or a controller take the copy for it.
func (r *plannedRestore) securityLabels() map[string]string {
	labels := r.savedLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return !strings.HasPrefix(key, "pod-security.kubernetes.io/") })
	return labels
}

func (r *plannedRestore) runIsolated(ctx context.Context, o *drillOptions, scratch *isolation.Scratch) (time.Duration, error) {
	if err := scratch.Prove(ctx); err != nil {
		return 0, err
	}
	r.e.Infof("Probes show that the namespace %s is cut off from the network.", scratch.Name)
	// Only the drill's own result belongs on standard output.
	r.e.Out = r.e.ErrOut
	r.scratch = true
	began := time.Now()
	if err := r.start(ctx, &submit.StartFlags{Name: "drill"}, nil); err != nil {
		return 0, fmt.Errorf("the application did not start from this backup: %w", err)
	}
	took := time.Since(began).Round(100 * time.Millisecond)
	report := r.origin.Printf
	if o.start.Format.Structured() {
		report = r.origin.Infof
	}
	report("The application was restored and ready in %s.", budget.Format(took))
	return took, nil
}

package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// serverIn returns nil if the arguments name something else.
func (a *app) serverIn(ctx context.Context, args []string) (*v1alpha1.Server, error) {
	named, err := parseOne(args)
	if err != nil || named.kind.Kind != v1alpha1.KindServer {
		return nil, err
	}
	server := &v1alpha1.Server{}
	return server, a.get(ctx, named.name, server)
}

// followServer shows its work until there is a verdict on the present spec, and on any retry.
func (a *app) followServer(ctx context.Context, server *v1alpha1.Server, format formatFlag) error {
	named := targetOf(server)
	status := &server.Status
	view := &bars{out: a.screen}
	silence := a.warnOfSilence()
	defer silence.Stop()
	var last string
	err := a.watch(ctx, server, func() bool {
		ready := readyOf(&status.CommonStatus)
		if status.Operation != nil || !a.inCluster() {
			silence.Stop()
		}
		line := fmt.Sprintf("%s: %6s%%  %s", named, status.Progress.PercentCompleted, ready.Message)
		switch working := ready.Status == metav1.ConditionUnknown; {
		case a.drawsBars() && (working || view.progress != nil):
			view.begin(named.String())
			view.show(status.Progress.PercentCompleted, ready.Message)
		case working && line != last:
			a.notef("%s", line)
			last = line
		}
		return status.ObservedGeneration == server.Generation && ready.Status != metav1.ConditionUnknown &&
			(status.State == v1alpha1.ServerGone || status.Operation.Retry == server.Annotations[v1alpha1.AnnotationRetry])
	})
	view.close()
	switch {
	case errors.Is(err, errGone) && !server.DeletionTimestamp.IsZero():
		a.sayf("%s deleted", named)
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w, but %s goes on; follow it with `%s`", stoppedWaiting(ctx), named, a.suggestion("wait "+named.String()))
	case err == nil && format.structured():
		server.SetGroupVersionKind(named.kind.GroupVersionKind)
		err = printAs(a, format, server)
	}
	if ready := readyOf(&status.CommonStatus); err == nil && ready.Status == metav1.ConditionFalse {
		return errs.New(errs.Reason(ready.Reason), "%s: %s", named, ready.Message)
	} else if err == nil && !format.structured() {
		a.sayf("%s is ready: %s", named, ready.Message)
	}
	return err
}

func (a *app) retryServer(cmd *cobra.Command, server *v1alpha1.Server, flags *startFlags) error {
	if err := refuseBudgets(cmd, v1alpha1.KindServer); err != nil {
		return err
	}
	if server.Status.State == v1alpha1.ServerGone {
		return fmt.Errorf("the server of %s was deleted in the cloud, and only its spec can ask for another; set recreate there", server.Name)
	}
	if err := a.annotate(cmd.Context(), server, v1alpha1.AnnotationRetry, retryToken()); err != nil {
		return err
	}
	if flags.detach {
		a.sayf("server/%s", server.Name)
		return nil
	}
	return a.followServer(cmd.Context(), server, flags.format)
}

func (a *app) interruptServer(ctx context.Context, server *v1alpha1.Server, wait bool) error {
	if op := server.Status.Operation; op != nil && op.State.Finished() && server.Status.ObservedGeneration == server.Generation {
		a.sayf("server/%s has no work under way", server.Name)
		return nil
	}
	return a.interruptObject(ctx, server, wait)
}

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

// serverFromArgs returns the Server that the arguments name, or nil if they name another kind.
func (a *app) serverFromArgs(ctx context.Context, args []string) (*v1alpha1.Server, error) {
	named, err := parseName(args)
	if err != nil || named.kind.Kind != v1alpha1.KindServer {
		return nil, err
	}
	server := &v1alpha1.Server{}
	return server, a.get(ctx, named.name, server)
}

// followServer shows a Server's progress until its present spec, and any retry, has succeeded or failed.
func (a *app) followServer(ctx context.Context, server *v1alpha1.Server, format formatFlag) error {
	named := nameOf(server)
	status := &server.Status
	view := &barDisplay{out: a.rawErrOut}
	silence := a.warnIfNoOperator()
	defer silence.Stop()
	var last string
	err := a.watch(ctx, server, func() bool {
		ready := readyCondition(&status.CommonStatus)
		if status.Operation != nil || !a.inCluster() {
			silence.Stop()
		}
		line := fmt.Sprintf("%s: %6s%%  %s", named, status.Progress.PercentCompleted, ready.Message)
		switch working := ready.Status == metav1.ConditionUnknown; {
		case a.canDrawBars() && (working || view.progress != nil):
			view.begin(named.String())
			view.show(status.Progress.PercentCompleted, ready.Message)
		case working && line != last:
			a.infof("%s", line)
			last = line
		}
		return status.ObservedGeneration == server.Generation && ready.Status != metav1.ConditionUnknown &&
			(status.State == v1alpha1.ServerGone || status.Operation.Retry == server.Annotations[v1alpha1.AnnotationRetry])
	})
	view.close()
	switch {
	case errors.Is(err, errGone) && !server.DeletionTimestamp.IsZero():
		a.printf("%s deleted", named)
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w, but %s goes on; follow it with `%s`", stoppedWaiting(ctx), named, a.suggestion("wait "+named.String()))
	case err == nil && format.structured():
		server.SetGroupVersionKind(named.kind.GroupVersionKind)
		err = printAs(a, format, server)
	}
	if ready := readyCondition(&status.CommonStatus); err == nil && ready.Status == metav1.ConditionFalse {
		return errs.New(errs.Reason(ready.Reason), "%s: %s", named, ready.Message)
	} else if err == nil && !format.structured() {
		a.printf("%s is ready: %s", named, ready.Message)
	}
	return err
}

// retryServer asks for a retry of a Server's work, and follows it unless --detach is given.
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
		a.printf("server/%s", server.Name)
		return nil
	}
	return a.followServer(cmd.Context(), server, flags.format)
}

// interruptServer interrupts a Server's work, if there is any.
func (a *app) interruptServer(ctx context.Context, server *v1alpha1.Server, wait bool) error {
	if op := server.Status.Operation; op != nil && op.State.Finished() && server.Status.ObservedGeneration == server.Generation {
		a.printf("server/%s has no work under way", server.Name)
		return nil
	}
	return a.interruptObject(ctx, server, wait)
}

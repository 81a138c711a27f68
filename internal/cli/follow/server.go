package follow

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
)

// Server shows a Server's progress until its present spec, and any retry, has succeeded or failed.
func Server(ctx context.Context, e *env.Env, server *v1alpha1.Server, format cmdline.Format) error {
	named := cmdline.NameOf(server)
	status := &server.Status
	view := &barDisplay{out: e.RawErrOut}
	var last string
	reacted := func() bool { return status.Operation != nil }
	err := await.Operator(ctx, e, server, reacted, func() bool {
		ready := await.ReadyCondition(&status.CommonStatus)
		line := fmt.Sprintf("%s: %6s%%  %s", named, status.Progress.PercentCompleted, ready.Message)
		switch working := ready.Status == metav1.ConditionUnknown; {
		case canDrawBars(e) && (working || view.progress != nil):
			view.begin(named.String())
			view.show(status.Progress.PercentCompleted, ready.Message)
		case working && line != last:
			e.Infof("%s", line)
			last = line
		}
		return status.ObservedGeneration == server.Generation && ready.Status != metav1.ConditionUnknown &&
			(status.State == v1alpha1.ServerGone || status.Operation.Retry == server.Annotations[v1alpha1.AnnotationRetry])
	})
	view.close()
	switch {
	case errors.Is(err, env.ErrGone) && !server.DeletionTimestamp.IsZero():
		e.Printf("%s deleted", named)
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w, but %s goes on; follow it with `%s`", await.StoppedWaiting(ctx), named, e.Suggestion("wait "+named.String()))
	case err == nil && format.Structured():
		server.SetGroupVersionKind(named.Kind.GroupVersionKind)
		err = env.PrintAs(e, format, server)
	}
	if ready := await.ReadyCondition(&status.CommonStatus); err == nil && ready.Status == metav1.ConditionFalse {
		return errs.New(errs.Reason(ready.Reason), "%s: %s", named, ready.Message)
	} else if err == nil && !format.Structured() {
		e.Printf("%s is ready: %s", named, ready.Message)
	}
	return err
}

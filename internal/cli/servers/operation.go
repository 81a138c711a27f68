package servers

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/cli/submit"
)

// FromArgs returns the Server that the arguments name, or nil if they name another kind.
func FromArgs(ctx context.Context, e *env.Env, args []string) (*v1alpha1.Server, error) {
	named, err := cmdline.ParseName(args)
	if err != nil || named.Kind.Kind != v1alpha1.KindServer {
		return nil, err
	}
	server := &v1alpha1.Server{}
	return server, e.Get(ctx, named.Name, server)
}

// Retry asks for a retry of a Server's work, and follows it unless --detach is given.
func Retry(e *env.Env, cmd *cobra.Command, server *v1alpha1.Server, flags *submit.StartFlags) error {
	if err := cmdline.RefuseBudgets(cmd, v1alpha1.KindServer); err != nil {
		return err
	}
	if server.Status.State == v1alpha1.ServerGone {
		return fmt.Errorf("the server of %s was deleted in the cloud, and only its spec can ask for another; set recreate there", server.Name)
	}
	if err := e.Annotate(cmd.Context(), server, v1alpha1.AnnotationRetry, await.RetryToken()); err != nil {
		return err
	}
	if flags.Detach {
		e.Printf("server/%s", server.Name)
		return nil
	}
	return follow.Server(cmd.Context(), e, server, flags.Format)
}

// Interrupt interrupts a Server's work, if there is any.
func Interrupt(ctx context.Context, e *env.Env, server *v1alpha1.Server, wait bool) error {
	if op := server.Status.Operation; op != nil && op.State.Finished() && server.Status.ObservedGeneration == server.Generation {
		e.Printf("server/%s has no work under way", server.Name)
		return nil
	}
	return await.Interrupt(ctx, e, server, wait)
}

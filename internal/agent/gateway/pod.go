package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"belay.dev/belay/internal/base/atomicfile"
)

// RunInPod is the gateway's process. It reads its configuration once, since the operator replaces the pods when that changes.
func RunInPod() error {
	config, err := atomicfile.ReadJSON[Config](ConfigFile)
	if err != nil || config == nil {
		return errors.Join(err, fmt.Errorf("cannot read %s; only Belay starts this command", ConfigFile))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf(":%d", Port))
	if err != nil {
		return err
	}
	return Serve(ctx, *config, listener, os.Stderr)
}

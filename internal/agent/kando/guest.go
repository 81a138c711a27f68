package kando

import (
	"bytes"
	"encoding/json"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/podexec"
)

// guestCommand is how a kando that was lent to a container tells the worker of its transfers.
func guestCommand() *cobra.Command {
	var last bool
	cmd := &cobra.Command{
		Use: podexec.GuestCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			dir, err := workerDir(podexec.GuestCommand)
			if err != nil {
				return err
			}
			for said, ticks := []byte(nil), time.Tick(2*reportInterval); ; {
				transfers, err := dir.Transfers()
				line, _ := json.Marshal(transfers)
				if err == nil && !bytes.Equal(line, said) {
					_, err = cmd.OutOrStdout().Write(append(line, '\n'))
				}
				said = line
				if last {
					return err
				}
				select {
				case <-ticks:
				case <-ctx.Done():
					return removeLoan(string(dir))
				}
			}
		},
	}
	cmd.Flags().BoolVar(&last, podexec.LastFlag, false, "print once")
	return cmd
}

// removeLoan removes only the directory that this very program was lent in.
func removeLoan(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	own, errOwn := os.Stat(self)
	lent, errLent := os.Lstat(dir + "/kando")
	if errOwn != nil || errLent != nil || !os.SameFile(own, lent) {
		return nil //nolint:nilerr // It is not ours, or is gone.
	}
	return os.RemoveAll(dir)
}

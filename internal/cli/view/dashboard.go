package view

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/look"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/report/dashboard"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

const dashboardPort = 7420

// NewDashboardCommand returns `belay dashboard`.
func NewDashboardCommand(e *env.Env) *cobra.Command {
	var all, renew bool
	var port uint16
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a live, read-only web page on this machine",
		Long: `Serve a live, read-only web page on loopback, with your own credentials, until you stop it.
Open the URL that it prints. Whoever has the token in that URL, and can reach the port, sees what
you may see. The token stays the same, so that an open page goes on after a restart.

The dashboard changes no data. In a cluster, browsing a backup's files starts a worker pod for
each directory, as 'belay ls' does.`,
		Example: "  belay dashboard -A\n  belay --local dashboard --port 8000",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			scope, err := overviewScope(ctx, e, all)
			if err != nil {
				return err
			}
			listener, err := listenOnLoopback(ctx, port)
			if errors.Is(err, syscall.EADDRINUSE) && !cmd.Flags().Changed("port") {
				listener, err = listenOnLoopback(ctx, 0)
			}
			if err != nil {
				return fmt.Errorf("%w; choose another --port, or 0 for any", err)
			}
			options := dashboard.Options{
				API: e.API, Scope: scope, Where: "this machine", Token: dashboardToken(renew), Logs: env.Workers(e), Command: e.SuggestionIn,
				Backups: func(ctx context.Context, repository *v1alpha1.Repository, fresh bool) (backup.Listed, error) {
					return listWithoutWorker(ctx, e, repository, fresh)
				},
			}
			if e.InCluster() {
				options.Where = cmp.Or(e.KubeContext, e.Cluster.Host)
				options.Workers = look.Workers{Env: e}
			} else {
				options.Open = func(ctx context.Context, repository *v1alpha1.Repository) (*restic.Client, error) {
					return openRepository(ctx, e, repository)
				}
				options.RestoreDir = restoreDir()
			}
			e.Printf("http://%s/?token=%s", listener.Addr(), options.Token)
			e.Infof("Open that URL in a browser. Stop the dashboard with Ctrl-C.")
			return dashboard.Serve(ctx, listener, options)
		},
	}
	cmd.Flags().BoolVarP(&all, "all-namespaces", "A", false, "show all namespaces")
	cmd.Flags().Uint16Var(&port, "port", dashboardPort, "the `PORT` on 127.0.0.1; 0, or the default if that is taken, picks a free one")
	cmd.Flags().BoolVar(&renew, "new-token", false, "replace the token, so that earlier URLs do not open this or a later dashboard")
	return cmd
}

func listenOnLoopback(ctx context.Context, port uint16) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
}

// dashboardToken returns the stored token, or stores a new one. If the state directory cannot keep it, the token lasts only for this process.
func dashboardToken(renew bool) string {
	token := rand.Text()
	home, err := standalone.OpenHome()
	if err != nil {
		return token
	}
	path := home.Path("dashboard.json")
	if stored, _ := atomicfile.ReadJSON[string](path); !renew && stored != nil && len(*stored) >= len(token) {
		return *stored
	}
	_ = atomicfile.WriteJSON(path, token, atomicfile.Durable)
	return token
}

// restoreDir returns the directory below which a backup's page suggests to restore it.
func restoreDir() string {
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return home
	}
	return os.TempDir()
}

// openRepository returns a client with which this machine reads a Repository.
func openRepository(ctx context.Context, e *env.Env, repository *v1alpha1.Repository) (*restic.Client, error) {
	reader, err := repo.NewResticClient(ctx, e)
	if err != nil {
		return nil, err
	}
	reader.Repository, err = access.Load(ctx, e.API, repository, repo.AmbientAllowed())
	return reader, err
}

// listWithoutWorker lists a repository for the dashboard, and never starts a worker.
func listWithoutWorker(ctx context.Context, e *env.Env, repository *v1alpha1.Repository, fresh bool) (backup.Listed, error) {
	if e.InCluster() || !fresh {
		return catalogue.Read(ctx, e.API, repository)
	}
	reader, err := openRepository(ctx, e, repository)
	if err != nil {
		return backup.Listed{}, err
	}
	listed, err := backup.ListWithRecord(ctx, reader, "")
	if err != nil {
		return listed, err
	}
	err = repo.StoreListing(ctx, e, reader, &listed)
	return listed, err
}

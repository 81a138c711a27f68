// Package env is what every command works with: its streams, the global flags, and the API of a cluster or of the standalone daemon.
package env

import (
	"context"
	"io"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/worker"
	"belay.dev/belay/internal/worker/pod"
)

// Env is the environment of a command: its streams, the global flags, and the connection to a cluster or to the standalone daemon.
type Env struct {
	In          *os.File
	Out, ErrOut io.Writer
	// RawErrOut is standard error with escapes allowed. It is for progress bars, and for a password command that asks its user.
	RawErrOut io.Writer

	Local                   bool
	Kubeconfig, KubeContext string
	Namespace               string
	NamespaceFlag           *pflag.Flag

	// resolved means that the kubeconfig has been looked for. If no cluster was found, the command works standalone.
	resolved bool
	Cluster  *rest.Config
	Home     standalone.Home
	session  *standalone.Session
	API      *Connection
}

// Close ends the session with the standalone daemon, if there is one.
func (e *Env) Close() {
	if e.session != nil {
		e.session.Close()
	}
}

// InNamespace returns a copy of the environment for another namespace. Connect first, so that both share the connection.
func (e *Env) InNamespace(namespace string) *Env {
	there := *e
	there.Namespace = namespace
	return &there
}

// Caller returns the user's working directory and environment variables, for phases that run on this machine.
func Caller(ignoreImages bool) *v1alpha1.Caller {
	dir, _ := os.Getwd() // Without one, phases run in the home directory.
	variables := cmdline.Merged(programs.PlainEnv(os.Environ()), programs.PickEnv(os.Environ(), rds.Setting))
	return &v1alpha1.Caller{WorkingDir: dir, Env: variables, IgnoreImages: ignoreImages}
}

// StoredInstallationID returns the id of the installation, or "" if the user may not read it.
func StoredInstallationID(ctx context.Context, e *Env) string {
	return installation.Read(ctx, e.API, install.OperatorNamespace(ctx, e.API))
}

// Workers returns a runner that reads the logs of workers with the user's own rights.
func Workers(e *Env) worker.Runner {
	if !e.InCluster() {
		return e.Home.Workers()
	}
	return &pod.Runner{Sessions: func(account.Account) (account.Session, error) { return account.Open(e.Cluster, e.API.RESTMapper()) }}
}

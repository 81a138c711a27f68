package admin

import (
	"os"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
)

// NewKubeconfigCommand returns `belay kubeconfig`.
func NewKubeconfigCommand(e *env.Env) *cobra.Command {
	var static, credential bool
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig for the daemon",
		Long: `Print a kubeconfig with which kubectl works on the daemon. It holds no token: kubectl asks
belay for that, which also starts the daemon if it has left.`,
		Example: `  belay --local kubeconfig > belay.kubeconfig
  kubectl --kubeconfig belay.kubeconfig get actionsets --watch`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := e.ConnectDaemon(cmd.Context())
			if err != nil {
				return err
			}
			if credential {
				return env.PrintAs(e, cmdline.Format{}, authentication.ExecCredential{
					TypeMeta: metav1.TypeMeta{APIVersion: authentication.SchemeGroupVersion.String(), Kind: "ExecCredential"},
					Status:   &authentication.ExecCredentialStatus{Token: server.BearerToken},
				})
			}
			user := &api.AuthInfo{Token: server.BearerToken}
			if !static {
				if user, err = execUser(e); err != nil {
					return err
				}
			}
			const name = "belay-local"
			data, err := clientcmd.Write(api.Config{
				Clusters:       map[string]*api.Cluster{name: {Server: server.Host, CertificateAuthorityData: server.CAData}},
				AuthInfos:      map[string]*api.AuthInfo{name: user},
				Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: e.Namespace}},
				CurrentContext: name,
			})
			if err == nil {
				_, err = e.Out.Write(data)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&static, "static", false, "include the token itself; that works only while the daemon runs")
	cmd.Flags().BoolVar(&credential, "credential", false, "answer kubectl's request for the token")
	cobra.CheckErr(cmd.Flags().MarkHidden("credential"))
	return cmd
}

func execUser(e *env.Env) (*api.AuthInfo, error) {
	self, err := os.Executable()
	return &api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion: authentication.SchemeGroupVersion.String(), InteractiveMode: api.NeverExecInteractiveMode,
		Command: self, Args: []string{"--local", "kubeconfig", "--credential"},
		Env: []api.ExecEnvVar{{Name: standalone.HomeVariable, Value: string(e.Home)}},
	}}, err
}

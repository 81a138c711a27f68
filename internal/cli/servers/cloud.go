package servers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cloud/openstack"
)

func bindCloud(cmd *cobra.Command, cloud *string) {
	cmd.Flags().StringVar(cloud, "cloud", "", "the `NAME` of an entry of clouds.yaml, or of one that is stored (default: $OS_CLOUD, or the OS_ variables)")
}

// findCloud returns this machine's credentials or, if it has none, the stored ones. secret is the name of the Secret that holds or would hold them.
func findCloud(ctx context.Context, e *env.Env, cloud string) (_ openstack.Credentials, secret string, err error) {
	if err := e.Connect(ctx); err != nil {
		return nil, "", err
	}
	cloud = cmp.Or(cloud, os.Getenv("OS_CLOUD"))
	secret = strings.TrimRight(fmt.Sprintf("cloud-%.50s", cmdline.UnfitForName.ReplaceAllString(strings.ToLower(cmp.Or(cloud, "default")), "-")), "-")
	credentials, err := openstack.Local(cloud, os.Environ())
	if errs.Is(err, errs.NotFound) {
		if stored, missing := storedCloud(ctx, e, v1alpha1.Cloud{SecretName: secret}); !errs.Is(missing, errs.NotFound) {
			return stored, secret, missing
		}
	}
	return credentials, secret, err
}

func storedCloud(ctx context.Context, e *env.Env, cloud v1alpha1.Cloud) (openstack.Credentials, error) {
	var secret corev1.Secret
	if err := e.Get(ctx, cloud.SecretName, &secret); err != nil {
		return nil, err
	}
	return openstack.FromSecret(secret.Data, cloud.Name)
}

// storeCloud stores the credentials, and returns the Secret's name.
// Other Servers depend on a Secret that exists, so it is never pointed at another project, and is replaced only by credentials that work.
func storeCloud(ctx context.Context, e *env.Env, cloud string) (string, error) {
	credentials, name, err := findCloud(ctx, e, cloud)
	if err != nil {
		return "", err
	}
	for _, name := range []string{name, name + "-" + credentials.ProjectDigest()} {
		secret := &corev1.Secret{Data: credentials}
		secret.Namespace, secret.Name = e.Namespace, name
		if err := e.API.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
			return name, err
		}
		secret.Data = nil
		if err := e.API.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
			return "", err
		}
		stored, err := openstack.FromSecret(secret.Data, "")
		if err != nil || stored.ProjectDigest() != credentials.ProjectDigest() {
			continue
		}
		if stored.Digest() == credentials.Digest() {
			return name, nil
		}
		if _, err := openstack.Login(ctx, credentials, nil); err != nil {
			return "", fmt.Errorf("%w; secret/%s keeps the credentials that it had", err, name)
		}
		e.Infof("secret/%s now has this machine's credentials", name)
		secret.Data = credentials
		return name, e.API.Update(ctx, secret)
	}
	return "", fmt.Errorf("the Secret %s is for something else; give the cloud another name", name)
}

// cloudServer is a row of `belay server list`. Its JSON is API.
type cloudServer struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Status      string   `json:"status"`
	FixedIPs    []string `json:"fixedIPs,omitempty"`
	FloatingIPs []string `json:"floatingIPs,omitempty"`
	// Ours means that this installation made it, and Server is the NAMESPACE/NAME that any installation made it for.
	Ours         bool   `json:"ours"`
	Installation string `json:"installation,omitempty"`
	Server       string `json:"server,omitempty"`
}

func newListServersCommand(e *env.Env) *cobra.Command {
	var cloud string
	var format cmdline.Format
	cmd := &cobra.Command{
		Use: "list", Short: "List every server of a project, and mark those that this installation made",
		Example: "  belay --local server list --cloud lab", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := cloudServers(cmd.Context(), e, cloud)
			if err != nil {
				return err
			}
			if format.Structured() {
				return env.PrintAs(e, format, all)
			}
			rows := [][]string{{"NAME", "STATUS", "FIXED IP", "FLOATING IP", "MADE BY", "ID"}}
			for _, s := range all {
				maker := ""
				if s.Ours {
					maker = "this installation (" + s.Server + ")"
				} else if s.Installation != "" {
					maker = fmt.Sprintf("installation %.8s", s.Installation)
				}
				rows = append(rows, []string{s.Name, s.Status, strings.Join(s.FixedIPs, ","), strings.Join(s.FloatingIPs, ","), maker, s.ID})
			}
			return e.PrintTable(rows)
		},
	}
	bindCloud(cmd, &cloud)
	format.Bind(cmd)
	return cmd
}

func cloudServers(ctx context.Context, e *env.Env, cloud string) ([]cloudServer, error) {
	credentials, _, err := findCloud(ctx, e, cloud)
	if err != nil {
		return nil, err
	}
	project, err := openstack.Login(ctx, credentials, nil)
	if err != nil {
		return nil, err
	}
	list, err := project.Servers(ctx, "")
	own := installationID(ctx, e)
	all := []cloudServer{}
	for _, s := range list.Items {
		all = append(all, cloudServer{
			ID: s.ID, Name: s.Name, Status: s.Status, FixedIPs: s.FixedIPs, FloatingIPs: s.FloatingIPs,
			Ours: own != "" && s.Marks.Installation == own, Installation: s.Marks.Installation, Server: s.Marks.Name,
		})
	}
	slices.SortFunc(all, func(x, y cloudServer) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID)) })
	return all, err
}

// installationID returns the id of the installation. It falls back on a Server's status, since a tenant may not read the operator's namespace.
func installationID(ctx context.Context, e *env.Env) string {
	if id := env.StoredInstallationID(ctx, e); id != "" {
		return id
	}
	var servers v1alpha1.ServerList
	_ = e.API.List(ctx, &servers, client.InNamespace(e.Namespace)) // The warning below covers a failure.
	for _, server := range servers.Items {
		if id := server.Status.Installation; id != "" {
			return id
		}
	}
	e.Infof("Warning: this installation's id shows neither in the operator's namespace nor in a Server of this namespace, so no server is marked as its own.")
	return ""
}

func newConsoleCommand(e *env.Env) *cobra.Command {
	var format cmdline.Format
	cmd := &cobra.Command{
		Use: "console NAME", Short: "Print a new URL of a server's console",
		Long:    "Print a new URL of a server's console. It lets anyone in until it expires, usually after ten minutes.",
		Example: "  belay --local server console db-1",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: e.CompleteNames("server", cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			address, err := consoleURL(cmd.Context(), e, strings.TrimPrefix(args[0], "server/"))
			if err != nil {
				return err
			}
			return env.PrintResult(e, format, map[string]string{"url": address}, address)
		},
	}
	format.Bind(cmd)
	return cmd
}

func consoleURL(ctx context.Context, e *env.Env, name string) (string, error) {
	var server v1alpha1.Server
	if err := e.Get(ctx, name, &server); err != nil {
		return "", err
	}
	if server.Status.ID == "" {
		return "", fmt.Errorf("%s has no server in the cloud; see `%s`", name, e.Suggestion("wait server/"+name))
	}
	credentials, err := storedCloud(ctx, e, server.Spec.Cloud)
	if err != nil {
		return "", err
	}
	project, err := openstack.Login(ctx, credentials, nil)
	if err != nil {
		return "", err
	}
	return project.Console(ctx, server.Status.ID)
}

// Package servers has the command server.
package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
)

// NewServerCommand returns `belay server`.
func NewServerCommand(e *env.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use: "server", Short: "Make OpenStack servers, each exactly once",
		Example: "  belay --local server create db-1 --cloud lab --image debian-13 --flavor m1.small\n  belay --local delete server db-1",
		Args:    cobra.NoArgs, RunE: cmdline.ShowHelp,
	}
	cmd.AddCommand(newCreateServerCommand(e), newListServersCommand(e), newConsoleCommand(e))
	return cmd
}

type serverOptions struct {
	spec                        v1alpha1.ServerSpec
	boot                        v1alpha1.BootVolume
	cloud, userData, floatingIP string
	groups                      []string
	timeout, deleteTimeout      cmdline.Duration
	poll                        cmdline.Duration
	detach                      bool
	format                      cmdline.Format
}

func newCreateServerCommand(e *env.Env) *cobra.Command {
	var o serverOptions
	cmd := &cobra.Command{
		Use:   "create NAME --image IMAGE --flavor FLAVOR",
		Short: "Declare a server, and follow it until it runs and has its address",
		Long: `Declare a server, and follow it until it runs and has its address. Images, flavors and
networks go by name or id. The credentials come from clouds.yaml or the OS_ variables, and
are stored in a Secret.`,
		Example: `  belay --local server create db-1 --cloud lab --image debian-13 --flavor m1.small --network private
  belay server create web --image debian-13 --flavor m1.small --key-pair me --security-group ssh --floating-ip 203.0.113.7`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			emptyErr := cmdline.RefuseEmpty(cmd, "cloud", "image", "flavor", "network", "key-pair", "user-data", "boot-volume", "floating-ip")
			if err := cmp.Or(emptyErr, o.complete(args[0])); err != nil {
				return err
			}
			return createServer(cmd.Context(), e, &o, args[0])
		},
	}
	flags := cmd.Flags()
	spec := &o.spec
	name := func(field *v1alpha1.CloudName, flag, usage string) {
		flags.StringVar((*string)(field), flag, "", usage)
	}
	bindCloud(cmd, &o.cloud)
	name(&spec.Image, "image", "the `IMAGE` to boot")
	name(&spec.Flavor, "flavor", "the `FLAVOR`")
	name(&spec.Network, "network", "the `NETWORK` (default: the only one that is not external)")
	name(&spec.KeyPair, "key-pair", "the `NAME` of a key pair")
	name(&spec.AvailabilityZone, "availability-zone", "the `ZONE`")
	flags.StringArrayVar(&o.groups, "security-group", nil, "a security `GROUP` (repeatable)")
	flags.StringVar(&o.userData, "user-data", "", "a `FILE` for cloud-init, which is stored in a Secret")
	flags.Int32Var(&o.boot.SizeGiB, "boot-from-volume", 0, "boot from a new volume of this many `GIB`, filled from the image")
	name(&o.boot.Type, "boot-volume-type", "the `TYPE` of that volume")
	flags.BoolVar(&o.boot.Keep, "keep-boot-volume", false, "let that volume outlast the server")
	name(&o.boot.ID, "boot-volume", "boot from the volume with this `ID`, in place of an image")
	flags.StringVar(&o.floatingIP, "floating-ip", "automatic", "automatic, always, never, or the `ADDRESS` or id of one to reuse")
	name(&spec.FloatingIP.Network, "floating-network", "the external `NETWORK` to take it from")
	flags.BoolVar(&spec.Recreate, "recreate", false, "make a new server if this one is deleted in the cloud")
	flags.BoolVar(&spec.Adopt, "adopt", false, "take over the server of an earlier Server of this name")
	flags.StringVar(&spec.DeletionPolicy, "deletion-policy", "", "the `POLICY` when the object is deleted: Delete (default), KeepAddress or Orphan")
	flags.Var(&o.poll, "poll-interval", "look at this server so often once it is settled (default: with the rest of its project)")
	flags.Var(&o.timeout, "timeout", "the time budget (default 1h)")
	flags.Var(&o.deleteTimeout, "delete-timeout", "the time budget for deleting it (default 10m)")
	flags.BoolVar(&o.detach, "detach", false, "return at once")
	o.format.Bind(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("flavor"))
	cmd.MarkFlagsOneRequired("image", "boot-volume")
	cmd.MarkFlagsMutuallyExclusive("image", "boot-volume")
	cmd.MarkFlagsMutuallyExclusive("boot-from-volume", "boot-volume")
	return cmd
}

// oneOf returns the allowed word that equals word in any case, or "".
func oneOf(word string, allowed ...string) string {
	for _, each := range allowed {
		if strings.EqualFold(word, each) {
			return each
		}
	}
	return ""
}

// complete validates the flags, and fills the spec from them.
func (o *serverOptions) complete(name string) error {
	spec := &o.spec
	if !blueprint.ValidName(name) || len(name) > 63 {
		return cmdline.Usagef("%q cannot name a Server; use up to 63 lower-case letters, digits and -", name)
	}
	spec.Timeout, spec.DeleteTimeout, spec.PollInterval = o.timeout.APIValue(), o.deleteTimeout.APIValue(), o.poll.APIValue()
	for _, group := range o.groups {
		spec.SecurityGroups = append(spec.SecurityGroups, v1alpha1.CloudName(group))
	}
	if o.boot != (v1alpha1.BootVolume{}) {
		spec.BootVolume = &o.boot
		if o.boot.SizeGiB <= 0 && o.boot != (v1alpha1.BootVolume{ID: o.boot.ID}) {
			return cmdline.Usagef("give the size of the new volume in GiB, as in --boot-from-volume 20")
		}
	}
	if policy := spec.DeletionPolicy; policy != "" {
		spec.DeletionPolicy = oneOf(policy, "Delete", v1alpha1.DeletionKeepAddress, v1alpha1.DeletionOrphan)
		if spec.DeletionPolicy == "" {
			return cmdline.Usagef("--deletion-policy is %q; choose Delete, KeepAddress or Orphan", policy)
		}
	}
	spec.FloatingIP.Mode = oneOf(o.floatingIP, v1alpha1.FloatingIPAutomatic, v1alpha1.FloatingIPAlways, v1alpha1.FloatingIPNever)
	if spec.FloatingIP.Mode == "" {
		if _, err := netip.ParseAddr(o.floatingIP); err != nil && uuid.Validate(o.floatingIP) != nil {
			return cmdline.Usagef("--floating-ip is %q; give automatic, always, never, or the address or id of one to reuse", o.floatingIP)
		}
		spec.FloatingIP.Mode, spec.FloatingIP.Address = v1alpha1.FloatingIPReuse, v1alpha1.CloudName(o.floatingIP)
	}
	return nil
}

func createServer(ctx context.Context, e *env.Env, o *serverOptions, name string) error {
	server := &v1alpha1.Server{Spec: o.spec}
	if err := e.Get(ctx, name, server); err == nil {
		return fmt.Errorf("the Server %s exists already; see `%s`, or choose another name", name, e.Suggestion("wait server/"+name))
	} else if !errs.Is(err, errs.NotFound) {
		return err
	}
	server.Namespace = e.Namespace
	server.Name = name
	server.Finalizers = []string{v1alpha1.Finalizer}
	userData := &corev1.Secret{}
	if o.userData != "" {
		data, err := os.ReadFile(cmdline.ExpandHome(o.userData))
		if err != nil {
			return fmt.Errorf("cannot read --user-data: %w", err)
		}
		userData.Namespace, userData.GenerateName = e.Namespace, "user-data-"+name+"-"
		userData.Labels = map[string]string{v1alpha1.LabelDeleteWithOwner: "true"}
		userData.Data = map[string][]byte{v1alpha1.UserDataKey: data}
	}
	var err error
	if server.Spec.Cloud.SecretName, err = storeCloud(ctx, e, o.cloud); err != nil {
		return err
	}
	if o.userData != "" {
		if err := e.API.Create(ctx, userData); err != nil {
			return err
		}
		server.Spec.UserDataFrom = &v1alpha1.UserDataSource{SecretName: userData.Name}
	}
	if err := e.API.Create(ctx, server); err != nil && o.userData != "" {
		return errors.Join(err, client.IgnoreNotFound(e.API.Delete(ctx, userData)))
	} else if err != nil {
		return err
	}
	if !o.detach {
		return follow.Server(ctx, e, server, o.format)
	}
	server.SetGroupVersionKind(cmdline.KindOf(server).GroupVersionKind)
	return env.PrintResult(e, o.format, server, "server/"+name)
}

package restore

import (
	"errors"
	"regexp"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
)

// ObjectFlags are the flags that choose and change the objects of a restore in a cluster.
type ObjectFlags struct {
	exclude            []string
	patches            patchFlag
	storageClasses     cmdline.Pairs
	allowClusterAccess bool
}

// Bind adds the flags to a command.
func (f *ObjectFlags) Bind(cmd *cobra.Command) {
	f.bindChanges(cmd)
	cmd.Flags().BoolVar(&f.allowClusterAccess, "allow-cluster-access", false,
		"create missing PersistentVolumes, ClusterRoles and ClusterRoleBindings without asking")
}

func (f *ObjectFlags) bindChanges(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.exclude, "exclude", nil, "of a namespace, leave out what matches `PATTERN`: KIND[/NAME] or a label selector (repeatable)")
	flags.Var(&f.patches, "patch", "change the objects that match a pattern, as in 'Deployment/web:{spec: {replicas: 1}}' (repeatable)")
	flags.Var(&f.storageClasses, "storage-class", "give new PVCs the storage class VALUE in place of KEY (repeatable)")
}

// apply adds the flags to a restore's choices.
func (f *ObjectFlags) apply(choices *v1alpha1.RestoreOptions) {
	choices.Exclude = append(choices.Exclude, f.exclude...)
	choices.Patches = append(choices.Patches, f.patches...)
	choices.StorageClasses = cmdline.Merged(choices.StorageClasses, f.storageClasses)
}

// patchFlag is the flag --patch.
type patchFlag []v1alpha1.ObjectPatch

var targetAndPatch = regexp.MustCompile(`(?s)^(.+?):\s*([{[].*)$`)

func (*patchFlag) Type() string { return "PATTERN:PATCH" }

func (*patchFlag) String() string { return "" }

func (f *patchFlag) Set(text string) error {
	parts := targetAndPatch.FindStringSubmatch(text)
	if parts == nil {
		return errors.New("write it like 'Deployment/web:{spec: {replicas: 1}}', or like 'Ingress:[{op: remove, path: /spec/tls}]'")
	}
	*f = append(*f, v1alpha1.ObjectPatch{Target: parts[1], Patch: parts[2]})
	return nil
}

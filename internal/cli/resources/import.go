package resources

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/migrate/velero"
)

// NewImportCommand returns `belay import`.
func NewImportCommand(e *env.Env) *cobra.Command {
	var paths []string
	var options migrate.Options
	var everywhere bool
	var format cmdline.Format
	cmd := &cobra.Command{
		Use:   "import [-f FILE | --from-cluster]",
		Short: "Convert Kanister's, K8up's or Velero's objects into Belay's",
		Long: `Print Belay's objects for Kanister's Blueprints, Profiles and ActionSets, for K8up's
Schedules, Backups, Restores, Prunes, Checks and PreBackupPods, and for Velero's Schedules and
BackupStorageLocations. It stores nothing.

With no -f it reads the cluster's namespace, or with -A all of them. With -f it needs no
cluster, and -n is for objects that name no namespace. Give it all of a namespace's K8up
objects at once, since they affect each other.

An ActionSet that Kanister has finished becomes history, which never runs and which --from
can restore. One that Kanister has only begun is passed over.

Each of Velero's Schedules becomes a BackupPolicy. Its store is beside Velero's, in PREFIX-belay
or else in the bucket BUCKET-belay, unless you give --url. Belay cannot read Velero's backups.

Standard error gets a line for each field that is not carried over, or that now means
something else. If a file's object cannot be converted safely, nothing is printed.`,
		Example: `  belay import -n kanister | belay apply -f -
  belay import -f k8up/ -n shop > belay.yaml
  belay import -n velero --url s3:https://s3.example.com/belay > policies.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmdline.RefuseEmpty(cmd, "namespace", "repository", "url"); err != nil {
				return err
			}
			if err := velero.CheckURL(options.URL); options.URL != "" && err != nil {
				return cmdline.Usagef("--url is not valid; %v", err)
			}
			if options.Repository != "" && !blueprint.ValidName(options.Repository) {
				return cmdline.Usagef("%q cannot name a Repository; create one with `belay repository create`, and give its name", options.Repository)
			}
			if len(paths) == 0 {
				return importCluster(cmd.Context(), e, everywhere, options, format)
			}
			if e.NamespaceFlag.Changed {
				options.Namespace = e.Namespace
			}
			nodes, err := manifest.ReadNodes(e, paths)
			if err != nil {
				return err
			}
			return importNodes(e, nodes, options, format)
		},
	}
	cmdline.BindFiles(cmd, &paths)
	cmd.Flags().Bool("from-cluster", false, "read the cluster's objects (default with no -f)")
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "read every namespace of the cluster")
	cmd.Flags().StringVarP(&options.Repository, "repository", "r", "",
		"the `NAME` of the Repository for objects that use the global backend of K8up's operator")
	cmd.Flags().StringVar(&options.URL, "url", "", "for Velero's Schedules: give each policy the store `URL`/POLICY, in restic's syntax")
	format.Bind(cmd)
	cmd.MarkFlagsMutuallyExclusive("filename", "from-cluster")
	cmd.MarkFlagsMutuallyExclusive("filename", "all-namespaces")
	return cmd
}

// importCluster converts the objects of a cluster. It also works before Belay is installed.
func importCluster(ctx context.Context, e *env.Env, everywhere bool, options migrate.Options, format cmdline.Format) error {
	if err := e.LoadKubeconfig(); err != nil {
		return err
	}
	if !e.InCluster() {
		return cmdline.Usagef("there is no cluster to read; give files with -f, or set KUBECONFIG and leave out --local")
	}
	reader, err := client.New(e.Cluster, client.Options{Scheme: scheme.Scheme()})
	if err != nil {
		return err
	}
	namespace, where := e.Namespace, "the namespace "+e.Namespace+"; name another with -n, or add -A"
	if everywhere {
		namespace, where = "", "the cluster at "+e.Cluster.Host+"; check the kubeconfig"
	}
	nodes, err := migrate.Collect(ctx, reader, namespace, e.Infof)
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		return fmt.Errorf("there is no object of Kanister's, K8up's or Velero's in %s", where)
	}
	options.Live = true
	options.Secrets = migrate.SecretsOf(ctx, reader, nodes)
	return importNodes(e, nodes, options, format)
}

func importNodes(e *env.Env, nodes []yamlfile.Node, options migrate.Options, format cmdline.Format) error {
	result, err := migrate.Import(nodes, options)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		e.Infof("%v", note)
	}
	if len(result.Objects) == 0 {
		e.Infof("Every object was passed over, so there is nothing to apply.")
	}
	if format.Value == "json" {
		return env.PrintAs(e, format, env.ListOf(result.Objects))
	}
	return env.PrintDocuments(e, result.Objects)
}

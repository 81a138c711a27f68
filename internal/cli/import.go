package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
)

func (a *app) newImportCommand() *cobra.Command {
	var paths []string
	var options migrate.Options
	var everywhere bool
	var format formatFlag
	cmd := &cobra.Command{
		Use:   "import [-f FILE | --from-cluster]",
		Short: "Convert Kanister's or K8up's objects into Belay's",
		Long: `Print Belay's objects for Kanister's Blueprints, Profiles and ActionSets, and for K8up's
Schedules, Backups, Restores, Prunes, Checks and PreBackupPods. It stores nothing.

With no -f it reads the cluster's namespace, or with -A all of them. With -f it needs no
cluster, and -n is for objects that name no namespace. Give it all of a namespace's K8up
objects at once, since they affect each other.

An ActionSet that Kanister has finished becomes history, which never runs and which --from
can restore. One that Kanister has only begun is passed over.

Standard error gets a line for each field that is not carried over, or that now means
something else. If a file's object cannot be converted safely, nothing is printed.`,
		Example: `  belay import -n kanister | belay apply -f -
  belay import -f k8up/ -n shop > belay.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "namespace", "repository"); err != nil {
				return err
			}
			if options.Repository != "" && !blueprint.ValidName(options.Repository) {
				return usagef("%q cannot name a Repository; create one with `belay repository create`, and give its name", options.Repository)
			}
			if len(paths) == 0 {
				return a.importCluster(cmd.Context(), everywhere, options, format)
			}
			if a.namespaceFlag.Changed {
				options.Namespace = a.namespace
			}
			nodes, err := a.readNodes(paths)
			if err != nil {
				return err
			}
			return a.importNodes(nodes, options, format)
		},
	}
	bindFiles(cmd, &paths)
	cmd.Flags().Bool("from-cluster", false, "read the cluster's objects (default with no -f)")
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "read every namespace of the cluster")
	cmd.Flags().StringVarP(&options.Repository, "repository", "r", "", "the `NAME` of the Repository for objects that use the global backend of K8up's operator")
	format.bind(cmd)
	cmd.MarkFlagsMutuallyExclusive("filename", "from-cluster")
	cmd.MarkFlagsMutuallyExclusive("filename", "all-namespaces")
	return cmd
}

// importCluster converts the objects of a cluster. It also works before Belay is installed.
func (a *app) importCluster(ctx context.Context, everywhere bool, options migrate.Options, format formatFlag) error {
	if err := a.loadKubeconfig(); err != nil {
		return err
	}
	if !a.inCluster() {
		return usagef("there is no cluster to read; give files with -f, or set KUBECONFIG and leave out --local")
	}
	reader, err := client.New(a.cluster, client.Options{Scheme: scheme.Scheme()})
	if err != nil {
		return err
	}
	namespace, where := a.namespace, "the namespace "+a.namespace+"; name another with -n, or add -A"
	if everywhere {
		namespace, where = "", "the cluster at "+a.cluster.Host+"; check the kubeconfig"
	}
	nodes, err := migrate.Collect(ctx, reader, namespace)
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		return fmt.Errorf("neither Kanister nor K8up has an object in %s", where)
	}
	options.Live = true
	options.Secrets = migrate.SecretsOf(ctx, reader, nodes)
	return a.importNodes(nodes, options, format)
}

func (a *app) importNodes(nodes []yamlfile.Node, options migrate.Options, format formatFlag) error {
	result, err := migrate.Import(nodes, options)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		a.infof("%v", note)
	}
	if len(result.Objects) == 0 {
		a.infof("Every object was passed over, so there is nothing to apply.")
	}
	if format.value == "json" {
		return printAs(a, format, listOf(result.Objects))
	}
	return a.printDocuments(result.Objects)
}

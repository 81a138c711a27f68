package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/account"
)

// NewEnableCommand returns `belay enable`.
func NewEnableCommand(e *env.Env) *cobra.Command {
	var name, role, operatorNamespace, runsNamespace string
	cmd := &cobra.Command{
		Use:   "enable NAMESPACE...",
		Short: "Let Belay work in a namespace",
		Long: `Create the service account as which Belay works in a namespace, and bind it there to the
roles belay-runner and belay-reader, and to one that says what its Modules may install: edit,
or admin for charts that have Roles, or view for backups alone. It uses your rights, so it
takes an admin of the namespace. For an administrator of the cluster, it also lets the account
read the CRDs and the other cluster-scoped objects that a backup of the namespace needs.

With --for, it binds the account of another namespace in the same way, so that the runs kept
there can have targets here. Whoever may start those runs then has these rights here.`,
		Example: "  belay enable shop\n  belay enable kanister && belay enable shop blog --for kanister",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, namespaces []string) error {
			ctx := cmd.Context()
			if err := cmdline.RefuseEmpty(cmd, "for"); err != nil {
				return err
			}
			for _, word := range append([]string{name, cmp.Or(runsNamespace, name)}, namespaces...) {
				if !blueprint.ValidName(word) {
					return cmdline.Usagef("%q is not a valid name; use lower-case letters, digits and -", word)
				}
			}
			if err := e.RequireCluster(); err != nil {
				return err
			}
			if err := e.Connect(ctx); err != nil {
				return err
			}
			operatorNamespace = cmp.Or(operatorNamespace, install.OperatorNamespace(ctx, e.API))
			for _, namespace := range namespaces {
				var err error
				serviceAccount := account.Account{Namespace: cmp.Or(runsNamespace, namespace), Name: name}
				if serviceAccount.Namespace == namespace {
					err = Enable(ctx, e, serviceAccount, role, operatorNamespace)
				} else {
					err = install.Admit(ctx, e.API, serviceAccount, namespace, role)
				}
				switch {
				case apierrors.IsNotFound(err):
					return fmt.Errorf("%w; create it first", err)
				case apierrors.IsForbidden(err):
					return fmt.Errorf("%w; ask an admin of the namespace %s to run this", err, namespace)
				case err != nil:
					return err
				}
				if namespace == operatorNamespace {
					e.Infof("Warning: the operator runs in %s too, so whoever starts runs there can reach every enabled namespace.", namespace)
				}
				if serviceAccount.Namespace == namespace {
					e.Printf("namespace/%s is enabled, with the service account %s", namespace, name)
				} else {
					e.Printf("namespace/%s is enabled for the runs of %s, with its service account %s", namespace, runsNamespace, name)
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&name, "service-account", v1alpha1.DefaultAccount, "the `NAME` of the account")
	cmd.Flags().StringVar(&runsNamespace, "for", "", "bind the account of this other `NAMESPACE`, whose runs have targets here")
	cmd.Flags().StringVar(&role, "role", "", "the `CLUSTERROLE` for Modules (default: the one it has, or else edit)")
	cmd.Flags().StringVar(&operatorNamespace, "operator-namespace", "", "where the operator runs, if you may not look that up (default belay-system)")
	return cmd
}

// Enable creates and binds a namespace's ServiceAccount. It lets the account read cluster-scoped objects too, if the caller may do that.
func Enable(ctx context.Context, e *env.Env, who account.Account, role, operatorNamespace string) error {
	if err := install.Enable(ctx, e.API, who, role, operatorNamespace); err != nil {
		return err
	}
	err := install.AllowClusterReads(ctx, e.API, who)
	if apierrors.IsForbidden(err) {
		e.Infof("Backups of %s will lack its CRDs and other cluster-scoped objects until an administrator of the cluster runs `%s`.",
			who.Namespace, who.EnableCommand())
		return nil
	}
	return err
}

// Package admin has the commands that set up and run Belay itself: install, enable, uninstall, serve, kubeconfig and version.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/base/version"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/scheme"
)

// helmRelease finds the Helm release: where -n says, else where it is, else in the default namespace for it.
func helmRelease(ctx context.Context, e *env.Env, timeout cmdline.Duration) (install.Target, client.Client, error) {
	if err := e.RequireCluster(); err != nil {
		return install.Target{}, nil, err
	}
	api, err := client.New(e.Cluster, client.Options{Scheme: scheme.Scheme()})
	if err != nil {
		return install.Target{}, nil, err
	}
	e.SetDefaultNamespace(install.OperatorNamespace(ctx, api))
	target := install.Target{Kubeconfig: e.Kubeconfig, Context: e.KubeContext, Namespace: e.Namespace}
	target.Timeout = cmp.Or(time.Duration(timeout), 5*time.Minute)
	return target, api, nil
}

// NewInstallCommand returns `belay install`.
func NewInstallCommand(e *env.Env) *cobra.Command {
	var image, id string
	var values install.Values
	var timeout cmdline.Duration
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the operator in a cluster",
		Long: `Install Belay's Helm chart as the release belay, in the namespace belay-system unless -n
names another, and wait until the operator is ready. Run again, it upgrades the release and
keeps the values that were given before.`,
		Example: `  belay install --image registry.example.com/belay:1.0
  belay install --set replicas=2`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmdline.RefuseEmpty(cmd, "image", "installation-id"); err != nil {
				return err
			}
			if id != "" && (uuid.Validate(id) != nil || len(id) != len(uuid.Nil.String())) {
				return cmdline.Usagef("--installation-id takes a UUID; `belay backups` shows that of a lost installation")
			}
			target, api, err := helmRelease(cmd.Context(), e, timeout)
			if err != nil {
				return err
			}
			if image != "" {
				values.LiteralValues = []string{"image=" + image}
			}
			if id != "" {
				values.LiteralValues = append(values.LiteralValues, "installationID="+strings.ToLower(id))
			}
			upgraded, err := target.Apply(cmd.Context(), values)
			if err == nil {
				err = awaitOperator(cmd.Context(), e, api, target.Timeout)
			}
			if err != nil {
				return err
			}
			outcome := "installed"
			if upgraded {
				outcome = "upgraded"
			}
			e.Printf("Belay is %s in the namespace %s.", outcome, e.Namespace)
			var operator appsv1.Deployment
			key := client.ObjectKey{Namespace: e.Namespace, Name: install.Release}
			if upgraded && image == "" && api.Get(cmd.Context(), key, &operator) == nil {
				e.Infof("It runs the image %s. One that was given stays until --image names another.", operator.Spec.Template.Spec.Containers[0].Image)
			}
			e.Infof("Open a namespace to it with: belay enable NAMESPACE")
			return nil
		},
	}
	cmd.Flags().StringVar(&image, "image", "", "the `REF` of the image that 'make image' built (default: the one given before, or "+version.Image()+")")
	cmd.Flags().StringVar(&id, "installation-id", "", "take the place of the lost installation with this `UUID`, which 'belay backups' shows")
	cmd.Flags().StringArrayVar(&values.Values, "set", nil, "set a value of the chart, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringArrayVarP(&values.ValueFiles, "values", "f", nil, "a YAML `FILE` of values (repeatable)")
	cmd.Flags().Var(&timeout, "timeout", "how long to wait for the operator (default 5m)")
	return cmd
}

// awaitOperator waits until the operator is ready. It prints at once what keeps a pod from starting, where Helm would only time out.
func awaitOperator(ctx context.Context, e *env.Env, api client.Client, timeout time.Duration) error {
	said := map[string]bool{}
	var trouble string
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		var deployment appsv1.Deployment
		var pods corev1.PodList
		if err := api.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: install.Release}, &deployment); err != nil {
			return false, err
		}
		if err := api.List(ctx, &pods, client.InNamespace(e.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
			return false, err
		}
		trouble = cmp.Or(whyNotReady(&deployment, pods.Items), trouble)
		if trouble != "" && !said[trouble] {
			said[trouble] = true
			e.Infof("Waiting for the operator: %s", trouble)
		}
		status, wanted := deployment.Status, *deployment.Spec.Replicas
		rolledOut := status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted
		return status.ObservedGeneration == deployment.Generation && rolledOut, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the chart is installed, but the operator is not ready after %s (%s); check --image, and `kubectl logs -n %s deployment/belay`",
			timeout, cmp.Or(trouble, "no cause is reported"), e.Namespace)
	}
	return err
}

// whyNotReady returns what keeps a Deployment's pods from starting, or "".
func whyNotReady(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return condition.Message
		}
	}
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
				return waiting.Reason + ": " + waiting.Message
			}
		}
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				return condition.Message
			}
		}
	}
	return ""
}

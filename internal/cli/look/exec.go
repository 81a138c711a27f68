package look

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedauthorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/inside"
)

// workerContainer is the name by which a podOverride knows it too.
const workerContainer = "container"

// neededRights are what it takes to start a worker, to find its pod, and to talk to it.
var neededRights = []struct {
	what string
	authorizationv1.ResourceAttributes
}{
	{"create ActionSets", authorizationv1.ResourceAttributes{Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: "actionsets"}},
	{"list pods", authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"}},
	{"exec into pods", authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "exec"}},
}

// checkRights refuses a user who could not use a worker, before one is started.
func checkRights(ctx context.Context, e *env.Env) error {
	reviews, err := typedauthorizationv1.NewForConfig(e.Cluster)
	if err != nil {
		return err
	}
	var missing []string
	for _, right := range neededRights {
		right.Namespace = e.Namespace
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &right.ResourceAttributes
		review, err = reviews.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if !review.Status.Allowed {
			missing = append(missing, right.what)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return errs.New(errs.Forbidden, "reading a backup takes the right to %s in the namespace %s; "+
		"ask for the roles edit and belay-editor there, or give the repository's URL and password to `belay --local`",
		strings.Join(missing, " and to "), e.Namespace)
}

// converse puts a request to a worker through an exec.
func converse(ctx context.Context, e *env.Env, pod *corev1.Pod, request inside.Request, receive inside.Receiver) error {
	executor, err := newExecutor(e, pod)
	if err != nil {
		return err
	}
	requests, toWorker := io.Pipe()
	fromWorker, answers := io.Pipe()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // the worker ends with the exec
	go func() {
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: requests, Stdout: answers})
		_ = errors.Join(requests.CloseWithError(err), answers.CloseWithError(err))
	}()
	defer fromWorker.Close()
	defer toWorker.Close()
	return request.Ask(toWorker, fromWorker, receive)
}

// newExecutor prepares the exec as kubectl does, with WebSockets or else SPDY.
func newExecutor(e *env.Env, pod *corev1.Pod) (remotecommand.Executor, error) {
	core, err := typedcorev1.NewForConfig(e.API.Config)
	if err != nil {
		return nil, err
	}
	exec := &corev1.PodExecOptions{
		Container: workerContainer, Command: []string{path.Join(protocol.ImageBin, programs.Agent), protocol.LookCommand},
		Stdin: true, Stdout: true,
	}
	url := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(exec, scheme.ParameterCodec).URL()
	first, err := remotecommand.NewWebSocketExecutor(e.API.Config, http.MethodGet, url.String())
	if err != nil {
		return nil, err
	}
	second, err := remotecommand.NewSPDYExecutor(e.API.Config, http.MethodPost, url)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(first, second, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

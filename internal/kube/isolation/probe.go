package isolation

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
)

const (
	// ProbeCommand is the hidden command of belay that calls Probe.
	ProbeCommand = "probe"
	probePort    = 8080
	poll         = 200 * time.Millisecond
	// proofTimeout allows for two rounds of pods, and for the pull of their image.
	proofTimeout = 5 * time.Minute
	// dialTimeout is how long a connection may go unanswered before it counts as blocked.
	dialTimeout = time.Second
	// openPatience is how long the connection that has to open may take to do so.
	openPatience = 30 * time.Second
)

// errConnected is the failure of a probe that got through.
var errConnected = errors.New("the connection opened")

// Probe runs in a probe's pod. With no address it accepts connections. With two, it fails unless only the first can be reached.
// It tries the second from its first instant, since that is when an application would.
func Probe(ctx context.Context, addresses []string) error {
	if len(addresses) == 0 {
		return listen(ctx)
	}
	connects := func(address string) bool {
		connection, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = connection.Close()
		}
		return err == nil
	}
	open, blocked := addresses[0], addresses[1]
	if connects(blocked) {
		return errConnected
	}
	// A blocked connection proves nothing unless one that is allowed opens.
	if wait.PollUntilContextTimeout(ctx, poll, openPatience, true, func(context.Context) (bool, error) { return connects(open), nil }) != nil {
		return errors.New("it cannot reach a pod of its own namespace")
	}
	if connects(blocked) {
		return errConnected
	}
	return ctx.Err()
}

func listen(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(probePort))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		connection, err := listener.Accept()
		if err != nil {
			return err
		}
		_ = connection.Close()
	}
}

// Prove has a pod inside the namespace try to reach one outside, and the reverse. It fails unless both are blocked.
func (s *Scratch) Prove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	outside := s.namespace(s.Name+outsideSuffix, nil)
	if err := s.API.Create(ctx, outside); err != nil {
		return err
	}
	listeners := []*corev1.Pod{s.probePod(s.Name, "listen"), s.probePod(outside.Name, "listen")}
	if err := s.runUntil(ctx, listeners, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }); err != nil {
		return err
	}
	address := func(pod *corev1.Pod) string { return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(probePort)) }
	in, out := address(listeners[0]), address(listeners[1])
	dialers := []*corev1.Pod{s.probePod(s.Name, "dial", in, out), s.probePod(outside.Name, "dial", out, in)}
	if err := s.runUntil(ctx, dialers, hasEnded); err != nil {
		return err
	}
	for i, what := range []string{"a pod inside it tried to reach one outside", "a pod outside it tried to reach one inside"} {
		if pod := dialers[i]; pod.Status.Phase != corev1.PodSucceeded {
			return errs.New(errs.NotIsolated, "the scratch namespace is not proven to be cut off, so nothing was started: %s, and %s; "+
				"use a network plugin that enforces NetworkPolicies, or drill without --start", what, lastWords(pod))
		}
	}
	return account.Delete(ctx, s.API, listeners[0], dialers[0], outside)
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// lastWords says why a probe has failed, or has not run.
func lastWords(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if ended := container.State.Terminated; ended != nil {
			return strings.TrimPrefix(strings.TrimSpace(ended.Message), "belay: ")
		}
		if waiting := container.State.Waiting; waiting != nil {
			return waiting.Reason + " " + waiting.Message
		}
	}
	return "its pod is " + string(pod.Status.Phase)
}

// runUntil creates the pods, and waits until a condition holds for each.
func (s *Scratch) runUntil(ctx context.Context, pods []*corev1.Pod, holds func(*corev1.Pod) bool) error {
	for _, pod := range pods {
		// A new namespace refuses pods until it has its default ServiceAccount.
		lacksAccount := func(err error) bool {
			return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "service account")
		}
		if err := retry.OnError(wait.Backoff{Steps: 100, Duration: poll}, lacksAccount, func() error { return s.API.Create(ctx, pod) }); err != nil {
			return fmt.Errorf("creating a probe: %w", err)
		}
	}
	for _, pod := range pods {
		err := wait.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (bool, error) {
			err := s.API.Get(ctx, client.ObjectKeyFromObject(pod), pod)
			return holds(pod) || hasEnded(pod), err
		})
		if err != nil || !holds(pod) {
			return errs.New(errs.PodNotStarted, "a probe of the isolation did not run (%s); check that new namespaces can pull %s",
				lastWords(pod), s.Image)
		}
	}
	return nil
}

func (s *Scratch) probePod(namespace, role string, addresses ...string) *corev1.Pod {
	small := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "belay-probe-" + role}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: "probe", Image: s.Image, ImagePullPolicy: s.PullPolicy, Resources: corev1.ResourceRequirements{Requests: small},
			Command:                  append([]string{path.Join(protocol.ImageBin, "belay"), ProbeCommand}, addresses...),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}}
}

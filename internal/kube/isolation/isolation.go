// Package isolation makes a scratch namespace that is cut off from the network, and proves that it is.
package isolation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
)

const (
	// Label marks a scratch namespace. Its annotation of the same name says until when a drill may be using it.
	Label = "belay.dev/scratch"
	// outsideSuffix ends the name of the namespace from which the probes try to get in.
	outsideSuffix = "-outside"
)

// Scratch is one isolated namespace.
type Scratch struct {
	API  client.Client
	Name string
	// Image has the program belay, which the probes run.
	Image      string
	PullPolicy corev1.PullPolicy
	// Until is when the namespace counts as left behind.
	Until time.Time
}

// NewName returns a name for a scratch namespace.
func NewName() string { return "belay-drill-" + rand.String(6) }

// Create creates the namespace with some labels, and cuts it off.
func (s *Scratch) Create(ctx context.Context, labels map[string]string) error {
	if err := s.API.Create(ctx, s.namespace(s.Name, labels)); err != nil {
		return err
	}
	return s.API.Create(ctx, policy(s.Name))
}

func (s *Scratch) namespace(name string, labels map[string]string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(labels)}}
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, Label, "true")
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, Label, s.Until.UTC().Format(time.RFC3339))
	return namespace
}

// policy lets the pods of a namespace reach each other and the cluster's DNS. It does not select Belay's workers, which need the repository.
func policy(namespace string) *networkingv1.NetworkPolicy {
	neighbours := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}}
	dns := networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: []string{metav1.NamespaceSystem, "openshift-dns"}},
		},
	}}}}
	for _, port := range []int32{53, 5353} { // OpenShift's DNS pods listen on the second.
		for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
			dns.Ports = append(dns.Ports, networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(port))})
		}
	}
	notWorker := metav1.LabelSelectorRequirement{Key: v1alpha1.LabelWorker, Operator: metav1.LabelSelectorOpDoesNotExist}
	return &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "belay-isolation"}, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{notWorker}},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: neighbours}},
		Egress:      []networkingv1.NetworkPolicyEgressRule{{To: neighbours}, dns},
	}}
}

// Remove deletes the namespace, and waits until it has gone.
// The pods go first, since Kubernetes could otherwise delete the NetworkPolicy while they still run.
func (s *Scratch) Remove(ctx context.Context) error {
	if err := s.stopPods(ctx); err != nil {
		return fmt.Errorf("stopping the pods of the namespace %s: %w", s.Name, err)
	}
	inside, outside := s.namespace(s.Name, nil), s.namespace(s.Name+outsideSuffix, nil)
	if err := account.Delete(ctx, s.API, inside, outside); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (bool, error) {
		for _, namespace := range []client.Object{inside, outside} {
			if err := s.API.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); !apierrors.IsNotFound(err) {
				return false, err
			}
		}
		return true, nil
	})
}

// stopPods forbids new pods with a quota, and deletes those that there are.
func (s *Scratch) stopPods(ctx context.Context) error {
	none := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "belay-no-pods"}}
	none.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	err := client.IgnoreAlreadyExists(s.API.Create(ctx, none))
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		if err := s.API.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(s.Name), client.GracePeriodSeconds(1)); err != nil {
			return false, err
		}
		if err := s.API.Get(ctx, client.ObjectKeyFromObject(none), none); err != nil || len(none.Status.Hard) == 0 {
			return false, err // A quota takes effect once it has a status.
		}
		err := s.API.List(ctx, &pods, client.InNamespace(s.Name))
		return len(pods.Items) == 0, err
	})
}

// RemoveLeftovers removes the scratch namespaces of drills that were killed, once their time has run out. It returns their names.
func RemoveLeftovers(ctx context.Context, api client.Client, now time.Time) (removed []string, _ error) {
	var namespaces corev1.NamespaceList
	if err := api.List(ctx, &namespaces, client.HasLabels{Label}); err != nil {
		return nil, err
	}
	var failures []error
	for _, namespace := range namespaces.Items {
		until, err := time.Parse(time.RFC3339, namespace.Annotations[Label])
		if err == nil && now.After(until) && namespace.DeletionTimestamp == nil {
			removed = append(removed, namespace.Name)
			failures = append(failures, (&Scratch{API: api, Name: namespace.Name}).Remove(ctx))
		}
	}
	return removed, errors.Join(failures...)
}

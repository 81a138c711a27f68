// Package account acts in a cluster as a namespace's ServiceAccount, so that RBAC decides what a run reaches.
package account

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/scheme"
)

// Account is a ServiceAccount.
type Account struct{ Namespace, Name string }

// User is the ServiceAccount's name to RBAC.
func (a Account) User() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

// EnableCommand is the command that creates the ServiceAccount and gives it its rights.
func (a Account) EnableCommand() string {
	if a.Name == v1alpha1.DefaultAccount {
		return "belay enable " + a.Namespace
	}
	return fmt.Sprintf("belay enable %s --service-account %s", a.Namespace, a.Name)
}

// guestCommand is the command that gives the ServiceAccount its rights in another namespace.
func (a Account) guestCommand(namespace string) string {
	return Account{Namespace: namespace, Name: a.Name}.EnableCommand() + " --for " + a.Namespace
}

// Session is the API as one ServiceAccount has it.
type Session struct {
	client.Client
	// Core has what the generic client lacks, such as logs.
	Core corev1client.CoreV1Interface

	config *rest.Config
}

// Source opens a session as a ServiceAccount.
type Source func(Account) (Session, error)

// Open opens a session as whoever the config names.
func Open(config *rest.Config, mapper meta.RESTMapper) (Session, error) {
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return Session{}, err
	}
	generic, err := client.New(config, client.Options{Scheme: scheme.Scheme(), Mapper: mapper, HTTPClient: transport})
	if err != nil {
		return Session{}, err
	}
	core, err := corev1client.NewForConfigAndClient(config, transport)
	return Session{Client: generic, Core: core, config: config}, err
}

// Impersonate is the operator's Source. Sessions share its connections, so they are cheap.
func Impersonate(config *rest.Config, mapper meta.RESTMapper, own Account) Source {
	return func(account Account) (Session, error) {
		as, err := account.Config(config, own)
		if err != nil {
			return Session{}, err
		}
		return Open(as, mapper)
	}
}

// Config returns the operator's config, changed to impersonate a. own is the operator's own ServiceAccount.
func (a Account) Config(operator *rest.Config, own Account) (*rest.Config, error) {
	if a == own {
		return nil, errs.New(errs.Forbidden, "the service account %s is the operator's own, which no run may use; leave serviceAccountName out", a.Name)
	}
	as := rest.CopyConfig(operator)
	as.Impersonate = rest.ImpersonationConfig{UserName: a.User()}
	return as, nil
}

// Explain turns the API server's refusal into a permanent error with advice. Any other error may be temporary, and stays as it is.
func (a Account) Explain(err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if errs.IsPermanent(err) || !answered {
		return err
	}
	switch message := status.ErrStatus.Message; {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err), strings.Contains(message, "denied the request"):
		return errs.New(errs.Invalid, "the API server refused: %s", message)
	case !apierrors.IsForbidden(err):
		return err
	case strings.Contains(message, "violates PodSecurity"):
		return errs.New(errs.Forbidden, "%s; run the worker as a user other than root, or lower the namespace's Pod Security level", message)
	case strings.Contains(message, "cannot impersonate"):
		return errs.New(errs.Forbidden, "the operator may not act as the service account %s; run `%s`", a.Name, a.EnableCommand())
	case strings.Contains(message, " cannot ") && deniedIn(message, a.Namespace) != a.Namespace:
		return errs.New(errs.Forbidden, "%s; `%s` lets the runs of %s work there", message, a.guestCommand(deniedIn(message, a.Namespace)), a.Namespace)
	case strings.Contains(message, " cannot "):
		return errs.New(errs.Forbidden, "%s; `%s` gives the account its rights in its own namespace, and any others take a RoleBinding",
			message, a.EnableCommand())
	default:
		return errs.New(errs.Forbidden, "%s", message)
	}
}

var inNamespace = regexp.MustCompile(` in the namespace "([^"]+)"`)

// deniedIn is the namespace that RBAC's refusal names.
func deniedIn(message, fallback string) string {
	if match := inNamespace.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return fallback
}

// Delete deletes objects that may be gone already.
func Delete(ctx context.Context, c client.Client, objects ...client.Object) error {
	var err error
	for _, object := range objects {
		err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, object)))
	}
	return err
}

// LentRole names the Role, and its RoleBinding, with which the CLI lets a ServiceAccount create the objects of one Restore.
// The operator deletes the Role when the attempt ends.
func LentRole(restore string) string { return "belay-restore-" + restore }

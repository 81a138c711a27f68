// Package submit builds an ActionSet from a command's flags, and starts it.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/cloud/rds"
)

// StartFlags are the flags of every command that starts an ActionSet.
type StartFlags struct {
	Name                     string
	timeout, cleanup, pickup cmdline.Duration
	Detach                   bool
	Format                   cmdline.Format
}

// Bind adds the flags to a command.
func (s *StartFlags) Bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.Name, "name", "", "the ActionSet's name (default: from the action and the time)")
	flags.Var(&s.timeout, "timeout", "the time budget, from pickup (default 24h)")
	flags.Var(&s.cleanup, "cleanup-timeout", "the time budget of a deferPhase (default 10m)")
	flags.Var(&s.pickup, "pickup-timeout", "the longest wait before pickup (default: no limit)")
	flags.BoolVar(&s.Detach, "detach", false, "print the ActionSet's name and return at once")
	s.Format.Bind(cmd)
}

// Submission is an ActionSet to create, with the secret part of its environment.
type Submission struct {
	Set v1alpha1.ActionSet
	Env map[string][]byte
}

// NameFor returns the name that the flags give, or else a new one for an action.
func (s *StartFlags) NameFor(action string) (string, error) {
	if s.Name == "" {
		word := cmdline.UnfitForName.ReplaceAllString(strings.ToLower(action), "-")
		return strings.TrimLeft(fmt.Sprintf("%.40s-%s-%s", word, time.Now().Format("20060102-150405"), rand.String(4)), "-"), nil
	}
	return s.Name, cmdline.CheckName("an ActionSet", s.Name)
}

// Start creates the ActionSet, and follows it unless asked to detach.
func Start(ctx context.Context, e *env.Env, flags *StartFlags, work *Submission) (err error) {
	set, spec := &work.Set, &work.Set.Spec
	if set.Name, err = flags.NameFor(spec.Actions[0].Name); err != nil {
		return err
	}
	set.Namespace = e.Namespace
	set.Finalizers = []string{v1alpha1.Finalizer}
	flags.SetBudgets(&spec.Timeout, &spec.CleanupTimeout, &spec.PickupTimeout)
	if err := createActionSet(ctx, e, work); err != nil {
		return err
	}
	return Follow(ctx, e, flags, set)
}

// SetBudgets changes those of the budgets that the flags give.
func (s *StartFlags) SetBudgets(timeout, cleanup, pickup *v1alpha1.Duration) {
	*timeout = cmp.Or(s.timeout.APIValue(), *timeout)
	*cleanup = cmp.Or(s.cleanup.APIValue(), *cleanup)
	*pickup = cmp.Or(s.pickup.APIValue(), *pickup)
}

// Follow follows an ActionSet that has been created or, if asked to detach, prints its name.
func Follow(ctx context.Context, e *env.Env, flags *StartFlags, set *v1alpha1.ActionSet) error {
	switch {
	case !flags.Detach:
		return follow.ActionSet(ctx, e, set, flags.Format)
	case flags.Format.Structured():
		return env.PrintAs(e, flags.Format, set)
	}
	e.Printf("actionset/%s", set.Name)
	e.Infof("Follow it with: %s", e.Suggestion("wait "+set.Name))
	return nil
}

func createActionSet(ctx context.Context, e *env.Env, work *Submission) error {
	if err := e.Connect(ctx); err != nil {
		return err
	}
	secret := &corev1.Secret{Data: work.Env, ObjectMeta: metav1.ObjectMeta{
		Namespace: e.Namespace, GenerateName: "env-", Labels: map[string]string{v1alpha1.LabelDeleteWithOwner: "true"},
	}}
	if len(work.Env) > 0 {
		if err := e.API.Create(ctx, secret); err != nil {
			return fmt.Errorf("storing the variables of --env: %w", err)
		}
		work.Set.Spec.Local.EnvSecret = secret.Name
	}
	for name, value := range work.Env {
		if local := work.Set.Spec.Local; rds.Setting(name) {
			local.Env = cmdline.Merged(local.Env, map[string]string{name: string(value)}) // The daemon needs it, since the daemon calls RDS.
		}
	}
	err := createOnce(ctx, e, &work.Set)
	work.Set.SetGroupVersionKind(cmdline.KindOf(&work.Set).GroupVersionKind)
	if (apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err)) && secret.Name != "" {
		_ = e.API.Delete(ctx, secret) // A Secret that is left behind does no harm.
	}
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the ActionSet %s exists already; choose another --name, or delete that one", work.Set.Name)
	}
	return err
}

// requestAnnotation tells this command's ActionSet from an older one of the same name.
const requestAnnotation = "belay.dev/request"

// createOnce creates an ActionSet exactly once, even if the daemon dies between storing it and answering.
func createOnce(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet) error {
	request := rand.String(16)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, requestAnnotation, request)
	err := e.API.Create(ctx, set)
	if _, answered := errors.AsType[*apierrors.StatusError](err); err == nil || answered {
		return err
	}
	if err = e.API.Create(ctx, set); !apierrors.IsAlreadyExists(err) {
		return err
	}
	var stored v1alpha1.ActionSet
	if getErr := e.Get(ctx, set.Name, &stored); getErr != nil || stored.Annotations[requestAnnotation] != request {
		return cmp.Or(getErr, err)
	}
	*set = stored
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/cloud/rds"
)

// startFlags are the flags of every command that starts an ActionSet.
type startFlags struct {
	name                     string
	timeout, cleanup, pickup durationFlag
	detach                   bool
	format                   formatFlag
}

// bind adds the flags to a command.
func (s *startFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.name, "name", "", "the ActionSet's name (default: from the action and the time)")
	flags.Var(&s.timeout, "timeout", "the time budget, from pickup (default 24h)")
	flags.Var(&s.cleanup, "cleanup-timeout", "the time budget of a deferPhase (default 10m)")
	flags.Var(&s.pickup, "pickup-timeout", "the longest wait before pickup (default: no limit)")
	flags.BoolVar(&s.detach, "detach", false, "print the ActionSet's name and return at once")
	s.format.bind(cmd)
}

// submission is an ActionSet to create, with the secret part of its environment.
type submission struct {
	set v1alpha1.ActionSet
	env map[string][]byte
}

// caller returns the user's working directory and environment variables, for phases that run on this machine.
func caller(ignoreImages bool) *v1alpha1.Caller {
	dir, _ := os.Getwd() // Without one, phases run in the home directory.
	env := merged(programs.PlainEnv(os.Environ()), programs.PickEnv(os.Environ(), rds.Setting))
	return &v1alpha1.Caller{WorkingDir: dir, Env: env, IgnoreImages: ignoreImages}
}

// unfitForName matches the characters that a generated object name must not have.
var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

func (s *startFlags) nameFor(action string) (string, error) {
	if s.name == "" {
		word := unfitForName.ReplaceAllString(strings.ToLower(action), "-")
		return strings.TrimLeft(fmt.Sprintf("%.40s-%s-%s", word, time.Now().Format("20060102-150405"), rand.String(4)), "-"), nil
	}
	return s.name, checkName("an ActionSet", s.name)
}

// startActionSet creates the ActionSet, and follows it unless asked to detach.
func (a *app) startActionSet(ctx context.Context, flags *startFlags, work *submission) (err error) {
	set, spec := &work.set, &work.set.Spec
	if set.Name, err = flags.nameFor(spec.Actions[0].Name); err != nil {
		return err
	}
	set.Namespace = a.namespace
	set.Finalizers = []string{v1alpha1.Finalizer}
	spec.Timeout = cmp.Or(flags.timeout.apiValue(), spec.Timeout)
	spec.CleanupTimeout = cmp.Or(flags.cleanup.apiValue(), spec.CleanupTimeout)
	spec.PickupTimeout = cmp.Or(flags.pickup.apiValue(), spec.PickupTimeout)
	if err := a.createActionSet(ctx, work); err != nil {
		return err
	}
	switch {
	case !flags.detach:
		return a.followActionSet(ctx, set, flags.format)
	case flags.format.structured():
		return printAs(a, flags.format, set)
	}
	a.printf("actionset/%s", set.Name)
	a.infof("Follow it with: %s", a.suggestion("wait "+set.Name))
	return nil
}

func (a *app) createActionSet(ctx context.Context, work *submission) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	secret := &corev1.Secret{Data: work.env, ObjectMeta: metav1.ObjectMeta{
		Namespace: a.namespace, GenerateName: "env-", Labels: map[string]string{v1alpha1.LabelDeleteWithOwner: "true"},
	}}
	if len(work.env) > 0 {
		if err := a.api.Create(ctx, secret); err != nil {
			return fmt.Errorf("storing the variables of --env: %w", err)
		}
		work.set.Spec.Local.EnvSecret = secret.Name
	}
	for name, value := range work.env {
		if local := work.set.Spec.Local; rds.Setting(name) {
			local.Env = merged(local.Env, map[string]string{name: string(value)}) // The daemon needs it, since the daemon calls RDS.
		}
	}
	err := a.createOnce(ctx, &work.set)
	work.set.SetGroupVersionKind(kindOf(&work.set).GroupVersionKind)
	if (apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err)) && secret.Name != "" {
		_ = a.api.Delete(ctx, secret) // A Secret that is left behind does no harm.
	}
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the ActionSet %s exists already; choose another --name, or delete that one", work.set.Name)
	}
	return err
}

// requestAnnotation tells this command's ActionSet from an older one of the same name.
const requestAnnotation = "belay.dev/request"

// createOnce creates an ActionSet exactly once, even if the daemon dies between storing it and answering.
func (a *app) createOnce(ctx context.Context, set *v1alpha1.ActionSet) error {
	request := rand.String(16)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, requestAnnotation, request)
	err := a.api.Create(ctx, set)
	if _, answered := errors.AsType[*apierrors.StatusError](err); err == nil || answered {
		return err
	}
	if err = a.api.Create(ctx, set); !apierrors.IsAlreadyExists(err) {
		return err
	}
	var stored v1alpha1.ActionSet
	if getErr := a.get(ctx, set.Name, &stored); getErr != nil || stored.Annotations[requestAnnotation] != request {
		return cmp.Or(getErr, err)
	}
	*set = stored
	return nil
}

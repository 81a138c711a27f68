package schedule

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function/kanister/profile"
	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/dbserver"
)

// dependencies checks what a Schedule's runs depend on. A permanent error says what is wrong and how to fix it. Any other error is a
// failed read, and says nothing about the Schedule.
type dependencies struct {
	controller
	schedule *v1alpha1.Schedule
	// repository is nil if the Schedule names no Repository, or if the cache does not have it.
	repository *v1alpha1.Repository
}

// checkCached checks the Repository. It makes no API request if the Repository is in the cache.
func (d dependencies) checkCached(ctx context.Context) error {
	call := &d.schedule.Spec.Action
	if call.Repository != "" && d.repository == nil {
		// The cache may be behind a Repository that was applied together with the Schedule.
		err := d.get(ctx, d.Client, "Repository", d.key(v1alpha1.ObjectReference{Name: call.Repository}), &v1alpha1.Repository{})
		return cmp.Or(err, errors.New("the cache does not have the Repository yet"))
	}
	if d.schedule.Spec.Maintains != nil && d.schedule.Namespace != d.Namespace {
		return errs.New(errs.Invalid, "only a BackupPolicy sets spec.maintains; remove that")
	}
	if d.repository != nil {
		ready := meta.FindStatusCondition(d.repository.Status.Conditions, v1alpha1.ConditionReady)
		if ready != nil && ready.Status == metav1.ConditionFalse {
			return errs.New(errs.RepositoryNotReady, "its Repository %s is not usable (%s): %s", call.Repository, ready.Reason, ready.Message)
		}
	}
	return nil
}

// checkLive reads as the Schedule's ServiceAccount, and so sees what a run would see.
func (d dependencies) checkLive(ctx context.Context) error {
	if d.schedule.Spec.Maintains != nil {
		return nil // Its runs need only the Repository.
	}
	api := d.As(serviceAccountOf(d.schedule))
	checks := []func(context.Context, client.Client) error{d.checkServiceAccount, d.checkBlueprint, d.checkInputs, d.checkTarget, d.checkDatabase}
	for _, check := range checks {
		if err := check(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

func serviceAccountOf(schedule *v1alpha1.Schedule) account.Account {
	return account.Account{Namespace: schedule.Namespace, Name: schedule.Spec.ServiceAccountName.OrDefault()}
}

func (d dependencies) key(ref v1alpha1.ObjectReference) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(ref.Namespace, d.schedule.Namespace), Name: ref.Name}
}

func (d dependencies) get(ctx context.Context, reader client.Reader, kind string, key client.ObjectKey, into client.Object) error {
	if !blueprint.ValidName(key.Name) || !blueprint.ValidName(key.Namespace) {
		return errs.New(errs.Invalid, "%q cannot name a %s; correct the name in the Schedule", key, kind)
	}
	err := reader.Get(ctx, key, into)
	if apierrors.IsNotFound(err) {
		return errs.New(errs.NotFound, "the %s %s does not exist; create it, or correct the name", kind, key)
	}
	return err
}

func (d dependencies) checkServiceAccount(ctx context.Context, api client.Client) error {
	if !d.InCluster() {
		return nil
	}
	who := serviceAccountOf(d.schedule)
	// Every worker has to read ConfigMaps, so this shows whether the ServiceAccount has its permissions. The ConfigMap need not exist.
	err := client.IgnoreNotFound(api.Get(ctx, client.ObjectKey{Namespace: who.Namespace, Name: "belay"}, &corev1.ConfigMap{}))
	if errs.Is(err, errs.Forbidden) {
		return errs.New(errs.NotEnabled, "the service account %s cannot work in the namespace %s: %v", who.Name, who.Namespace, err)
	}
	if err != nil {
		return err
	}
	// RoleBindings outlive their ServiceAccount, but no pod can start without it.
	err = api.Get(ctx, client.ObjectKey(who), &corev1.ServiceAccount{})
	switch {
	case apierrors.IsNotFound(err):
		return errs.New(errs.NotEnabled, "the service account %s does not exist in the namespace %s; run `%s`", who.Name, who.Namespace, who.EnableCommand())
	case errs.Is(err, errs.Forbidden):
		return nil // a run does not need this permission
	}
	return err
}

func (d dependencies) checkBlueprint(ctx context.Context, api client.Client) error {
	spec := &d.schedule.Spec
	call := &spec.Action
	actions, err := blueprint.Of(ctx, d.Cache, d.schedule.Namespace, call)
	if err == nil && actions == nil {
		actions, err = blueprint.Of(ctx, d.Client, d.schedule.Namespace, call)
	}
	switch {
	case err != nil:
		return err
	case actions == nil && call.InlineBlueprint != nil:
		return errs.New(errs.Invalid, "its inlineBlueprint cannot be read; check it with `belay validate`")
	case actions == nil:
		return errs.New(errs.NotFound, "the Blueprint %s does not exist; create it, or correct the name", call.Blueprint)
	}
	setting := blueprint.SettingOf(&v1alpha1.ActionSetSpec{Local: spec.Local}, d.InCluster())
	if problems := blueprint.ValidateCall(actions, call, setting); len(problems) > 0 {
		return errs.New(errs.Invalid, "Blueprint %s: %s", call.Blueprint, fieldpath.Summary(problems))
	}
	if phases := actions[call.Name].Phases; len(phases) > 0 && phases[0].If == "" {
		return d.checkObjects(ctx, api, phases[0].Objects)
	}
	return nil
}

// checkObjects checks the Secrets and ConfigMaps of the first phase. The run itself may create those of a later phase.
func (d dependencies) checkObjects(ctx context.Context, api client.Client, objects map[string]v1alpha1.ObjectReference) error {
	params := blueprint.ParamsOf(&d.schedule.Spec.Action, d.schedule.Namespace, time.Time{})
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		// A name that comes from anything but the options is known only to a run.
		if !blueprint.ReadsOnly(objects[name].Name+objects[name].Namespace, "Options", "Namespace") {
			continue
		}
		ref, err := params.Reference(objects[name])
		into := map[string]client.Object{"secret": &corev1.Secret{}, "configmap": &corev1.ConfigMap{}}[strings.ToLower(ref.Kind)]
		if err != nil || into == nil || ref.Name == "" {
			continue
		}
		if err := d.get(ctx, api, ref.Kind, d.key(ref), into); err != nil {
			return err
		}
	}
	return nil
}

// checkDatabase checks the options of a built-in database Blueprint.
func (d dependencies) checkDatabase(ctx context.Context, api client.Client) error {
	call := &d.schedule.Spec.Action
	engine, isDatabase := dbserver.Engines[call.Blueprint]
	if !isDatabase || call.InlineBlueprint != nil {
		return nil
	}
	if d.Cache.Get(ctx, d.key(v1alpha1.ObjectReference{Name: call.Blueprint}), &v1alpha1.Blueprint{}) == nil {
		return nil // a Blueprint of the namespace replaces the built-in one
	}
	if _, err := database.ParseOptions(call.Options, ""); err != nil {
		return err
	}
	if _, err := engine.Given(dbserver.Settings{Options: call.Options}); err != nil || call.Options["secret"] == "" {
		return err
	}
	var secret corev1.Secret
	if err := d.get(ctx, api, "Secret", d.key(v1alpha1.ObjectReference{Name: call.Options["secret"]}), &secret); err != nil {
		return err
	}
	if key := cmp.Or(call.Options["secretKey"], "password"); len(secret.Data[key]) == 0 {
		return errs.New(errs.MissingKey, "the Secret %s has nothing under %q; name the key with the option secretKey", secret.Name, key)
	}
	return nil
}

func (d dependencies) checkInputs(ctx context.Context, api client.Client) error {
	spec := &d.schedule.Spec
	fetch := func(ctx context.Context, kind string, key client.ObjectKey, into client.Object) error {
		// Standalone the operator watches Secrets and Profiles, so those cost no request.
		if !d.InCluster() && kind != "ConfigMap" && d.Cache.Get(ctx, key, into) == nil {
			return nil
		}
		return d.get(ctx, api, kind, key, into)
	}
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(spec.Action.Secrets)) {
		failures = append(failures, fetch(ctx, "Secret", d.key(spec.Action.Secrets[name]), &corev1.Secret{}))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Action.ConfigMaps)) {
		failures = append(failures, fetch(ctx, "ConfigMap", d.key(spec.Action.ConfigMaps[name]), &corev1.ConfigMap{}))
	}
	if spec.Local != nil && spec.Local.EnvSecret != "" {
		failures = append(failures, fetch(ctx, "Secret", d.key(v1alpha1.ObjectReference{Name: spec.Local.EnvSecret}), &corev1.Secret{}))
	}
	if spec.Action.Profile != nil {
		_, err := profile.Load(ctx, fetch, d.key(*spec.Action.Profile))
		failures = append(failures, err)
	}
	// In a cluster a Repository that is Ready does not notice that its Secret is gone.
	if d.InCluster() && d.repository != nil {
		_, err := access.Load(ctx, api, d.repository, d.Ambient)
		failures = append(failures, err)
	}
	return cmp.Or(failures...)
}

func (d dependencies) checkTarget(ctx context.Context, api client.Client) error {
	call := &d.schedule.Spec.Action
	isPath := call.Object.KnownKind() == v1alpha1.KindPath
	switch {
	case call.Object == nil || call.Restores() || call.Drill: // a restore may be what brings its target back
		return nil
	case d.InCluster() && isPath:
		return errs.New(errs.Invalid, "a Path is a file or directory of one machine; in a cluster name a workload or a PVC")
	case d.InCluster():
		_, err := workload.Fetch(ctx, api, call.Object, d.schedule.Namespace)
		return err
	case isPath && call.Blueprint == blueprint.Files && call.InlineBlueprint == nil: // another Blueprint may mount or create the path
		return checkPath(ctx, call.Object.Name)
	}
	return nil
}

// checkPath checks that a path exists. It gives up on a mount that hangs, which must not delay the Schedule's runs.
func checkPath(ctx context.Context, path string) error {
	found := make(chan error, 1)
	go func() {
		_, err := os.Stat(path)
		found <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-found:
		if errors.Is(err, fs.ErrNotExist) {
			return errs.New(errs.SourceMissing, "%s does not exist; mount its disk, or correct the path", path)
		}
		return nil
	}
}

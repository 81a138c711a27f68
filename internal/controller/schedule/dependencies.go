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
	"belay.dev/belay/internal/action/profile"
	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/dbserver"
)

// needs checks what a Schedule's runs depend on. An error with a reason says what is wrong and how to cure it.
// Any other error is a read that failed, and says nothing about the Schedule.
type needs struct {
	controller
	schedule *v1alpha1.Schedule
	// repository is nil if the Schedule names none, or the cache lacks it.
	repository *v1alpha1.Repository
}

// checkCached makes no request while all is well.
func (n needs) checkCached(ctx context.Context) error {
	call := &n.schedule.Spec.Action
	if call.Repository != "" && n.repository == nil {
		// The cache may be behind a Repository that was applied together with the Schedule.
		err := n.get(ctx, n.Client, "Repository", n.key(v1alpha1.ObjectReference{Name: call.Repository}), &v1alpha1.Repository{})
		return cmp.Or(err, errors.New("the cache does not have the Repository yet"))
	}
	if n.repository != nil {
		if ready := meta.FindStatusCondition(n.repository.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
			return errs.New(errs.RepositoryNotReady, "its Repository %s is not usable (%s): %s", call.Repository, ready.Reason, ready.Message)
		}
	}
	return nil
}

// checkLive reads as the Schedule's service account, and so sees what a run would.
func (n needs) checkLive(ctx context.Context) error {
	api := n.As(account.Account{Namespace: n.schedule.Namespace, Name: n.schedule.Spec.ServiceAccountName.OrDefault()})
	for _, check := range []func(context.Context, client.Client) error{n.checkAccount, n.checkBlueprint, n.checkInputs, n.checkTarget, n.checkServer} {
		if err := check(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

func (n needs) key(ref v1alpha1.ObjectReference) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(ref.Namespace, n.schedule.Namespace), Name: ref.Name}
}

func (n needs) get(ctx context.Context, reader client.Reader, kind string, key client.ObjectKey, into client.Object) error {
	if !blueprint.ValidName(key.Name) || !blueprint.ValidName(key.Namespace) {
		return errs.New(errs.Invalid, "%q cannot name a %s; correct the name in the Schedule", key, kind)
	}
	err := reader.Get(ctx, key, into)
	if apierrors.IsNotFound(err) {
		return errs.New(errs.NotFound, "the %s %s does not exist; create it, or correct the name", kind, key)
	}
	return err
}

func (n needs) checkAccount(ctx context.Context, api client.Client) error {
	if !n.InCluster() {
		return nil
	}
	who := account.Account{Namespace: n.schedule.Namespace, Name: n.schedule.Spec.ServiceAccountName.OrDefault()}
	// Every worker has to read ConfigMaps, so this shows whether the account has its rights. The object need not exist.
	err := client.IgnoreNotFound(api.Get(ctx, client.ObjectKey{Namespace: who.Namespace, Name: "belay"}, &corev1.ConfigMap{}))
	if errs.Is(err, errs.Forbidden) {
		return errs.New(errs.NotEnabled, "the service account %s cannot work in the namespace %s: %v", who.Name, who.Namespace, err)
	}
	if err != nil {
		return err
	}
	// Its bindings outlive an account, but no pod can start without it.
	err = api.Get(ctx, client.ObjectKey(who), &corev1.ServiceAccount{})
	switch {
	case apierrors.IsNotFound(err):
		return errs.New(errs.NotEnabled, "the service account %s does not exist in the namespace %s; run `%s`", who.Name, who.Namespace, who.EnableCommand())
	case errs.Is(err, errs.Forbidden):
		return nil // a run does not need this right
	}
	return err
}

func (n needs) checkBlueprint(ctx context.Context, api client.Client) error {
	spec := &n.schedule.Spec
	call := &spec.Action
	actions, err := blueprint.Of(ctx, n.Cache, n.schedule.Namespace, call)
	if err == nil && actions == nil {
		actions, err = blueprint.Of(ctx, n.Client, n.schedule.Namespace, call)
	}
	switch {
	case err != nil:
		return err
	case actions == nil && call.InlineBlueprint != nil:
		return errs.New(errs.Invalid, "its inlineBlueprint cannot be read; check it with `belay validate`")
	case actions == nil:
		return errs.New(errs.NotFound, "the Blueprint %s does not exist; create it, or correct the name", call.Blueprint)
	}
	setting := blueprint.SettingOf(&v1alpha1.ActionSetSpec{Local: spec.Local}, n.InCluster())
	if flaws := blueprint.ValidateCall(actions, call, setting); len(flaws) > 0 {
		return errs.New(errs.Invalid, "Blueprint %s: %s", call.Blueprint, fieldpath.Summary(flaws))
	}
	if phases := actions[call.Name].Phases; len(phases) > 0 && phases[0].If == "" {
		return n.checkObjects(ctx, api, phases[0].Objects)
	}
	return nil
}

// checkObjects takes those of the first phase. The objects of a later one may be made by the run.
func (n needs) checkObjects(ctx context.Context, api client.Client, objects map[string]v1alpha1.ObjectReference) error {
	params := blueprint.ParamsOf(&n.schedule.Spec.Action, n.schedule.Namespace, time.Time{})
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
		if err := n.get(ctx, api, ref.Kind, n.key(ref), into); err != nil {
			return err
		}
	}
	return nil
}

// checkServer checks the options of a built-in database Blueprint.
func (n needs) checkServer(ctx context.Context, api client.Client) error {
	call := &n.schedule.Spec.Action
	engine, isDatabase := dbserver.Engines[call.Blueprint]
	if !isDatabase || call.InlineBlueprint != nil || n.Cache.Get(ctx, n.key(v1alpha1.ObjectReference{Name: call.Blueprint}), &v1alpha1.Blueprint{}) == nil {
		return nil
	}
	if _, err := database.ParseOptions(call.Options, ""); err != nil {
		return err
	}
	if _, err := engine.Given(dbserver.Settings{Options: call.Options}); err != nil || call.Options["secret"] == "" {
		return err
	}
	var secret corev1.Secret
	if err := n.get(ctx, api, "Secret", n.key(v1alpha1.ObjectReference{Name: call.Options["secret"]}), &secret); err != nil {
		return err
	}
	if key := cmp.Or(call.Options["secretKey"], "password"); len(secret.Data[key]) == 0 {
		return errs.New(errs.MissingKey, "the Secret %s has nothing under %q; name the key with the option secretKey", secret.Name, key)
	}
	return nil
}

func (n needs) checkInputs(ctx context.Context, api client.Client) error {
	spec := &n.schedule.Spec
	fetch := func(ctx context.Context, kind string, key client.ObjectKey, into client.Object) error {
		// Standalone the operator watches Secrets and Profiles, so those cost no request.
		if !n.InCluster() && kind != "ConfigMap" && n.Cache.Get(ctx, key, into) == nil {
			return nil
		}
		return n.get(ctx, api, kind, key, into)
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(spec.Action.Secrets)) {
		errs = append(errs, fetch(ctx, "Secret", n.key(spec.Action.Secrets[name]), &corev1.Secret{}))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Action.ConfigMaps)) {
		errs = append(errs, fetch(ctx, "ConfigMap", n.key(spec.Action.ConfigMaps[name]), &corev1.ConfigMap{}))
	}
	if spec.Local != nil && spec.Local.EnvSecret != "" {
		errs = append(errs, fetch(ctx, "Secret", n.key(v1alpha1.ObjectReference{Name: spec.Local.EnvSecret}), &corev1.Secret{}))
	}
	if spec.Action.Profile != nil {
		_, err := profile.Load(ctx, fetch, n.key(*spec.Action.Profile))
		errs = append(errs, err)
	}
	// In a cluster a Repository that is Ready does not notice that its Secret is gone.
	if n.InCluster() && n.repository != nil {
		_, err := access.Load(ctx, api, n.repository, n.Ambient)
		errs = append(errs, err)
	}
	return cmp.Or(errs...)
}

func (n needs) checkTarget(ctx context.Context, api client.Client) error {
	call := &n.schedule.Spec.Action
	switch isPath := call.Object.KnownKind() == v1alpha1.KindPath; {
	case call.Object == nil || call.Restores() || call.Drill: // a restore may be what brings its target back
		return nil
	case n.InCluster() && isPath:
		return errs.New(errs.Invalid, "a Path is a file or folder of one machine; in a cluster name a workload or a claim")
	case n.InCluster():
		_, err := workload.Fetch(ctx, api, call.Object, n.schedule.Namespace)
		return err
	case isPath && call.Blueprint == blueprint.Files && call.InlineBlueprint == nil: // another Blueprint may mount or create the path
		return checkPath(ctx, call.Object.Name)
	}
	return nil
}

// checkPath gives up on a mount that hangs, which must not hold up the Schedule's runs.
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

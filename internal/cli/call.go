package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
)

// callFlags say which Blueprint to call, and with what.
type callFlags struct {
	blueprint, profile           string
	options, secrets, configMaps pairsFlag
	env                          []string
	ignoreImages                 bool
	pod                          podFlags
}

func (c *callFlags) bind(a *app, cmd *cobra.Command, blueprintDefault string) {
	cmd.Flags().StringVarP(&c.blueprint, "blueprint", "b", "", "a Blueprint's file or name"+blueprintDefault)
	completeFlag(cmd, "blueprint", a.completeNames("blueprint", cobra.ShellCompDirectiveDefault))
	c.bindInputs(a, cmd)
	cmd.Flags().StringArrayVar(&c.env, "env", nil, "pass `NAME[=VALUE]` to commands, masked in logs (repeatable)")
	cmd.Flags().BoolVar(&c.ignoreImages, "ignore-images", false, "run phases that name an image as local processes")
	c.pod.bind(cmd)
}

// bindInputs binds what templates see.
func (c *callFlags) bindInputs(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.profile, "profile", "", "show a `PROFILE` to templates as .Profile: [NAMESPACE/]NAME, or a file")
	flags.Var(&c.options, "option", "set .Options.KEY for templates (repeatable)")
	flags.Var(&c.secrets, "secret", "show the Secret VALUE, which is [NAMESPACE/]NAME, to templates as .Secrets.KEY (repeatable)")
	flags.Var(&c.configMaps, "config-map", "show the ConfigMap VALUE, which is [NAMESPACE/]NAME, to templates as .ConfigMaps.KEY (repeatable)")
	completeFlag(cmd, "profile", a.completeNames("profile", cobra.ShellCompDirectiveDefault))
	completeFlag(cmd, "option", cobra.NoFileCompletions)
}

// layOver adds the inputs to a call.
func (c *callFlags) layOver(call *v1alpha1.Action) {
	call.Options = merged(call.Options, c.options)
	call.Secrets = merged(call.Secrets, references(c.secrets))
	call.ConfigMaps = merged(call.ConfigMaps, references(c.configMaps))
	if c.profile != "" {
		call.Profile = new(reference(c.profile))
	}
}

// chosenBlueprint is a Blueprint, with the means to point at a flaw in it.
type chosenBlueprint struct {
	name    string
	actions blueprint.Actions
	// inline means that the Blueprint is not stored, so it travels in the ActionSet.
	inline     bool
	builtin    bool
	fromBackup bool
	document   *yamlfile.Document
}

func chosenIn(document yamlfile.Document) *chosenBlueprint {
	object, _ := document.Object.(*v1alpha1.Blueprint)
	return &chosenBlueprint{name: object.Name, actions: object.Actions, document: &document}
}

func (b *chosenBlueprint) check(call *v1alpha1.Action, setting blueprint.Setting) error {
	return b.explain(blueprint.ValidateCall(b.actions, call, setting))
}

func (b *chosenBlueprint) explain(flaws []fieldpath.Flaw) error {
	if b.document != nil {
		return b.document.Explain(flaws)
	}
	return explainFlaws("Blueprint "+b.name, flaws)
}

func explainFlaws(where string, flaws []fieldpath.Flaw) error {
	errs := make([]error, len(flaws))
	for i, flaw := range flaws {
		errs[i] = fmt.Errorf("%s: %w", where, flaw)
	}
	return errors.Join(errs...)
}

// chooseBlueprint takes for a file what looks like one, so a stray file never replaces a named Blueprint.
func (a *app) chooseBlueprint(ctx context.Context, given string) (*chosenBlueprint, error) {
	if isFile(given) || strings.Contains(given, "/") {
		return a.blueprintFile(expandHome(given))
	}
	return a.namedBlueprint(ctx, given)
}

// isFile tells a file from NAMESPACE/NAME.
func isFile(given string) bool {
	return given == "-" || strings.IndexAny(given, "./~") == 0 || slices.Contains(yamlfile.Extensions, strings.ToLower(filepath.Ext(given)))
}

func (a *app) namedBlueprint(ctx context.Context, given string) (*chosenBlueprint, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	actions, builtin, err := blueprint.Find(ctx, a.api, a.namespace, given)
	if err != nil || actions != nil {
		return &chosenBlueprint{name: given, actions: actions, builtin: builtin}, err
	}
	kind, _ := scheme.Lookup("Blueprint")
	names, _ := a.names(ctx, kind)
	return nil, errs.New(errs.NotFound, "there is no Blueprint %q (for a file, write ./%[1]s); %s", given, errs.Suggest(given, append(names, blueprint.BuiltinNames()...)))
}

func (a *app) blueprintFile(path string) (*chosenBlueprint, error) {
	documents, err := yamlfile.Read(path, a.in)
	if err != nil {
		return nil, err
	}
	var found []*chosenBlueprint
	for i, document := range documents {
		if object, ok := document.Object.(*v1alpha1.Blueprint); ok {
			name := cmp.Or(object.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
			found = append(found, &chosenBlueprint{name: name, actions: object.Actions, inline: true, document: &documents[i]})
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%s holds %d Blueprints, and --blueprint needs one; store several with `belay apply -f`, and then name one", path, len(found))
	}
	return found[0], nil
}

// submission begins an ActionSet in the caller's surroundings.
func (a *app) submission(c *callFlags) (*submission, error) {
	if err := a.chooseHome(); err != nil {
		return nil, err
	}
	work := &submission{env: map[string][]byte{}}
	work.set.Spec.ServiceAccountName = v1alpha1.AccountName(c.pod.account)
	if !a.inCluster() {
		work.set.Spec.Local = caller(c.ignoreImages)
	} else if len(c.env) > 0 {
		work.set.Spec.Local = &v1alpha1.Caller{}
	}
	for _, variable := range c.env {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, usagef("--env %s: the variable is not set; export it, or write %[1]s=VALUE", name)
			}
		}
		work.env[name] = []byte(value)
	}
	return work, nil
}

// add completes a call from the flags, checks it against its Blueprint, and adds it to the work.
func (a *app) add(ctx context.Context, work *submission, flags *callFlags, chosen *chosenBlueprint, call v1alpha1.Action) (err error) {
	call.Blueprint, call.InlineBlueprint = chosen.name, nil
	if chosen.inline {
		if call.InlineBlueprint, err = blueprint.Inline(chosen.actions); err != nil {
			return err
		}
	}
	// Options inherited from a backup were meant for another action.
	call.Options = blueprint.Accepted(chosen.actions[call.Name], call.Options)
	if err := a.dropOverriddenServer(work, flags, chosen, &call); err != nil {
		return err
	}
	flags.layOver(&call)
	flags.pod.apply(&call)
	if err := chosen.check(&call, blueprint.SettingOf(&work.set.Spec, a.inCluster())); err != nil {
		return err
	}
	for name := range maps.Values(flags.secrets) {
		err = errors.Join(err, a.getReferenced(ctx, reference(name), &corev1.Secret{}))
	}
	for name := range maps.Values(flags.configMaps) {
		err = errors.Join(err, a.getReferenced(ctx, reference(name), &corev1.ConfigMap{}))
	}
	if isFile(flags.profile) && err == nil {
		if flags.profile, err = a.storeProfileFile(ctx, flags.profile); err != nil {
			return err
		}
		call.Profile = new(reference(flags.profile))
	} else if call.Profile != nil {
		// A Profile that the user may not read is left to the run.
		if missing := a.getReferenced(ctx, *call.Profile, &v1alpha1.Profile{}); errs.Is(missing, errs.NotFound) {
			err = errors.Join(err, missing)
		}
	}
	work.set.Spec.Actions = append(work.set.Spec.Actions, call)
	return err
}

func references(names pairsFlag) map[string]v1alpha1.ObjectReference {
	refs := map[string]v1alpha1.ObjectReference{}
	for key, name := range names {
		refs[key] = reference(name)
	}
	return refs
}

// reference reads [NAMESPACE/]NAME.
func reference(text string) v1alpha1.ObjectReference {
	if namespace, name, found := strings.Cut(text, "/"); found {
		return v1alpha1.ObjectReference{Namespace: namespace, Name: name}
	}
	return v1alpha1.ObjectReference{Name: text}
}

// toBeRegistered stands for a repository's name until the calls have been checked, so a refused one stores nothing.
const toBeRegistered = "-"

// startWith registers the repository for the calls that wait for it, and starts the work.
func (a *app) startWith(ctx context.Context, repository *chosenRepository, flags *startFlags, work *submission) (err error) {
	for i := range work.set.Spec.Actions {
		if call := &work.set.Spec.Actions[i]; call.Repository == toBeRegistered {
			repository.account = string(work.set.Spec.ServiceAccountName)
			if call.Repository, err = a.register(ctx, repository); err != nil {
				return err
			}
		}
	}
	return a.start(ctx, flags, work)
}

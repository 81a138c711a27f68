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

// bind adds the flags to a command. blueprintDefault ends the help text of --blueprint.
func (c *callFlags) bind(a *app, cmd *cobra.Command, blueprintDefault string) {
	cmd.Flags().StringVarP(&c.blueprint, "blueprint", "b", "", "a Blueprint's file or name"+blueprintDefault)
	completeFlag(cmd, "blueprint", a.completeNames("blueprint", cobra.ShellCompDirectiveDefault))
	c.bindInputs(a, cmd)
	cmd.Flags().StringArrayVar(&c.env, "env", nil, "pass `NAME[=VALUE]` to commands, masked in logs (repeatable)")
	cmd.Flags().BoolVar(&c.ignoreImages, "ignore-images", false, "run phases that name an image as local processes")
	c.pod.bind(cmd)
}

// bindInputs adds only the flags whose values templates can read.
func (c *callFlags) bindInputs(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.profile, "profile", "", "show a `PROFILE` to templates as .Profile: [NAMESPACE/]NAME, or a file")
	flags.Var(&c.options, "option", "set .Options.KEY for templates (repeatable)")
	flags.Var(&c.secrets, "secret", "show the Secret VALUE, which is [NAMESPACE/]NAME, to templates as .Secrets.KEY (repeatable)")
	flags.Var(&c.configMaps, "config-map", "show the ConfigMap VALUE, which is [NAMESPACE/]NAME, to templates as .ConfigMaps.KEY (repeatable)")
	completeFlag(cmd, "profile", a.completeNames("profile", cobra.ShellCompDirectiveDefault))
	completeFlag(cmd, "option", cobra.NoFileCompletions)
}

// applyInputs adds the options, Secrets, ConfigMaps and Profile of the flags to a call.
func (c *callFlags) applyInputs(call *v1alpha1.Action) {
	call.Options = merged(call.Options, c.options)
	call.Secrets = merged(call.Secrets, parseReferences(c.secrets))
	call.ConfigMaps = merged(call.ConfigMaps, parseReferences(c.configMaps))
	if c.profile != "" {
		call.Profile = new(parseReference(c.profile))
	}
}

// chosenBlueprint is a Blueprint together with where it came from, so that an error can point at a line of its file.
type chosenBlueprint struct {
	name    string
	actions blueprint.Actions
	// inline means that the Blueprint is not stored, so it travels in the ActionSet.
	inline     bool
	builtin    bool
	fromBackup bool
	document   *yamlfile.Document
}

// blueprintIn returns the Blueprint that a document holds.
func blueprintIn(document yamlfile.Document) *chosenBlueprint {
	object, _ := document.Object.(*v1alpha1.Blueprint)
	return &chosenBlueprint{name: object.Name, actions: object.Actions, document: &document}
}

// check validates a call against the Blueprint.
func (b *chosenBlueprint) check(call *v1alpha1.Action, setting blueprint.Setting) error {
	return b.explain(blueprint.ValidateCall(b.actions, call, setting))
}

// explain turns flaws into an error that says where in the Blueprint each one is.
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

// chooseBlueprint loads a Blueprint from a file or by name.
// Only an argument that looks like a path is read as a file, so a stray file never replaces a named Blueprint.
func (a *app) chooseBlueprint(ctx context.Context, given string) (*chosenBlueprint, error) {
	if isFile(given) || strings.Contains(given, "/") {
		return a.blueprintFile(expandHome(given))
	}
	return a.namedBlueprint(ctx, given)
}

// isFile reports whether an argument is a file rather than [NAMESPACE/]NAME.
func isFile(given string) bool {
	return given == "-" || strings.IndexAny(given, "./~") == 0 || slices.Contains(yamlfile.Extensions, strings.ToLower(filepath.Ext(given)))
}

// namedBlueprint returns the stored or built-in Blueprint with a name.
func (a *app) namedBlueprint(ctx context.Context, given string) (*chosenBlueprint, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	actions, builtin, err := blueprint.Find(ctx, a.api, a.namespace, given)
	if err != nil || actions != nil {
		return &chosenBlueprint{name: given, actions: actions, builtin: builtin}, err
	}
	kind, _ := scheme.Lookup("Blueprint")
	names, _ := a.listNames(ctx, kind)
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

// newSubmission starts an ActionSet with the user's working directory and environment variables.
func (a *app) newSubmission(c *callFlags) (*submission, error) {
	if err := a.resolveMode(); err != nil {
		return nil, err
	}
	work := &submission{env: map[string][]byte{}}
	work.set.Spec.ServiceAccountName = v1alpha1.AccountName(c.pod.serviceAccount)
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

// addCall completes a call from the flags, checks it against its Blueprint, and adds it to the submission.
func (a *app) addCall(ctx context.Context, work *submission, flags *callFlags, chosen *chosenBlueprint, call v1alpha1.Action) (err error) {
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
	flags.applyInputs(&call)
	flags.pod.apply(&call)
	if err := chosen.check(&call, blueprint.SettingOf(&work.set.Spec, a.inCluster())); err != nil {
		return err
	}
	for name := range maps.Values(flags.secrets) {
		err = errors.Join(err, a.getReferenced(ctx, parseReference(name), &corev1.Secret{}))
	}
	for name := range maps.Values(flags.configMaps) {
		err = errors.Join(err, a.getReferenced(ctx, parseReference(name), &corev1.ConfigMap{}))
	}
	if isFile(flags.profile) && err == nil {
		if flags.profile, err = a.storeProfileFile(ctx, flags.profile); err != nil {
			return err
		}
		call.Profile = new(parseReference(flags.profile))
	} else if call.Profile != nil {
		// A Profile that the user may not read is left to the run.
		if missing := a.getReferenced(ctx, *call.Profile, &v1alpha1.Profile{}); errs.Is(missing, errs.NotFound) {
			err = errors.Join(err, missing)
		}
	}
	work.set.Spec.Actions = append(work.set.Spec.Actions, call)
	return err
}

func parseReferences(names pairsFlag) map[string]v1alpha1.ObjectReference {
	refs := map[string]v1alpha1.ObjectReference{}
	for key, name := range names {
		refs[key] = parseReference(name)
	}
	return refs
}

// parseReference parses [NAMESPACE/]NAME.
func parseReference(text string) v1alpha1.ObjectReference {
	if namespace, name, found := strings.Cut(text, "/"); found {
		return v1alpha1.ObjectReference{Namespace: namespace, Name: name}
	}
	return v1alpha1.ObjectReference{Name: text}
}

// pendingRepository stands for a repository's name until the calls have been checked, so that a refused call stores nothing.
const pendingRepository = "-"

// startWithRepository registers the repository, names it in the calls that have a pending one, and starts the ActionSet.
func (a *app) startWithRepository(ctx context.Context, repository *chosenRepository, flags *startFlags, work *submission) (err error) {
	for i := range work.set.Spec.Actions {
		if call := &work.set.Spec.Actions[i]; call.Repository == pendingRepository {
			repository.serviceAccount = string(work.set.Spec.ServiceAccountName)
			if call.Repository, err = a.register(ctx, repository); err != nil {
				return err
			}
		}
	}
	return a.startActionSet(ctx, flags, work)
}

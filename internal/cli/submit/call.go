package submit

import (
	"context"
	"errors"
	"maps"
	"os"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/repo"
)

// CallFlags say which Blueprint to call, and with what.
type CallFlags struct {
	Blueprint, Profile           string
	Options, secrets, configMaps cmdline.Pairs
	env                          []string
	IgnoreImages                 bool
	Pod                          PodFlags
	// excludes are the values that make up the option exclude.
	excludes []string
}

// Bind adds the flags to a command. blueprintDefault ends the help text of --blueprint.
func (c *CallFlags) Bind(e *env.Env, cmd *cobra.Command, blueprintDefault string) {
	cmd.Flags().StringVarP(&c.Blueprint, "blueprint", "b", "", "a Blueprint's file or name"+blueprintDefault)
	cmdline.CompleteFlag(cmd, "blueprint", e.CompleteNames("blueprint", cobra.ShellCompDirectiveDefault))
	c.BindInputs(e, cmd)
	cmd.Flags().StringArrayVar(&c.env, "env", nil, "pass `NAME[=VALUE]` to commands, masked in logs (repeatable)")
	cmd.Flags().BoolVar(&c.IgnoreImages, "ignore-images", false, "run phases that name an image as local processes")
	c.Pod.bind(cmd)
}

// BindInputs adds only the flags whose values templates can read.
func (c *CallFlags) BindInputs(e *env.Env, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.Profile, "profile", "", "show a `PROFILE` to templates as .Profile: [NAMESPACE/]NAME, or a file")
	flags.Var(optionFlag{c}, "option", "set .Options.KEY for templates (repeatable)")
	flags.Var(&c.secrets, "secret", "show the Secret VALUE, which is [NAMESPACE/]NAME, to templates as .Secrets.KEY (repeatable)")
	flags.Var(&c.configMaps, "config-map", "show the ConfigMap VALUE, which is [NAMESPACE/]NAME, to templates as .ConfigMaps.KEY (repeatable)")
	cmdline.CompleteFlag(cmd, "profile", e.CompleteNames("profile", cobra.ShellCompDirectiveDefault))
	cmdline.CompleteFlag(cmd, "option", cobra.NoFileCompletions)
}

// ApplyInputs adds the options, Secrets, ConfigMaps and Profile of the flags to a call of the Blueprint.
func (c *CallFlags) ApplyInputs(call *v1alpha1.Action, chosen *manifest.Blueprint) {
	call.Options = cmdline.Merged(call.Options, c.Options)
	if _, isDatabase := chosen.Engine(); isDatabase && c.Options[OptionExclude] != "" {
		call.Options[OptionExclude] = strings.Join(c.excludes, ",")
	}
	call.Secrets = cmdline.Merged(call.Secrets, parseReferences(c.secrets))
	call.ConfigMaps = cmdline.Merged(call.ConfigMaps, parseReferences(c.configMaps))
	if c.Profile != "" {
		call.Profile = new(parseReference(c.Profile))
	}
}

// NewSubmission starts an ActionSet with the user's working directory and environment variables.
func NewSubmission(e *env.Env, c *CallFlags) (*Submission, error) {
	if err := e.ResolveMode(); err != nil {
		return nil, err
	}
	work := &Submission{Env: map[string][]byte{}}
	work.Set.Spec.ServiceAccountName = v1alpha1.AccountName(c.Pod.ServiceAccount)
	if !e.InCluster() {
		work.Set.Spec.Local = env.Caller(c.IgnoreImages)
	} else if len(c.env) > 0 {
		work.Set.Spec.Local = &v1alpha1.Caller{}
	}
	for _, variable := range c.env {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, cmdline.Usagef("--env %s: the variable is not set; export it, or write %[1]s=VALUE", name)
			}
		}
		work.Env[name] = []byte(value)
	}
	return work, nil
}

// AddCall completes a call from the flags, checks it against its Blueprint, and adds it to the submission.
func AddCall(ctx context.Context, e *env.Env, work *Submission, flags *CallFlags, chosen *manifest.Blueprint, call v1alpha1.Action) (err error) {
	call.Blueprint, call.InlineBlueprint = chosen.Name, nil
	if chosen.Inline {
		if call.InlineBlueprint, err = blueprint.Inline(chosen.Actions); err != nil {
			return err
		}
	}
	// Options inherited from a backup were meant for another action.
	call.Options = blueprint.Accepted(chosen.Actions[call.Name], call.Options)
	if err := dropOverriddenServer(e, work, flags, chosen, &call); err != nil {
		return err
	}
	flags.ApplyInputs(&call, chosen)
	flags.Pod.Apply(&call)
	if err := chosen.Check(&call, blueprint.SettingOf(&work.Set.Spec, e.InCluster())); err != nil {
		return err
	}
	err = CheckInputs(ctx, e, flags, &call)
	work.Set.Spec.Actions = append(work.Set.Spec.Actions, call)
	return err
}

// CheckInputs fails if a Secret, a ConfigMap or the Profile of the flags does not exist. It stores a Profile that is given as a file.
func CheckInputs(ctx context.Context, e *env.Env, flags *CallFlags, call *v1alpha1.Action) (err error) {
	for name := range maps.Values(flags.secrets) {
		err = errors.Join(err, e.GetReferenced(ctx, parseReference(name), &corev1.Secret{}))
	}
	for name := range maps.Values(flags.configMaps) {
		err = errors.Join(err, e.GetReferenced(ctx, parseReference(name), &corev1.ConfigMap{}))
	}
	if cmdline.IsFile(flags.Profile) && err == nil {
		if flags.Profile, err = manifest.StoreProfileFile(ctx, e, flags.Profile); err != nil {
			return err
		}
		call.Profile = new(parseReference(flags.Profile))
	} else if call.Profile != nil {
		// A Profile that the user may not read is left to the run.
		if missing := e.GetReferenced(ctx, *call.Profile, &v1alpha1.Profile{}); errs.Is(missing, errs.NotFound) {
			err = errors.Join(err, missing)
		}
	}
	return err
}

func parseReferences(names cmdline.Pairs) map[string]v1alpha1.ObjectReference {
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

// PendingRepository stands for a repository's name until the calls have been checked, so that a refused call stores nothing.
const PendingRepository = "-"

// StartWithRepository registers the repository, names it in the calls that have a pending one, and starts the ActionSet.
func StartWithRepository(ctx context.Context, e *env.Env, repository *repo.Repository, flags *StartFlags, work *Submission) (err error) {
	for i := range work.Set.Spec.Actions {
		if call := &work.Set.Spec.Actions[i]; call.Repository == PendingRepository {
			repository.ServiceAccount = string(work.Set.Spec.ServiceAccountName)
			if call.Repository, err = repo.Register(ctx, e, repository); err != nil {
				return err
			}
			repository.MarkOpened(&work.Set)
		}
	}
	return Start(ctx, e, flags, work)
}

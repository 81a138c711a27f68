package dashboard

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/shellword"
	"belay.dev/belay/internal/storage/backup"
)

// way is one way to restore a backup, as a command and as a Restore that does the same.
type way struct {
	// Key is part of the Restore's name.
	Key, Title, Note string
	Command, YAML    string
	Overwrites       bool

	source, to string
}

// nameable reports whether a backup's id is fit for a command and for an object's name. Any writer of a repository can choose an id.
var nameable = regexp.MustCompile(`^[0-9a-z]{1,40}$`).MatchString

// waysToRestore lists the ways that apply to a backup, the most careful first.
func (s *server) waysToRestore(view *backupView) []way {
	var ways []way
	if s.Scope.Cluster {
		ways = waysInCluster(view)
	} else {
		ways = waysOnMachine(view, filepath.Join(s.RestoreDir, "restored-"+view.ID))
	}
	for i := range ways {
		w := &ways[i]
		spec := v1alpha1.RestoreSpec{Repository: view.Repository, Backup: view.ID, Source: w.source, When: v1alpha1.RestoreNow}
		spec.To, spec.Overwrite, spec.AllowIncomplete = w.to, w.Overwrites, view.State == backup.Incomplete
		w.Command = s.Command(view.Namespace, restoreWords(&spec))
		w.YAML = restoreYAML(view.Namespace, "restore-"+view.ID+"-"+w.Key, &spec)
	}
	return ways
}

func waysOnMachine(view *backupView, directory string) []way {
	ways := []way{{Key: "aside", Title: "Into a new directory", Note: "This writes its files and dumps, and changes nothing else.", to: directory}}
	parts := backup.Folded(view.Parts)
	onePath := len(parts) == 1 && filepath.IsAbs(parts[0].Name) || !view.Listed && filepath.IsAbs(view.Source)
	if view.Members == nil && view.Blueprint != v1alpha1.BlueprintVolumes && (onePath || view.mayHaveRestoreAction()) {
		ways = append(ways, view.overOriginal())
	}
	return ways
}

func waysInCluster(view *backupView) (ways []way) {
	pvcs := slices.DeleteFunc(backup.Folded(slices.Clone(view.Parts)), func(part backup.Part) bool { return part.PVC == nil })
	aside := way{Key: "aside", Title: "Into a new PVC", Note: "This creates the PVC, and changes nothing else.", to: "pvc/restored-" + view.ID}
	// A Restore writes into its own namespace, which is not where the backup of another namespace belongs.
	madeHere := !view.Listed || view.Host == view.Namespace
	wholeNamespace := strings.HasPrefix(view.Source, "namespace/")
	switch {
	case madeHere && (wholeNamespace || strings.HasPrefix(view.Source, "objects/")):
		ways = append(ways, way{
			Key: "missing", Title: "Without overwriting",
			Note: "This brings back the objects and PVCs that were deleted from the namespace " + view.Namespace +
				". It replaces no data without your consent.",
		})
	case wholeNamespace:
	case len(pvcs) <= 1:
		ways = append(ways, aside)
	case madeHere:
		aside.source = "pvc/" + backup.PVCName(pvcs[0].Name)
		aside.Note += " The backup has several PVCs, and the source chooses one."
		ways = append(ways, aside)
	}
	if madeHere && (wholeNamespace || view.State != backup.External && view.mayHaveRestoreAction()) {
		ways = append(ways, view.overOriginal())
	}
	return ways
}

func (v *backupView) overOriginal() way {
	w := way{Key: "over", Title: "Over the original", Overwrites: true}
	w.Note = "This replaces the data of " + v.Source + ". What was written there since may be lost."
	if v.Listed && v.Blueprint != "" && blueprint.Builtin(v.Blueprint) == nil {
		w.Note += " It takes an action restore in the Blueprint " + v.Blueprint + "."
	}
	return w
}

// mayHaveRestoreAction is false if the backup's Blueprint is known to lack the action. A Blueprint that is not stored is only in the record.
func (v *backupView) mayHaveRestoreAction() bool {
	for i := range v.objects.Blueprints.Items {
		if stored := &v.objects.Blueprints.Items[i]; stored.Namespace == v.Namespace && stored.Name == v.Blueprint {
			_, restores := stored.Actions["restore"]
			return restores
		}
	}
	return !v.Listed || v.Blueprint != "" && v.Blueprint != blueprint.Files && (v.Record != "" || blueprint.Builtin(v.Blueprint) != nil)
}

func restoreWords(spec *v1alpha1.RestoreSpec) string {
	words := []string{"restore", spec.Backup, "--repository", spec.Repository}
	if spec.Source != "" {
		words = append(words, "--source", spec.Source)
	}
	if spec.To != "" {
		words = append(words, "--to", spec.To)
	}
	if spec.AllowIncomplete {
		words = append(words, "--allow-incomplete")
	}
	if spec.Overwrite {
		words = append(words, "--overwrite")
	}
	return quoteWords(words)
}

func restoreYAML(namespace, name string, spec *v1alpha1.RestoreSpec) string {
	text, _ := yaml.Marshal(map[string]any{ // It has only text and booleans.
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.KindRestore,
		"metadata": map[string]string{"name": name, "namespace": namespace}, "spec": spec,
	})
	return string(text)
}

// lookCommand returns the `belay ls` or `belay cat` for a path of a backup. An empty path stands for all of it.
func (s *server) lookCommand(view *backupView, verb, path string) string {
	words := slices.DeleteFunc([]string{verb, view.ID, path, "--repository", view.Repository}, func(word string) bool { return word == "" })
	if view.State == backup.Incomplete {
		words = append(words, "--allow-incomplete")
	}
	return s.Command(view.Namespace, quoteWords(words))
}

func quoteWords(words []string) string {
	for i, word := range words {
		words[i] = shellword.Quote(word)
	}
	return strings.Join(words, " ")
}

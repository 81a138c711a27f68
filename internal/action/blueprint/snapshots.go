package blueprint

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/fieldpath"
)

// A Blueprint in the Kopia style has `kando location` push, pull and delete snapshots, which Belay keeps in the action's repository.
// This file finds those calls in the text of its commands. kando itself refuses a call that the text does not show and that cannot work.

var (
	outputTemplate = regexp.MustCompile(`\bOutput\b[^}]*`)
	outputKey      = regexp.MustCompile(`[\w-]+`)
	// locationVerb, in the text that follows the word kando, matches up to the end of the line.
	locationVerb = regexp.MustCompile(`^[^\n]*?\blocation\s[^\n]*?\b(push|pull|delete)\s[^\n]*`)
	outputFlag   = regexp.MustCompile(`\s(?:--output-name|-o)[\s=]+["']?([\w-]*)`)
	snapshotFlag = regexp.MustCompile(`\s(?:--kopia-snapshot|-k)[\s=]`)
	kandoWord    = regexp.MustCompile(`\bkando\b`)
)

// OutputsRead lists the words with which an action's templates may name an output of a phase.
func OutputsRead(action *v1alpha1.BlueprintAction) []string {
	var keys []string
	for _, site := range sitesOf(nil, action) {
		uses := outputTemplate.FindAllString(site.text, -1)
		if site.phase > len(action.Phases) {
			if strings.Contains(site.text, ".Profile.Location.Type") || strings.Contains(site.text, ".RepositoryServer") {
				continue // This artifact asks whether there is a Kopia server, and does without a snapshot if there is none.
			}
			_, rest, _ := strings.Cut(site.text, "Output") // the key may be in the body of a with
			uses = []string{rest}
		}
		keys = append(keys, outputKey.FindAllString(strings.Join(uses, " "), -1)...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// locationCall is one `kando location` in a command.
type locationCall struct {
	phase phaseAtPath
	// arg is the argument of the phase that holds the command.
	arg, verb string
	// snapshot means that a push has an output that the action reads, or that a pull or a delete has --kopia-snapshot.
	snapshot bool
}

func locationCalls(at fieldpath.Path, action *v1alpha1.BlueprintAction) []locationCall {
	var calls []locationCall
	for _, phase := range phasesOf(at, action) {
		for _, arg := range sortedKeys(phase.Args) {
			for _, rest := range kandoWord.Split(commandText(phase.BlueprintPhase, arg), -1)[1:] {
				if found := locationVerb.FindStringSubmatch(rest); found != nil {
					calls = append(calls, locationCall{phase, arg, found[1], isSnapshot(action, found[1], found[0])})
				}
			}
		}
	}
	return calls
}

// commandText joins the words of an argument, and the lines that a backslash continues.
func commandText(phase *v1alpha1.BlueprintPhase, arg string) string {
	var text strings.Builder
	_, _ = mapperOf(phase, arg, func(word string) (string, error) {
		text.WriteString(word + " ")
		return word, nil
	}).decode(phase.Args[arg].Raw) // Validate reports an argument that does not decode
	return " " + strings.ReplaceAll(text.String(), "\\\n", " ")
}

func isSnapshot(action *v1alpha1.BlueprintAction, verb, line string) bool {
	if verb != "push" {
		return snapshotFlag.MatchString(line)
	}
	switch flag := outputFlag.FindStringSubmatch(line); {
	case flag == nil:
		return slices.Contains(OutputsRead(action), protocol.DefaultSnapshotOutput)
	case flag[1] == "": // a variable or a template gives the name
		return slices.ContainsFunc(slices.Collect(maps.Values(action.OutputArtifacts)), func(a v1alpha1.Artifact) bool { return a.KopiaSnapshot != "" })
	default:
		return slices.Contains(OutputsRead(action), flag[1])
	}
}

// StoresSnapshots reports whether an action of the Blueprint pushes a snapshot, and so needs a repository.
func StoresSnapshots(actions Actions) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(actions)), func(action v1alpha1.BlueprintAction) bool { return storesSnapshots(&action) })
}

func storesSnapshots(action *v1alpha1.BlueprintAction) bool {
	return slices.ContainsFunc(locationCalls(nil, action), locationCall.pushesSnapshot)
}

func (c locationCall) pushesSnapshot() bool { return c.snapshot && c.verb == "push" }

// usesRepository reports whether the call works on a snapshot. An empty --kopia-snapshot leaves a pull or a delete to its --path.
func (c locationCall) usesRepository(action *v1alpha1.BlueprintAction, call *v1alpha1.Action) bool {
	return c.snapshot && (storesSnapshots(action) || len(snapshotsRead(action, call)) > 0)
}

// snapshotsRead returns the kopiaSnapshot of each input artifact whose kopiaSnapshot the action may read.
func snapshotsRead(action *v1alpha1.BlueprintAction, call *v1alpha1.Action) []string {
	var texts []string
	for _, name := range sortedKeys(call.Artifacts) {
		whole := []string{name, "KopiaSnapshot"}
		selects := func(chain []string) bool { return len(chain) <= len(whole) && slices.Equal(chain, whole[:len(chain)]) }
		if text := call.Artifacts[name].KopiaSnapshot; text != "" && slices.ContainsFunc(ArtifactsRead(action), selects) {
			texts = append(texts, text)
		}
	}
	return texts
}

// onlySnapshots reports whether the action calls `kando location`, and only for snapshots. Those calls ignore their --profile.
func onlySnapshots(action *v1alpha1.BlueprintAction, call *v1alpha1.Action) bool {
	calls := locationCalls(nil, action)
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(c locationCall) bool { return !c.usesRepository(action, call) })
}

// SnapshotBackup returns the id of the backup that a call's kopiaSnapshot artifacts are in, or nothing.
func SnapshotBackup(call *v1alpha1.Action) string {
	for _, name := range sortedKeys(call.Artifacts) {
		if snapshot, err := protocol.ParseSnapshot(call.Artifacts[name].KopiaSnapshot); err == nil {
			return snapshot.Backup
		}
	}
	return ""
}

func validateSnapshots(at fieldpath.Path, action *v1alpha1.BlueprintAction, call *v1alpha1.Action) []fieldpath.Flaw {
	for _, c := range locationCalls(at, action) {
		if !c.usesRepository(action, call) {
			continue
		}
		if problem := c.problem(action, call); problem != "" {
			return []fieldpath.Flaw{c.phase.path.Flawf("%s", problem)}
		}
	}
	return nil
}

// problem says why a call on a snapshot cannot work, or nothing.
func (c locationCall) problem(action *v1alpha1.BlueprintAction, call *v1alpha1.Action) string {
	var backups []string
	for _, text := range snapshotsRead(action, call) {
		snapshot, err := protocol.ParseSnapshot(text)
		if err != nil && c.verb != "push" {
			return err.Error()
		}
		backups = append(backups, snapshot.Backup)
	}
	chosen := func(id string) bool { return strings.HasPrefix(id, call.Backup) }
	switch {
	case strings.HasPrefix(c.phase.Func, "KubeExec") || c.arg == "initCommand" || c.arg == "backgroundCommand":
		return protocol.SnapshotNeedsWorker
	case call.Repository == "":
		return protocol.SnapshotNeedsRepository
	case c.verb != "push" && len(backups) > 0 && !slices.ContainsFunc(backups, chosen):
		return "the action's kopiaSnapshot artifact is in the backup " + backups[0] + ", not in " + call.Backup +
			"; leave out --backup, and choose the backup with --from or with `belay restore`"
	}
	return ""
}

package migrate

import (
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/testkit"
)

func theirs(kind, name, body string) string {
	return fmt.Sprintf("---\napiVersion: cr.kanister.io/v1alpha1\nkind: %s\nmetadata: {name: %s, namespace: kanister, uid: u, creationTimestamp: '2026-03-01T02:00:00Z'}\n%s\n", kind, name, body)
}

// theirRun has the empty fields that Kanister's clients write.
func theirRun(name, status string) string {
	return theirs("ActionSet", name, `spec:
  actions:
  - name: backup
    blueprint: dump
    preferredVersion: ""
    podOverride: null
    object: {apiVersion: "", group: "", kind: statefulset, name: db, namespace: shop, resource: ""}
    profile: {apiVersion: "", group: "", kind: "", name: "", resource: ""}
    repositoryServer: {name: ""}
`+status)
}

const kopiaProfile = "location: {type: kopia}\ncredential: {type: kopia, kopiaServerSecret: {username: u}}"

func TestKanistersFinishedRunsBecomeHistory(t *testing.T) {
	result, err := try(theirRun("good", `status:
  state: complete
  progress: {percentCompleted: "100", lastTransitionTime: '2026-03-01T02:05:00Z'}
  actions:
  - phases: [{name: stop, state: complete, output: {count: 3, path: a/1}, progress: {estinatedTimeSeconds: 0}}]
    deferPhase: {name: "", state: ""}
    artifacts: {dump: {keyValue: {path: a/1}}}`)+theirRun("bad", `status:
  state: failed
  error: {message: '{"message": "the task failed", "cause": {"message": "login canary-1 refused\nstdout: canary-2"}}'}
  actions: [{phases: [{name: stop, state: failed}], artifacts: {dump: {keyValue: {path: '{{ .Time }}'}}}}]`)+
		theirRun("busy", "status: {state: running}")+theirRun("new", "")+
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: canary-1}}", Options{})
	testkit.Must(t, err)
	testkit.Equal(t, names(result), []string{"ActionSet/bad", "ActionSet/good", "ActionSet/new"})
	wantNotes(t, result, `"busy" `+passedOver+"*running", `"new"*status`, `Secret "login"`)
	sets := all[*v1alpha1.ActionSet](result)
	wantYAML(t, sets[0].Spec.History, `{operator: Kanister, state: failed, startTime: '2026-03-01T02:00:00Z',
  error: 'the task failed: login *** refused', actions: [{phases: [{name: stop, state: failed}]}]}`)
	wantYAML(t, sets[1], `{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: good, namespace: kanister}, spec: {
  actions: [{name: backup, blueprint: dump, object: {kind: statefulset, name: db, namespace: shop}}],
  history: {operator: Kanister, state: complete, startTime: '2026-03-01T02:00:00Z', endTime: '2026-03-01T02:05:00Z', actions: [{
    phases: [{name: stop, state: complete, output: {count: '3', path: a/1}}], artifacts: {dump: {keyValue: {path: a/1}}}}]}}}`)
}

func TestKanistersBlueprintsMeanWhatKubectlMadeOfThem(t *testing.T) {
	result := convert(t, theirs("Blueprint", "dump", `actions:
  backup:
    type: StatefulSet
    phases:
    - {func: ScaleWorkload, args: {replicas: 0, waitForReady: no}}
    - {name: dump, func: KubeTask, args: {image: i, command: [chmod, 0755, yes], podOverride: {volumes: [{name: v, secret: {defaultMode: 0400}}]}}}`), Options{})
	wantYAML(t, all[*v1alpha1.Blueprint](result)[0].Actions["backup"].Phases, `[
  {name: phase-1, func: ScaleWorkload, args: {replicas: 0, waitForReady: false}},
  {name: dump, func: KubeTask, args: {image: i, command: [chmod, '0755', 'yes'], podOverride: {volumes: [{name: v, secret: {defaultMode: 256}}]}}}]`)
}

func TestKanistersObjectsThatCannotBeConverted(t *testing.T) {
	for text, want := range map[string]string{
		theirs("Profile", "p", kopiaProfile):                                             "in.yaml:5: location.type:*Kopia*Profile",
		theirs("RepositoryServer", "r", ""):                                              "kind:*Kopia",
		strings.Replace(theirRun("a", ""), `{name: ""}`, "{name: r}", 1):                 "repositoryServer:*Kopia",
		theirRun("a", "status: {state: Done}"):                                           "status.state:*Kanister",
		theirs("Profile", "p", "location: {type: gcs, buckt: b}"):                        `"bucket"`,
		theirs("Blueprint", "b", "actions: {a: {phases: [{name: p, func: KubeTasks}]}}"): `"KubeTask"`,
	} {
		if _, err := try(text, Options{}); err == nil || !testkit.HasNames(err.Error(), want) {
			t.Errorf("%s got %v\nwant %s", text, err, want)
		}
	}
	// Nobody can leave an object out of a cluster.
	result := convert(t, theirs("Profile", "kopia", kopiaProfile)+theirs("Profile", "gcs", "location: {type: gcs, bucket: b}")+theirRun("new", ""), Options{Source: kanister.Source{Live: true}})
	testkit.Equal(t, names(result), []string{"Profile/gcs"})
	wantNotes(t, result, `"kopia" `+passedOver+"*location.type:*Kopia", `"new" `+passedOver+"*Kanister")
}

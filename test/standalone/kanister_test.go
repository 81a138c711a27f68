package standalone_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/testkit"
)

const kanisterBlueprint = `apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: ledger}
actions:
  backup:
    outputArtifacts:
      dump: {keyValue: {path: 'ledger/{{ .Time | date "150405.000000" }}'}}
    phases:
    - func: KubeTask
      name: dump
      args:
        image: example.invalid/tools
        command:
        - sh
        - -ec
        - |
          touch dumping; until [ -e go ]; do sleep 0.02; done
          cat ledger.txt | kando location push --profile '{{ toJson .Profile }}' --path 'ledger/{{ .Time | date "150405.000000" }}' -
  restore:
    inputArtifactNames: [dump]
    phases:
    - func: KubeTask
      name: load
      args:
        image: example.invalid/tools
        command: [kando, location, pull, -p, '{{ toJson .Profile }}', -s, '{{ .ArtifactsIn.dump.KeyValue.path }}', restored.txt]
`

const kanisterProfile = `apiVersion: cr.kanister.io/v1alpha1
kind: Profile
metadata: {name: store}
location: {type: s3Compliant, bucket: bucket, endpoint: '%s', prefix: old}
skipSSLVerify: true
credential: {type: keyPair, keyPair: {idField: id, secretField: key, secret: {apiVersion: v1, kind: Secret, name: keys}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {id: dummy, key: canary-key}}
`

func kanisterSet(name, status string) string {
	return `apiVersion: cr.kanister.io/v1alpha1
kind: ActionSet
metadata: {name: ` + name + `, namespace: default}
spec:
  actions:
  - {name: backup, blueprint: ledger, preferredVersion: "", object: {kind: Namespace, name: default}, profile: {name: store}}
` + status
}

const kanisterSuccess = `status: {state: complete, actions: [{phases: [{name: dump, state: complete}], artifacts: {dump: {keyValue: {path: ledger/1}}}}]}`

func (s *store) endpoint() string {
	return strings.TrimSuffix(strings.TrimPrefix(s.url, "s3:"), "/bucket/backups")
}

func (m machine) withKanisterFiles() *store {
	s := m.newStore()
	m.Write("blueprint.yaml", kanisterBlueprint)
	m.Write("profile.yaml", fmt.Sprintf(kanisterProfile, s.endpoint()))
	m.Write("ledger.txt", "all entries")
	return s
}

func TestKanistersFilesRunAsTheyAre(t *testing.T) {
	m := newMachine(t)
	m.withKanisterFiles()
	m.Write("set.yaml", kanisterSet("monday", ""))
	files := []string{"-f", "set.yaml", "-f", "blueprint.yaml", "-f", "profile.yaml"}

	shown := m.Belay(append([]string{"validate", "--render"}, files...)...).OK("phase dump: KubeTask", `"prefix":"old"`, `"Secret":"***"`)
	if strings.Contains(shown.Out+shown.Err, "canary") || testkit.Exists(m.Home) {
		t.Fatal("rendering has shown a key, or stored something")
	}
	m.Belay("validate", "--render", "-f", "blueprint.yaml", "--action", "restore").OK("-p '<toJson .Profile>' -s <.ArtifactsIn.dump.KeyValue.path> restored.txt")

	// The artifact is rendered by another daemon than the command was, and has to name the same path.
	m.Belay(append([]string{"run", "--ignore-images", "--detach"}, files...)...).OK("actionset/monday")
	m.AwaitFile("dumping")
	m.KillDaemon()
	m.Write("go", "")
	m.Belay("wait", "monday").OK("Artifact dump: path=ledger/")
	m.Belay("run", "restore", "--from", "monday").OK()
	equal(t, m.Read("restored.txt"), "all entries")

	m.Belay("run", "backup", "-b", "blueprint.yaml", "--ignore-images").Exits(1, ".Profile", "--profile")
	m.JSON("run", "backup", "-b", "blueprint.yaml", "--ignore-images", "--profile", "stor").Because(errs.NotFound, `"stor"`, `"store"`)
	m.Belay("run", "backup", "-b", "blueprint.yaml", "--ignore-images", "--profile", "profile.yaml", "-n", "other").OK("profile/store created")
	m.Write("kopia.yaml", strings.Replace(m.Read("profile.yaml"), "s3Compliant", "kopia", 1))
	m.Belay("apply", "-f", "kopia.yaml").OneLine("kopia.yaml:4", "Kopia", "s3Compliant", "kando backup-stream")
}

func TestAProfileIsCreatedWithItsSecret(t *testing.T) {
	m := newMachine(t)
	s := m.withKanisterFiles()
	m.Write("go", "")
	create := []string{"profile", "create", "s3compliant", "main", "--bucket", "bucket", "--prefix", "new", "--endpoint", s.endpoint(), "--skip-ssl-verify"}
	m.With("AWS_SECRET_ACCESS_KEY=").Belay(create...).Exits(2, "--secret-key-file")
	m.Belay(create...).OK("profile/main created")
	m.Belay(create...).OneLine("delete profile main")
	m.Belay("run", "backup", "-b", "blueprint.yaml", "--ignore-images", "--profile", "main").OK()
	equal(t, len(s.files(t, "new/ledger/")), 1)
	equal(t, testkit.Decode[v1alpha1.Profile](m.JSON("wait", "profile/main").OK()).Name, "main")
	m.Belay("delete", "secret", "profile-main").OK()
	m.JSON("wait", "profile/main").Refused(errs.NotFound, `"profile-main"`)
}

// plantKanister makes the machine's API a cluster in which Kanister has these objects.
func (m machine) plantKanister(objects ...string) (api client.Client) {
	m.T.Helper()
	m.serve()
	m.Write("kubeconfig", m.Belay("kubeconfig", "--static").OK().Out)
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(m.Read("kubeconfig")))
	testkit.Must(m.T, err)
	for _, text := range objects {
		object := &unstructured.Unstructured{}
		testkit.Must(m.T, yaml.Unmarshal([]byte(text), object))
		object.SetNamespace("default")
		definition := &apiextensionsv1.CustomResourceDefinition{}
		testkit.Must(m.T, yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: %ss.cr.kanister.io}, spec: {group: cr.kanister.io, scope: Namespaced,
  names: {plural: %[1]ss, kind: %s}, versions: [{name: v1alpha1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(object.GetKind()), object.GetKind()), definition))
		api, err = client.New(config, client.Options{Scheme: scheme.Scheme()})
		testkit.Must(m.T, err)
		testkit.Must(m.T, client.IgnoreAlreadyExists(api.Create(m.T.Context(), definition)))
		testkit.Eventually(m.T, "the kind is served", func() bool { return api.Create(m.T.Context(), object) == nil })
	}
	return api
}

func TestKanistersHistoryRestoresAndNeverRuns(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.withKanisterFiles().put(t, "old/ledger/1", "last year's entries")
	profile, secret, _ := strings.Cut(m.Read("profile.yaml"), "---\n")
	api := m.plantKanister(kanisterBlueprint, profile, kanisterSet("good", kanisterSuccess), kanisterSet("busy", "status: {state: running}"),
		kanisterSet("bad", "status: {state: failed, error: {message: canary-key was refused}}"))
	m.Write("secret.yaml", secret)
	m.Belay("apply", "-f", "secret.yaml").OK()
	inCluster := func(args ...string) testkit.Result {
		return m.With("KUBECONFIG=kubeconfig").Start(filepath.Join(m.Bin, "belay"), args...).End()
	}

	m.Write("belay.yaml", inCluster("import").OK(`"busy"`, "*** was refused").Out)
	m.Belay("apply", "-f", "belay.yaml").OK("blueprint/ledger created", "profile/store created", "actionset/good created")
	equal(t, m.set("good").Spec.History.Operator, "Kanister")
	m.JSON("get", "actionset/busy").Because(errs.NotFound)
	m.Belay("run", "restore", "--from", "good", "--ignore-images").OK()
	equal(t, m.Read("restored.txt"), "last year's entries")

	m.Belay("wait", "good").OK("Artifact dump: path=ledger/1")
	warned := m.set("good")
	warned.Status.Actions[0].Phases[0].Warnings = []string{"the key is a public one"}
	testkit.Must(t, api.Status().Update(t.Context(), &warned))
	warning := m.Belay("wait", "good").OK().Err
	testkit.Contains(t, warning, "dump", "the key is a public one")
	equal(t, strings.Count(warning, "\n"), 1)
	m.JSON("wait", "bad").Because(errs.Failed, "Kanister", "*** was refused")
	m.Belay("retry", "bad").OneLine("Kanister", "run backup --blueprint ledger")
	m.Belay("run", "restore", "--from", "bad").OneLine(string(v1alpha1.StateFailed), "--from", string(v1alpha1.StateComplete))

	// The files that the runs were started from have no status.
	m.Write("good.yaml", kanisterSet("good", ""))
	m.Write("busy.yaml", kanisterSet("busy", ""))
	inCluster("apply", "-f", "good.yaml", "-f", "busy.yaml").OK("actionset/good", "actionset/busy", string(v1alpha1.StateRunning))
	m.JSON("get", "actionset/busy").Because(errs.NotFound)
	inCluster("run", "-f", "good.yaml").OneLine("good.yaml", "belay apply -f", "--name")
	status := m.set("good").Status
	equal(t, []string{string(status.State), status.Progress.PercentCompleted}, []string{string(v1alpha1.StateComplete), "100.00"})
	m.Belay("delete", "actionset", "good", "bad").OK()
	m.wantAbsent("dumping")
}

// The folder holds Blueprints that are not ours to keep, such as those of github.com/kanisterio/blueprints.
func TestAFolderOfKanistersBlueprints(t *testing.T) {
	folder := os.Getenv("KANISTER_BLUEPRINTS")
	if folder == "" {
		t.Skip("KANISTER_BLUEPRINTS names no folder")
	}
	m := newMachine(t)
	m.Belay("validate", "-f", folder).OK("blueprint/")
	m.Belay("validate", "-f", folder, "--render").OK("action backup")
}

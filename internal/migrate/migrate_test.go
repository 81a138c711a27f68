package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/testkit"
)

func sample() string { return testkit.Read("testdata/shop.yaml") }

func TestNotesNameTheFileTheLineAndTheField(t *testing.T) {
	result := convert(t, sample(), Options{})
	testkit.Equal(t, names(result), []string{"Blueprint/orders", "Repository/" + result.Objects[1].GetName(), "Schedule/nightly", "Schedule/nightly-orders"})
	wantNotes(t, result, "in.yaml:47: spec.prune."+sooner, "in.yaml:47: spec.prune.retention."+implicit,
		`in.yaml:64:*PreBackupPod "orders"`, "in.yaml:77: spec.pod.spec.containers[client].command: "+notCarried)
}

// An unknown field is put beside each of the sample's own.
func TestNoFieldVanishes(t *testing.T) {
	lines, field := strings.Split(sample(), "\n"), regexp.MustCompile(`^( *)\w+:`)
	for i, line := range lines {
		if indent := field.FindStringSubmatch(line); indent != nil {
			result, err := try(strings.Join(slices.Insert(slices.Clone(lines), i, indent[1]+"novel: 1"), "\n"), Options{})
			testkit.Must(t, err)
			if !regexp.MustCompile(fmt.Sprintf(`in.yaml:%d: \S*novel: %s`, i+1, notCarried)).MatchString(fmt.Sprint(result.Notes)) && !strings.Contains(printed(t, result), "novel") {
				t.Errorf("a field before line %d (%s) has vanished", i+1, line)
			}
		}
	}
}

func TestTheSameObjectsGiveTheSameResult(t *testing.T) {
	want := printed(t, convert(t, sample(), Options{}))
	documents := strings.Split(sample(), "---\n")
	slices.Reverse(documents)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(sample(), "\n", "\r\n"))
	dump := "apiVersion: v1\nkind: List\nitems:\n"
	for _, document := range documents {
		document = strings.Replace(document, "metadata:\n", "status: {conditions: []}\nmetadata:\n  uid: u\n  resourceVersion: '7'\n  finalizers: [k8up.io/schedule]\n"+
			"  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}\n", 1)
		dump += "- " + strings.ReplaceAll(document, "\n", "\n  ") + "\n"
	}
	for name, text := range map[string]string{"in another order": strings.Join(documents, "---\n"), "from Windows": utf16, "from kubectl": dump} {
		result, err := try(text, Options{})
		if got := printed(t, result); err != nil || got != want {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
}

func TestOtherKindsAreNeverPrinted(t *testing.T) {
	result := convert(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: vault}\nstringData: {phrase: canary}\n---\napiVersion: a.example/v1\nkind: Backup\n"+
		object("Snapshot", "s")+object("Archive", "a")+object("Schedule", "e"), Options{})
	testkit.Equal(t, names(result), nil)
	wantNotes(t, result, `in.yaml:1:*Secret "vault"`, "a.example/v1 "+passedOver, `Snapshot "s" `+passedOver, `Archive "a" `+passedOver, `Schedule "e" `+passedOver)
}

func TestMetadata(t *testing.T) {
	const check = "apiVersion: k8up.io/v1\nkind: Check\nmetadata: {generateName: c-, labels: {team: a, app.kubernetes.io/instance: x}, annotations: {meta.helm.sh/release-name: x}}\n"
	notes := []string{"generateName:* c", "app.kubernetes.io/instance: " + notCarried, "meta.helm.sh/release-name: " + notCarried}
	result := convert(t, check, Options{Repository: "main", Namespace: "blog"})
	wantYAML(t, result.Objects[0].GetLabels(), "{team: a}")
	testkit.Equal(t, result.Objects[0].GetNamespace(), "blog")
	wantNotes(t, result, notes...)
	wantNotes(t, convert(t, check, Options{Repository: "main"}), append(notes, "metadata.namespace:*default")...)
}

func TestWhatCannotBeConvertedSafely(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{object("Backup", "a"), "in.yaml:5: spec.backend:*--repository"},
		{object("Backup", "a", "backend: {s3: {bucket: b}}"), "spec.backend.s3.endpoint:"},
		{object("Backup", "a", "backend: {rest: {url: 'https://me:canary@h/'}}"), "rest.url:*userSecretRef"},
		{object("Backup", "a", "backend: {local: {mountPath: here}}"), `mountPath:*"here"`},
		{object("Backup", "a", "backend: {repoPasswordSecretRef: {name: v}, local: {mountPath: /r}}"), "repoPasswordSecretRef:*key"},
		{object("Backup", "a", "backend: {envFrom: [{prefix: A}], local: {mountPath: /r}}"), "secretRef*configMapRef"},
		{object("Backup", "a", "backend: s3"), "spec.backend:*map"},
		{object("Backup", "a", backend, "tags: x", "tags: z"), "spec.tags:*twice"},
		{object("Backup", "a", backend, "x: &x [*x, *x]"), safeyaml.ErrLimit.Error()},
		{object("Backup", "a", backend, "resources: {limits: {memory: lots}}"), "spec.resources: quantities must match"},
		{object("Backup", "a", backend) + object("Backup", "a", backend), "in.yaml:9: metadata.name:*Backup a*in.yaml:2"},
		{object("Backup", "A_", backend), `in.yaml:4: metadata.name:*"A_"`},
		{object("Prune", "a", backend, "retention: {keepLast: many}"), "keepLast:*number"},
		{object("Prune", "a", backend, "retention: {keepTags: legal}"), "keepTags:*list"},
		{object("Schedule", "a", backend, daily, prune("keepDaily: 1"), "podConfigRef: {name: p}") +
			object("PodConfig", "p", "template: {spec: {containers: [{name: c, env: [{name: KEEP_WITHIN, value: 1y}]}]}}"), "env[KEEP_WITHIN]:*keepWithin"},
		{object("Schedule", "a", backend, "backup: {}"), "spec.backup.schedule:"},
		{object("Schedule", "a", backend, "check: {schedule: 'TZ=Mars/Base @daily'}"), "check.schedule:*Mars/Base"},
		{object("Restore", "a", backend, "restoreMethod: {s3: {}}"), "restoreMethod.s3:*--to"},
		{object("Restore", "a", backend), "claimName:*PVC"},
		{object("Restore", "a", backend, directory, "restoreTimeFilter: 2026-03"), "restoreTimeFilter:*snapshot"},
		{object("Restore", "a", backend, directory, "tags: [x]"), "tags:*snapshot"},
		{object("Restore", "a", backend, directory, "paths: [/shop-db.sql]"), "paths:*/data/PVC"},
		{object("Restore", "a", backend, directory, "snapshot: ab"), `snapshot:*"ab"`},
		{object("PreBackupPod", "a", `backupCommand: "sh -c 'x"`), "spec.backupCommand:"},
		{object("PreBackupPod", "a", "backupCommand: x"), "containers:*image"},
		{object("Shedule", "a"), `kind:*"Shedule"*"Schedule"`},
		{strings.Replace(object("Backup", "a"), "/v1", "/v2", 1), "apiVersion:*k8up.io/v1"},
		{strings.Replace(object("Backup", "a", backend), "shop", "blog", 1), "metadata.namespace:*blog*-n*shop"},
		{"replicas: 2\n", "in.yaml:1:*apiVersion*kind"},
	} {
		result, err := try(c.text+object("Check", "sound", backend), Options{Namespace: "shop"})
		if err == nil || !testkit.HasNames(err.Error(), c.want) || strings.Contains(err.Error(), "canary") || result.Objects != nil {
			t.Errorf("%s got %v\nwant %s", c.text, err, c.want)
		}
	}
	if _, err := try("apiVersion: v1\nkind: Secret\n", Options{}); err == nil {
		t.Error("an input with nothing of K8up's is no error")
	}
}

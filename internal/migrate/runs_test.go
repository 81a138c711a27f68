package migrate

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/testkit"
)

const (
	dumpSpec  = "backupCommand: dump, pod: {spec: {containers: [{name: c, image: i}]}}"
	atOnce    = `Prune "*snapshots`
	directory = "restoreMethod: {folder: {claimName: data}}"
)

func TestRuns(t *testing.T) {
	const (
		backup  = "name: backup, blueprint: volumes, object: {kind: Namespace, name: shop}"
		restore = "name: restore, blueprint: volumes"
		starts  = "claimName:*restore.overwrite: true"
	)
	for name, c := range map[string]struct {
		kind, spec, want string
		notes            []string
	}{
		"Backup": {"Backup", "tags: [x], keepJobs: 2", backup, []string{"tags: " + notCarried, "keepJobs: " + notCarried}},
		"Backup as root": {
			"Backup", "podSecurityContext: {runAsUser: 0}, resources: {requests: {cpu: 0.5}}",
			backup + ", options: {root: 'true'}, podOverride: {containers: [{name: container, resources: {requests: {cpu: 500m}}}]}", nil,
		},
		"Check": {"Check", "podSecurityContext: {runAsUser: 7}", "name: check, blueprint: belay-maintenance, podOverride: {securityContext: {runAsUser: 7}}", nil},
		"Prune": {"Prune", "retention: {keepLast: 2, tags: [x]}", "name: prune, blueprint: belay-maintenance, options: {host: shop, keepLast: '2', keepDaily: '14', tags: x}", []string{implicit, atOnce}},
		"Prune with keepTags": {
			"Prune", "retention: {keepDaily: 2, keepTags: [x]}", "name: prune, blueprint: belay-maintenance", []string{"keepTags: " + notCarried},
		},
		"Restore by id": {
			"Restore", directory + ", snapshot: 01234567, delete: true, tags: [x], podSecurityContext: {runAsUser: 7, runAsGroup: 8, fsGroup: 9}",
			restore + ", backup: '01234567', restore: {to: pvc/data, delete: true}, options: {runAsUser: '7', runAsGroup: '8'}, podOverride: {securityContext: {fsGroup: 9}}",
			[]string{starts, "tags: " + notCarried},
		},
		"Restore of the latest": {
			"Restore", directory, restore + ", object: {kind: PersistentVolumeClaim, name: data}, restore: {to: pvc/data}", []string{starts, "latest*pvc/data"},
		},
		"Restore of some files of another claim": {
			"Restore", directory + ", paths: [/data/old], restoreFilter: /img, delete: true",
			restore + ", object: {kind: PersistentVolumeClaim, name: old}, restore: {to: pvc/data, include: [/img]}", []string{starts, "latest*pvc/old", "delete: " + notCarried},
		},
		"a PodConfig that is not there": {"Backup", "podConfigRef: {name: gone}", backup, []string{`podConfigRef*PodConfig "gone"*-f`}},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, object(c.kind, "a", "activeDeadlineSeconds: 3600", c.spec), Options{Repository: "main"})
			wantYAML(t, all[*v1alpha1.ActionSet](result)[0].Spec, "{timeout: 1h, actions: [{repository: main, "+c.want+"}]}")
			wantNotes(t, result, c.notes...)
		})
	}
}

func TestWhatHasRunDoesNotRunAgain(t *testing.T) {
	restore := object("Restore", "a", backend, directory)
	withMeta := func(more string) string { return strings.Replace(restore, "name: a,", "name: a, "+more+",", 1) }
	for _, c := range []struct{ text, want string }{
		{restore + "status: {finished: true}", passedOver + "*finished*status"},
		{restore + "status: {conditions: [{type: Completed, status: 'True', reason: Failed}]}", passedOver + "*finished*status"},
		{restore + "status: {started: true}", passedOver + "*started*status"},
		{object("Restore", "a", "restoreMethod: {s3: {}}") + "status: {finished: true}", passedOver + "*finished*status"},
		{withMeta("ownerReferences: [{apiVersion: k8up.io/v1, kind: Schedule, name: s}]"), passedOver + "*Schedule"},
		{withMeta("labels: {k8up.io/schedule-name: s}"), passedOver + "*Schedule"},
		{withMeta("deletionTimestamp: '2026-01-01T00:00:00Z'"), passedOver + "*metadata.deletionTimestamp"},
	} {
		result := convert(t, c.text, Options{})
		testkit.Equal(t, names(result), nil)
		wantNotes(t, result, c.want)
	}
}

func TestPodConfig(t *testing.T) {
	result := convert(t, object("Backup", "a", "podConfigRef: {name: p}, resources: {limits: {cpu: 1, memory: 1Gi}}, backend: {local: {mountPath: /repo}}")+
		object("PodConfig", "unused")+object("PodConfig", "p", `template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {disk: ssd}, nodeSelecter: {},
			volumes: [{name: r, persistentVolumeClaim: {claimName: nas}}, {name: x, secret: {secretName: x, defaultMode: 0440}}],
			containers: [{name: any, image: mine, resources: {limits: {memory: 2Gi}}, volumeMounts: [{name: r, mountPath: /repo}], env: [
			{name: RESTIC_PASSWORD, valueFrom: {secretKeyRef: {name: vault, key: phrase}}}, {name: RESTIC_COMPRESSION, value: max}, {name: STATS_URL, value: x}]}]}}`), Options{})
	wantYAML(t, all[*v1alpha1.Repository](result)[0].Spec, "{url: 'claim:nas', keysFrom: ["+key("password", "vault", "phrase")+"]}")
	action := all[*v1alpha1.ActionSet](result)[0].Spec.Actions[0]
	wantYAML(t, action.PodLabels, "{a: b}")
	wantYAML(t, action.PodOverride, `{nodeSelector: {disk: ssd}, volumes: [{name: x, secret: {secretName: x, defaultMode: 288}}],
		containers: [{name: container, resources: {limits: {cpu: '1', memory: 2Gi}}}]}`)
	wantNotes(t, result, "65532", `PodConfig "unused" `+passedOver, "nodeSelecter: "+notCarried+`*"nodeSelector"`,
		"image: "+notCarried, "env[RESTIC_COMPRESSION]: "+notCarried, "env[STATS_URL]: "+notCarried)
}

func TestPreBackupPod(t *testing.T) {
	result := convert(t, object("Backup", "now")+object("Schedule", "s", daily, prune("keepDaily: 7"))+object("PreBackupPod", "mysql",
		`backupCommand: "sh -c 'dump --format {{.Name}} | gzip'", fileExtension: .sql.gz`,
		"pod: {spec: {containers: [{name: db, image: 'maria:11', command: [sleep, 1d], env: [{name: A, value: '{{{'}]}, {name: proxy, image: p}]}}"), Options{Repository: "main"})
	testkit.Equal(t, names(result), []string{"Blueprint/mysql-dump", "ActionSet/now", "Schedule/s", "Schedule/s-mysql"})
	args, err := new(blueprint.Params).Args(&all[*v1alpha1.Blueprint](result)[0].Actions["backup"].Phases[0])
	testkit.Must(t, err)
	wantYAML(t, args, `{image: 'maria:11', command: [kando, backup-stream, shop-db.sql.gz, --, sh, -c, 'dump --format {{.Name}} | gzip'], podOverride: {
		containers: [{name: container, resources: {}, env: [{name: A, value: '{{{'}]}], initContainers: [{name: proxy, image: p, resources: {}, restartPolicy: Always}]}}`)
	const action = "{name: backup, blueprint: mysql-dump, repository: main}"
	wantYAML(t, all[*v1alpha1.ActionSet](result)[0].Spec.Actions[1], action)
	wantYAML(t, all[*v1alpha1.Schedule](result)[1].Spec, "{schedule: '@daily', action: "+action+", retention: {keepDaily: 7, adopt: {host: shop, paths: [/shop-db.sql.gz]}}}")
	wantNotes(t, result, sooner, "Blueprint mysql-dump", "containers[db].command: "+notCarried, "containers[proxy]:*initContainers")
}

func TestACommandHasTheWordsThatK8upGaveIt(t *testing.T) {
	for command, want := range map[string][]string{
		`sh -c "dump -p\$1 a\\b"`:        {"sh", "-c", `dump -p\$1 a\\b`},
		`pg_dump --table="Orders" a\.b`:  {"pg_dump", `--table="Orders"`, `a\.b`},
		`dump --password=it's ''`:        {"dump", "--password=it's", ""},
		"sh  -c\t'one\n\"two\" three'\n": {"sh", "-c", "one\n\"two\" three"},
	} {
		result := convert(t, object("PreBackupPod", "db", strings.Replace(dumpSpec, "dump", strconv.Quote(command), 1)), Options{})
		var got []string
		testkit.Must(t, json.Unmarshal(all[*v1alpha1.Blueprint](result)[0].Actions["backup"].Phases[0].Args["command"].Raw, &got))
		testkit.Equal(t, got[slices.Index(got, "--")+1:], want)
	}
}

package restore

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/testkit"
)

// bases has base backups that ended on the first and the second of March, and a dump from after them.
func bases() (catalogue backup.Catalogue) {
	for day := 1; day <= 2; day++ {
		b := made(fmt.Sprint("base", day), "statefulset/pg", "postgres")
		b.Parts[0].Base = &backup.Base{Time: time.Date(2027, 3, day, 0, 0, 0, 0, time.UTC), Directory: "/bitnami/postgresql/data", Image: "pg:18"}
		catalogue.Backups = append(catalogue.Backups, b)
	}
	catalogue.Backups = append(catalogue.Backups, made("dump", "statefulset/pg", "postgres"))
	return catalogue
}

func postgresSet(t *testing.T, name string, replicas int, container string) *appsv1.StatefulSet {
	var set appsv1.StatefulSet
	testkit.Must(t, yaml.UnmarshalStrict(fmt.Appendf(nil, `{metadata: {name: %s, namespace: shop}, spec: {replicas: %d, selector: {},
  volumeClaimTemplates: [{metadata: {name: data}}], template: {spec: {containers: [{name: exporter}, {name: postgres, %s}]}}}}`, name, replicas, container), &set))
	return &set
}

func TestRecoveryFindsItsBaseAndItsDirectory(t *testing.T) {
	const (
		noon     = "at: '2027-03-01 12:00 +00:00'"
		bitnami  = "volumeMounts: [{name: data, mountPath: /bitnami/postgresql}]"
		official = "env: [{name: PGDATA, value: /pg/18}], volumeMounts: [{name: data, mountPath: /pg, subPath: db}]"
	)
	for name, c := range map[string]struct {
		spec     string
		replicas int
		want     string
	}{
		"in place":                  {noon, 1, "base1 belay-recover pvc/data-pg-0, as /data"},
		"the latest moment":         {"at: latest", 1, "base2 belay-recover pvc/data-pg-0, as /data"},
		"a base by its id":          {"backup: base1", 1, "base1 belay-recover pvc/data-pg-0, as /data"},
		"another image":             {noon + ", to: statefulset/other", 1, "base1 belay-recover pvc/data-other-0, as /db/18"},
		"a new PVC":                 {noon + ", to: pvc/copy", 1, "base1 belay-recover pvc/copy, as /data"},
		"replicas follow a primary": {noon, 2, "base1 postgres the server statefulset/pg"},
		"one table":                 {noon + ", options: {table: orders}", 1, "base1 postgres the server statefulset/pg"},
	} {
		t.Run(name, func(t *testing.T) {
			facts := factsFor(t, bases(), "source: statefulset/pg, "+c.spec, postgresSet(t, "pg", c.replicas, bitnami), postgresSet(t, "other", 1, official))
			plan := mustMake(t, facts)
			step := plan.Steps[0]
			testkit.Equal(t, step.Backup+" "+step.Blueprint+" "+step.Destination, c.want)
			testkit.Equal(t, plan.Actions[0].Options["at"] != "", true)
		})
	}
}

func TestMomentWithNoBaseIsRefused(t *testing.T) {
	for cause, spec := range map[string]v1alpha1.RestoreSpec{
		"no earlier moment": {At: "2027-02-28T00:00:00Z"},
		"base2 ended":       {At: "2027-03-01T12:00:00Z", Backup: "base2"},
		"one moment only":   {At: "latest", Backup: "dump"},
	} {
		_, _, err := Choose(bases(), backup.Query{}, &spec, dbserver.Settings{})
		testkit.Because(t, err, errs.NoMatch, cause)
	}
}

func TestMomentNeverTakesAnotherServersBase(t *testing.T) {
	catalogue := bases()
	for i, port := range []string{"5001", "5002", "5003"} {
		catalogue.Backups[i].Source, catalogue.Backups[i].Server = "blueprint/postgres", "db:"+port
	}
	choose := func(at, port string) (backup.Backup, error) {
		spec := v1alpha1.RestoreSpec{At: at}
		if port != "" {
			spec.Options = map[string]string{"host": "db", "port": port}
		}
		chosen, _, err := Choose(catalogue, backup.Query{}, &spec, dbserver.Settings{Options: spec.Options})
		return chosen, err
	}
	const between = "2027-03-01T12:00:00Z"
	chosen, err := choose("latest", "5001")
	testkit.Must(t, err)
	testkit.Equal(t, chosen.ID, "base1")
	_, err = choose(between, "5002")
	testkit.Because(t, err, errs.NoMatch, "base2 ended")
	_, err = choose(between, "5003")
	testkit.Because(t, err, errs.NoMatch, "one moment only")
	_, err = choose(between, "")
	testkit.Because(t, err, errs.Ambiguous, "3 servers")
}

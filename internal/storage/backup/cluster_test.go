package backup

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// volumeRun is a run that copied claims.
func volumeRun(run Run, hour int, options map[string]string, pvcs ...string) []restic.Snapshot {
	run.Host, run.ActionSet, run.StartTime = "shop", "set", time.Unix(int64(hour)*3600, 0).UTC()
	record := Record{FormatVersion: FormatVersion, Run: run, Options: options}
	var snapshots []restic.Snapshot
	for _, pvc := range pvcs {
		part := Part{Kind: Directory, Name: VolumePath(pvc), Live: true, PVC: &PVCShape{Size: "1Gi", Labels: map[string]string{"app": "a, b"}}}
		snapshot := restic.Snapshot{ID: pvc + run.ID, Hostname: run.Host, Paths: []string{part.Name}, Tags: run.PartTags(part), Summary: restic.Summary{Files: 1}}
		snapshots, record.Parts = append(snapshots, snapshot), append(record.Parts, partOf(snapshot))
	}
	return append(snapshots, restic.Snapshot{ID: "r" + run.ID, Hostname: run.Host, Tags: record.tags()})
}

func TestNamespaceIsGoodOnlyWithEveryMember(t *testing.T) {
	web := volumeRun(Run{ID: "1111", Source: "statefulset/web", Group: "9999", GroupSize: 2}, 1, nil, "a")
	idle := volumeRun(Run{ID: "2222", Source: "pvc/b", Group: "9999", GroupSize: 2}, 2, nil, "b")
	for want, catalogue := range map[string]Catalogue{
		"good [2222 1111] true": catalogueOf(web, idle), "incomplete [2222 1111] true": catalogueOf(web, idle[:1]), "incomplete [1111] true": catalogueOf(web),
	} {
		whole, err := catalogue.Select(Query{ID: "set", AllowIncomplete: true})
		if got := fmt.Sprint(whole.State, " ", whole.Members, whole.Live); err != nil || got != want || whole.Source != "namespace/shop" {
			t.Errorf("got %s of %s (%v), want %s", got, whole.Source, err, want)
		}
	}
}

func TestNamespaceWithANewerMemberIsForgottenOnlyByForce(t *testing.T) {
	member := volumeRun(Run{ID: "1111", Source: "pvc/a", Group: "9999", GroupSize: 1}, 1, nil, "a")
	record := member[len(member)-1]
	record.Tags[slices.Index(record.Tags, "belay.record=1")] = "belay.record=2"
	catalogue := catalogueOf(member)
	whole, err := catalogue.Select(Query{ID: "9999", AllowIncomplete: true})
	if err != nil {
		t.Fatal(err)
	}
	if objection := catalogue.Objection(whole); !errs.Is(objection, errs.Protected) {
		t.Error("the objection is", objection)
	}
}

func TestLatestInACluster(t *testing.T) {
	catalogue := catalogueOf(
		volumeRun(Run{ID: "1111", Source: "pvc/a", Blueprint: "volumes"}, 1, map[string]string{"root": "true"}, "a"),
		volumeRun(Run{ID: "2222", Source: "statefulset/db", Blueprint: "volumes"}, 2, nil, "a", "b"),
		volumeRun(Run{ID: "3333", Source: "statefulset/db", Blueprint: "postgres"}, 3, nil, "x"),
		volumeRun(Run{ID: "4444", Source: "statefulset/db", Blueprint: "postgres"}, 4, map[string]string{"database": "blog"}, "x"),
	)
	for why, c := range map[string]struct {
		query Query
		want  string
	}{
		"a claim is found in its workload's backup":  {Query{Source: "pvc/a"}, "2222"},
		"how it was read does not pick an older one": {Query{Source: "pvc/a", Options: map[string]string{"root": "true"}}, "2222"},
		"a Blueprint gets its own kind of backup":    {Query{Source: "statefulset/db", Blueprint: "volumes"}, "2222"},
		"a whole server has each database":           {Query{Source: "statefulset/db", Blueprint: "postgres", Options: map[string]string{"database": "shop"}}, "3333"},
		"one database's own is newer":                {Query{Source: "statefulset/db", Options: map[string]string{"database": "blog"}}, "4444"},
	} {
		c.query.ID, c.query.Host = Latest, "shop"
		if got, err := catalogue.Select(c.query); err != nil || got.ID != c.want {
			t.Errorf("%s: got %s (%v), want %s", why, got.ID, err, c.want)
		}
	}
	if pvc := catalogue.Backups[0].Parts[0].PVC; pvc == nil || pvc.Labels["app"] != "a, b" {
		t.Error("the claim came back from its tag as", pvc)
	}
}

package overview_test

import (
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

const database = "{kind: StatefulSet, name: db}"

var owner = overview.Owner{Namespace: "shop", Installation: "ours"}

func hoursAgo(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }

// stored is the backup that good makes, as a listing has it.
func stored(hours int, changes ...func(*backup.Backup)) backup.Backup {
	b := backup.Backup{State: backup.Good, Run: backup.Run{
		ID: fmt.Sprint("b", hours), Installation: "ours", Namespace: "shop", Host: "shop", Source: "statefulset/db", StartTime: hoursAgo(hours),
	}}
	for _, change := range changes {
		change(&b)
	}
	return b
}

// listed is a Repository that was listed some hours ago.
func listed(name string, hours int, backups ...backup.Backup) *v1alpha1.Repository {
	repository, _ := parse[v1alpha1.Repository]("metadata: {name: " + name + "}").(*v1alpha1.Repository)
	repository.Status.Listing = owner.Summarize(backup.Listed{Time: hoursAgo(hours), Catalogue: backup.Catalogue{Backups: backups}})
	return repository
}

// into has a run use another Repository.
func into(repository string, object client.Object) client.Object {
	set, _ := object.(*v1alpha1.ActionSet)
	set.Spec.Actions[0].Repository = repository
	return set
}

func TestTheRepositoryDecidesTheLastGoodBackup(t *testing.T) {
	incomplete := func(b *backup.Backup) { b.State = backup.Incomplete }
	at := func(place string, repository *v1alpha1.Repository) client.Object {
		repository.Status.Place = place
		return repository
	}
	partial, damaged := listed("main", 1), listed("main", 1, stored(5))
	partial.Status.Listing.Partial = true
	damaged.Status.Conditions = parse[v1alpha1.Repository]("status: {" + condition("Damaged", "True", "Found") + "}").(*v1alpha1.Repository).Status.Conditions

	for name, c := range map[string]struct {
		objects []client.Object
		want    string
	}{
		"a backup that is listed stays":    {[]client.Object{good(9, database), good(5, database), listed("main", 1, stored(9), stored(5))}, "statefulset/db 5h ago"},
		"one that restic forgot is lost":   {[]client.Object{good(9, database), good(5, database), listed("main", 1, stored(9))}, "statefulset/db 9h ago; Warning actionset/h5 BackupLost"},
		"so is one that a repair emptied":  {[]client.Object{good(5, database), listed("main", 1, stored(5, incomplete))}, "statefulset/db none; Error actionset/h5 BackupLost"},
		"an earlier listing cannot say so": {[]client.Object{good(5, database), listed("main", 7, stored(9))}, "statefulset/db 5h ago"},
		"nor can a partial one":            {[]client.Object{good(5, database), partial}, "statefulset/db 5h ago"},
		"a backup needs no run on record":  {[]client.Object{good(9, database), listed("main", 1, stored(9), stored(5))}, "statefulset/db 5h ago"},
		"a run from the future is no loss, and not the last": {[]client.Object{
			good(-50, database), good(5, database), listed("main", 1, stored(-50), stored(5, func(b *backup.Backup) { b.Sequence = hoursAgo(-50).UnixMicro() + 1 })),
		}, "statefulset/db 5h ago"},
		"nor does it outlive its backup": {[]client.Object{good(-50, database), listed("main", 1)}, "statefulset/db none; Error actionset/h-50 BackupLost"},
		"the backups of others do not count": {[]client.Object{listed("main", 1,
			stored(9), stored(7, func(b *backup.Backup) { b.Namespace, b.Host = "blog", "blog" }), stored(5, func(b *backup.Backup) { b.Purpose = backup.PurposeFailedState }),
		)}, "statefulset/db 9h ago"},
		"a listing counts for each name of the repository": {[]client.Object{
			good(5, database), at("here", listed("main", 4, stored(5))), at("here", listed("url-1", 1)),
		}, "statefulset/db none; Error actionset/h5 BackupLost"},
		"and not for a replica": {[]client.Object{good(5, database), at("here", listed("main", 4, stored(5))), at("there", listed("url-1", 1))}, "statefulset/db 5h ago"},
		"a sound repository beats a damaged one": {[]client.Object{good(5, database), damaged, listed("offsite", 1, stored(9))},
			"statefulset/db 9h ago; Error repository/main Found"},
		"a Schedule's last success is no backup": {[]client.Object{
			parse[v1alpha1.Schedule]("metadata: {name: s}, spec: {action: {" + backupOf + database + "}}, status: {observedGeneration: 1, lastSuccess: '" + ago(5) + "'}"), listed("main", 1),
		}, "statefulset/db none"},
	} {
		t.Run(name, func(t *testing.T) { testkit.Equal(t, describe(build(t, c.objects...)), c.want) })
	}
}

func TestNoSuccessHidesAnotherFailure(t *testing.T) {
	other := func(spec string) client.Object {
		object := schedule(database, spec, "")
		object.SetName("t")
		return object
	}
	placed := func(object client.Object) client.Object {
		object.(*v1alpha1.ActionSet).Status.Actions[0].RepositoryPlace = "here"
		return object
	}
	of := func(server string, object client.Object) client.Object {
		object.(*v1alpha1.ActionSet).Status.Actions[0].Server = server
		return object
	}
	offsite := listed("offsite", 100)
	for name, c := range map[string]struct {
		objects []client.Object
		want    string
	}{
		"a backup to another repository": {[]client.Object{into("offsite", bad(9, database)), good(5, database)}, "statefulset/db 5h ago; Warning actionset/h9 CommandFailed"},
		"for as long as it takes, if that has backups": {[]client.Object{offsite, into("offsite", good(60, database)), into("offsite", bad(50, database)), good(5, database)},
			"statefulset/db 5h ago; Warning actionset/h50 CommandFailed"},
		"a mistyped repository expires":       {[]client.Object{into("mian", bad(50, database)), good(5, database)}, "statefulset/db 5h ago"},
		"the same repository by another name": {[]client.Object{placed(into("url-1", bad(9, database))), placed(good(5, database))}, "statefulset/db 5h ago"},
		"a drill in another repository": {[]client.Object{good(9, database), into("offsite", drill(5, "failed")), drill(4, "complete")},
			"statefulset/db 9h ago drilled:false; Error actionset/h5 DrillFailed"},
		"a backup of another server": {[]client.Object{of("a:1", good(40, database)), of("a:1", bad(30, database)), of("b:1", good(5, database))},
			"statefulset/db,server=a:1 40h ago; statefulset/db,server=b:1 5h ago; Warning actionset/h30 CommandFailed"},
		"the same server by another name": {[]client.Object{of("localhost:1", bad(9, database)), of("127.0.0.1:1", good(5, database))}, "statefulset/db 5h ago"},
		"every Schedule is suspended":     {[]client.Object{schedule(database, "suspend: true", ""), other("suspend: true")}, "statefulset/db none; Warning schedule/s Suspended; Warning schedule/t Suspended"},
		"another Schedule has taken over": {[]client.Object{schedule(database, "suspend: true", ""), other("")}, "statefulset/db none"},
	} {
		t.Run(name, func(t *testing.T) { testkit.Equal(t, describe(build(t, c.objects...)), c.want) })
	}
}

func TestListedBackupsAreNamedAsTheirRunsAre(t *testing.T) {
	for _, text := range []string{
		"blueprint: postgres, options: {host: a, port: '1', database: d, user: u}",
		"blueprint: postgres, object: " + database + ", options: {host: a, database: d}",
		"blueprint: volumes, object: {kind: StatefulSet, name: db, namespace: blog}",
		"blueprint: volumes, object: {kind: Namespace, name: blog}",
		"blueprint: belay-objects, object: {kind: Objects, name: blog}",
	} {
		call := &run(1, "complete", text).(*v1alpha1.ActionSet).Spec.Actions[0]
		made := backup.Backup{Run: backup.Run{Source: call.Source(), Host: call.Object.NamespaceOr("shop")}, Options: call.Options}
		testkit.Equal(t, owner.SourceOf(made), overview.SourceOf(call, "shop"))
	}
}

func TestAnyBackupIsJudgedByTheWholeListing(t *testing.T) {
	whole := backup.Listed{Time: hoursAgo(4), Catalogue: backup.Catalogue{Backups: []backup.Backup{stored(7, func(b *backup.Backup) { b.State = backup.Incomplete }), stored(5)}}}
	var states []backup.State
	for _, hours := range []int{9, 7, 5, 3} {
		saved := &overview.Backup{ID: fmt.Sprint("b", hours), Time: hoursAgo(hours), Repository: "main"}
		states = append(states, overview.NewCatalogue(&v1alpha1.Repository{}, whole).Judge(saved, now))
	}
	testkit.Equal(t, states, []backup.State{backup.Gone, backup.Incomplete, backup.Good, backup.Good})
}

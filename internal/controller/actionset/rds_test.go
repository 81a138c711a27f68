package actionset

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/fakerds"
)

var denied = fakerds.Fault{Status: http.StatusForbidden, Code: "AccessDenied"}

func TestRDSSnapshot(t *testing.T) {
	eachTopology(t, func(w *rdsWorld) {
		w.start(createSnapshot)
		outputs, made := w.succeeds(), w.aws.All(w.snapshot)[1]
		testkit.Equal(w, outputs, map[string]string{
			"snapshotID": made.Name, "instanceID": "shop", "allocatedStorage": "20GiB", "securityGroupID": "- sg-1\n- sg-2\n", "dbSubnetGroup": "private",
		})
		testkit.Equal(w, made.Status+" "+made.Data, "available today's")
		testkit.Equal(w, w.aws.Signer(), "dummy-id/eu-west-1")
		w.wantFiguresOnTheWay(2)
	})
}

func TestRDSMakesEachChangeOnce(t *testing.T) {
	t.Parallel()
	mishaps := map[string]func(*rdsWorld){
		"lost replies": func(w *rdsWorld) { w.aws.Meddle(writes(fakerds.Fault{LoseReply: true})) },
		"restarts":     func(w *rdsWorld) { w.crashing = true },
		// The next look shows nothing, so the request is sent again.
		"late effects": func(w *rdsWorld) { w.aws.Meddle(writes(fakerds.Fault{LoseReply: true, Delay: 3 * tick})) },
	}
	for name, c := range map[string]struct{ phase, ofInstance, ofCluster string }{
		"create": {createSnapshot, "CreateDBSnapshot shop-ID", "CreateDBClusterSnapshot shop-ID"},
		"delete": {deleteSnapshot, "DeleteDBSnapshot monday", "DeleteDBClusterSnapshot monday"},
		"export": {
			exportSnapshot, "RestoreDBInstanceFromDBSnapshot shop-belay-ID, DeleteDBInstance shop-belay-ID",
			"RestoreDBClusterFromSnapshot shop-belay-ID, CreateDBInstance shop-belay-ID-1, DeleteDBInstance shop-belay-ID-1, DeleteDBCluster shop-belay-ID",
		},
		"restore": {
			restoreSnapshot, "DeleteDBInstance shop, RestoreDBInstanceFromDBSnapshot shop",
			"DeleteDBInstance reader, DeleteDBInstance writer, DeleteDBCluster shop, RestoreDBClusterFromSnapshot shop, CreateDBInstance writer, CreateDBInstance reader",
		},
	} {
		for mishap, arrange := range mishaps {
			t.Run(name+" with "+mishap, func(t *testing.T) {
				eachTopology(t, func(w *rdsWorld) {
					arrange(w)
					w.start(c.phase)
					w.succeeds()
					w.wantOnlyShop()
					testkit.Equal(w, w.changes(), w.either(c.ofInstance, c.ofCluster))
				})
			})
		}
	}
}

func TestRDSBacksOffWhileThrottled(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, action := range []string{"Describe", "Create"} {
		t.Run(action, func(t *testing.T) {
			w := newRDSWorld(t, single)
			w.aws.Meddle(only(action, fakerds.Throttled))
			w.start(createSnapshot)
			began := w.clock.Now()
			w.until(func() bool { return w.clock.Since(began) > 3*time.Minute })
			before := w.aws.Requests()
			w.until(func() bool { return w.clock.Since(began) > 5*time.Minute })
			// A try at a write is five requests, with the reads before and after it. Two minutes hold two tries, and perhaps a read of a third.
			if asked, most := w.aws.Requests()-before, map[string]int{"Describe": 2, "Create": 12}[action]; asked == 0 || asked > most {
				t.Fatalf("it asked %d times in two minutes; want 1 to %d", asked, most)
			}
			testkit.Contains(t, w.phase().Waiting.Message, "Throttling")
			w.aws.Meddle(nil)
			w.succeeds()
		})
	}
}

func TestRDSDeadlineNamesTheLastError(t *testing.T) {
	w := newRDSWorld(t, single)
	// A failed read must not pass for a snapshot that is gone.
	w.aws.Meddle(only("Describe", fakerds.Fault{Status: http.StatusInternalServerError, Code: "InternalFailure"}))
	w.start(deleteSnapshot, "timeout: 1m")
	w.fails("DeadlineExceeded", "monday", "InternalFailure")
}

func TestRDSPassDoesNotWaitForAWS(t *testing.T) {
	w := newRDSWorld(t, single)
	answer := make(chan struct{})
	defer close(answer)
	w.aws.Meddle(func(string) fakerds.Fault {
		<-answer
		return fakerds.Fault{}
	})
	w.sessions = &rds.Sessions{}
	w.start(createSnapshot, "timeout: 20s")
	w.fails("DeadlineExceeded", "AWS")
}

func TestRDSSendsNothingOnceInterrupted(t *testing.T) {
	w := newRDSWorld(t, single)
	w.aws.Meddle(writes(fakerds.Throttled))
	w.start(restoreSnapshot)
	w.until(func() bool { return strings.Contains(w.waits, "Throttling") })
	w.aws.Meddle(nil)
	w.interrupt("run")
	w.fails("Interrupted")
	testkit.Equal(t, w.changes(), "")
}

func TestRDSRetryAsksAgain(t *testing.T) {
	w := newRDSWorld(t, single)
	w.aws.Meddle(writes(denied))
	w.start("retries: 1, " + createSnapshot)
	w.until(func() bool { return w.phase().RetryTime != nil })
	w.aws.Meddle(nil)
	w.succeeds()
	testkit.Equal(t, w.changes(), "CreateDBSnapshot shop-ID")
}

func TestRDSFailures(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for name, c := range map[string]struct {
		phase        string
		arrange      func(*rdsWorld)
		reason, text string
	}{
		"snapshot fails":     {createSnapshot, func(w *rdsWorld) { w.aws.Doom(fakerds.Snapshot, "failed") }, "NotReady", "failed*The fake has doomed it"},
		"restore fails":      {restoreSnapshot, func(w *rdsWorld) { w.aws.Doom(fakerds.Instance, "incompatible-restore") }, "NotReady", "incompatible-restore"},
		"stopped source":     {createSnapshot, shopIs("stopped"), "NotReady", "shop*stopped"},
		"stopped target":     {loadDump, shopIs("stopped"), "NotReady", "shop*stopped"},
		"no permission":      {createSnapshot, func(w *rdsWorld) { w.aws.Meddle(writes(denied)) }, "Forbidden", "docs/rds.md"},
		"quota":              {createSnapshot, func(w *rdsWorld) { w.aws.Meddle(writes(fakerds.Fault{Status: 400, Code: "SnapshotQuotaExceeded"})) }, "Failed", "SnapshotQuotaExceeded"},
		"automated snapshot": {deleteSnapshot, func(w *rdsWorld) { w.aws.Put(fakerds.Thing{Kind: fakerds.Snapshot, Name: "monday", Automated: true}) }, "Invalid", "automated"},
		"wrong dbEngine":     {strings.Replace(createSnapshot, "ENGINE", "aurora", 1), nil, "NotFound", "cluster shop*dbEngine"},
		"export of MySQL":    {strings.Replace(exportSnapshot, "ENGINE", "aurora-mysql", 1), nil, "Invalid", "PostgreSQL"},
		// To AWS, no name means all of them.
		"empty snapshotID":    {"func: DeleteRDSSnapshot, args: {snapshotID: ''}", nil, "Invalid", "snapshotID"},
		"empty instanceID":    {"func: CreateRDSSnapshot, args: {instanceID: ''}", nil, "Invalid", "instanceID"},
		"snapshotID*backupID": {"func: RestoreRDSSnapshot, args: {instanceID: shop}", nil, "Invalid", "nothing to restore"},
		"bad region":          {with(createSnapshot, "region: Ireland"), nil, "Invalid", "eu-west-1"},
		"unknown Secret":      {with(createSnapshot, "credentialsSource: secret, credentialsSecret: aws"), nil, "MissingKey", "credentialsSecret"},
		"ambient identity":    {with(createSnapshot, "credentialsSource: eks_service_account"), nil, "Forbidden", "BELAY_AMBIENT_CREDENTIALS"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRDSWorld(t, single)
			if c.arrange != nil {
				c.arrange(w)
			}
			w.start(c.phase)
			w.fails(c.reason, c.text)
		})
	}
}

func shopIs(status string) func(*rdsWorld) {
	return func(w *rdsWorld) {
		shop := w.shop()
		shop.Status = status
		w.aws.Put(shop)
	}
}

func TestRDSAssumesTheRoleOfASecret(t *testing.T) {
	w := newRDSWorld(t, single)
	w.create(&corev1.Secret{}, "role", "stringData: {aws_access_key_id: other-id, aws_secret_access_key: other-secret, role: 'arn:aws:iam::123456789012:role/backup'}")
	w.start("objects: {aws: {kind: Secret, name: role}}, " + with(deleteSnapshot, "credentialsSource: secret, credentialsSecret: aws, region: us-east-2"))
	w.succeeds()
	testkit.Equal(t, w.aws.Signer(), "assumed/us-east-2")
	testkit.Equal(t, len(w.phase().Warnings), 0)
}

func TestRDSWarnsOfNothingToDelete(t *testing.T) {
	w := newRDSWorld(t, single)
	w.start(strings.Replace(deleteSnapshot, "monday", "sunday", 1))
	w.succeeds()
	testkit.Contains(t, strings.Join(w.phase().Warnings, ""), "sunday")
}

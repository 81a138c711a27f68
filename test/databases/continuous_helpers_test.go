//go:build e2e

package databases_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit"
)

// protection is a server that a continuous Schedule protects.
type protection struct {
	user
	live postgres
}

// protect returns once a moment can be recovered. continuous is the content of the Schedule's field.
func protect(u user, live postgres, continuous string) protection {
	u.T.Helper()
	p := protection{u, live}
	u.PlantRepository(repo)
	u.Belay("repository", "create", "main", "--url", repo).OK()
	u.StartBelay("serve").AwaitServing()
	p.apply(continuous)
	p.awaitRecoverable(time.Now())
	return p
}

func (p protection) apply(continuous string) {
	p.Write("schedule.yaml", fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: pg}, stringData: {password: %q}}
---
{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: pg}, spec: {schedule: '@yearly', continuous: {%s}, retention: {keepLast: 1},
  action: {name: backup, blueprint: postgres, repository: main, options: {port: '%s', secret: pg}}}}`, password, continuous, p.live.port))
	p.Belay("apply", "-f", "schedule.yaml").OK()
}

func (p protection) status() v1alpha1.ScheduleStatus {
	p.T.Helper()
	return testkit.Decode[v1alpha1.Schedule](p.Belay("get", "schedule/pg", "-o", "json").OK()).Status
}

func (p protection) awaitStatus(what string, holds func(v1alpha1.ScheduleStatus) bool) (status v1alpha1.ScheduleStatus) {
	p.T.Helper()
	defer func() {
		if p.T.Failed() {
			p.T.Logf("%+v\n%+v", status.Conditions, status.Continuous)
		}
	}()
	testkit.Eventually(p.T, what, func() bool {
		time.Sleep(300 * time.Millisecond) // each look starts a process
		status = p.status()
		return holds(status)
	})
	return status
}

func (p protection) awaitRecoverable(moment time.Time) v1alpha1.ScheduleStatus {
	p.T.Helper()
	return p.awaitStatus("the moment can be recovered", func(s v1alpha1.ScheduleStatus) bool {
		return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionRecoverable) && s.Recoverable[len(s.Recoverable)-1].To.After(moment)
	})
}

// recoverTo recovers into a new folder, whose server has not been started.
func (p protection) recoverTo(t *testing.T, at string) (postgres, testkit.Result) {
	t.Helper()
	into := postgres{newServer(t), p.live.flavor}
	output(t, into.command("mkdir", "data"))
	return into, p.Belay("restore", "-r", "main", "--at", at, "--to", filepath.Join(into.dir, "data"))
}

// askAt recovers a moment, and asks the recovered server.
func (p protection) askAt(t *testing.T, at, query string) string {
	t.Helper()
	into, result := p.recoverTo(t, at)
	result.OK("The data is as of")
	testkit.Contains(t, output(t, into.command(into.program("pg_controldata"), "data")), " shut down\n")
	into.start()
	defer func() {
		into.stop()
		testkit.Must(t, os.RemoveAll(into.dir))
	}()
	return into.sql("postgres", query)
}

// signalCollector signals the processes of the collector that this test's daemon has started.
func (p protection) signalCollector(signal syscall.Signal) {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		dir := filepath.Dir(path)
		if strings.HasSuffix(testkit.Read(path), "postgres\x00collect\x00") && strings.Contains(testkit.Read(dir+"/environ"), p.Dir) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			_ = syscall.Kill(pid, signal)
		}
	}
}

func (p protection) archiveSide(side string) string {
	found, _ := filepath.Glob(p.Path(repo + "/wal-*-" + side))
	equal(p.T, len(found), 1)
	return found[0]
}

func now() string { return wal.FormatMoment(time.Now()) }

// commit is a transaction of a ledger, which was committed between two times.
type commit struct{ sent, acknowledged time.Time }

// ledger commits the rows 1, 2, 3 and so on, and logs each.
type ledger struct {
	mu      sync.Mutex
	commits []commit
	stop    func()
}

func startLedger(t *testing.T, p postgres) *ledger {
	p.sql("postgres", "CREATE TABLE ledger (n int PRIMARY KEY, padding text)")
	config, err := pgconn.ParseConfig("host=127.0.0.1 user=postgres sslmode=disable port=" + p.port)
	testkit.Must(t, err)
	config.Password = password
	session, err := pgconn.ConnectConfig(t.Context(), config)
	testkit.Must(t, err)
	quit, done := make(chan struct{}), make(chan struct{})
	l := &ledger{stop: sync.OnceFunc(func() { close(quit); <-done })}
	t.Cleanup(l.stop)
	go func() {
		defer close(done)
		defer session.Close(context.Background())
		for n := 1; ; n++ {
			sent := time.Now()
			insert := fmt.Sprintf("INSERT INTO ledger SELECT %d, string_agg(md5(random()::text), '') FROM generate_series(1, %d)", n, 1+n%400)
			if err := session.Exec(context.Background(), insert).Close(); err != nil {
				t.Error(err)
				return
			}
			l.mu.Lock()
			l.commits = append(l.commits, commit{sent, time.Now()})
			l.mu.Unlock()
			select {
			case <-quit:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return l
}

// exactly moves a moment out of any commit that was under way, and returns how many had been committed by then.
func (l *ledger) exactly(moment time.Time) (time.Time, int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, each := range l.commits {
		if each.acknowledged.After(moment) {
			if each.sent.Before(moment) {
				return each.acknowledged.Add(time.Microsecond), i + 1
			}
			return moment, i
		}
	}
	return moment, len(l.commits)
}

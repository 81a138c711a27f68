//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// asKanister applies the Profile s3, with the namespace as its prefix, and files of testdata, all as Kanister's users write them.
func asKanister(u *cluster.Tenant, endpoint string, files ...string) {
	u.T.Helper()
	u.Kubectl("create", "secret", "generic", "s3", "--from-literal=id="+cluster.AccessKey, "--from-literal=key="+cluster.SecretKey).OK()
	u.Belay("apply", "-f", u.File(`{apiVersion: cr.kanister.io/v1alpha1, kind: Profile, metadata: {name: s3},
  location: {type: s3Compliant, bucket: `+cluster.Bucket+`, endpoint: '`+endpoint+`', prefix: $NAMESPACE},
  credential: {type: keyPair, keyPair: {idField: id, secretField: key, secret: {apiVersion: v1, kind: Secret, name: s3, namespace: $NAMESPACE}}}}`)).OK()
	for _, name := range files {
		u.Belay("apply", "-f", u.File(testkit.Read(filepath.Join("testdata", name)))).OK()
	}
}

func stored(u *cluster.Tenant) []string { return cluster.S3.Keys(u.T, u.Namespace+"/") }

// awaitPhase waits until something holds of a phase that is running.
func awaitPhase(u *cluster.Tenant, set, what string, holds func(percent float64, p v1alpha1.Progress) bool) {
	u.T.Helper()
	u.AwaitSet(set, what, func(s v1alpha1.ActionSetStatus) bool {
		if s.State.Finished() {
			u.T.Fatalf("%s has ended before it %s: %+v", set, what, s.Conditions)
		}
		for _, action := range s.Actions {
			for _, phase := range action.Phases {
				if percent, _ := strconv.ParseFloat(phase.Progress.PercentCompleted, 64); phase.State == v1alpha1.StateRunning && holds(percent, phase.Progress) {
					return true
				}
			}
		}
		return false
	})
}

func succeeds(u *cluster.Tenant, name string) v1alpha1.ActionSetStatus {
	u.T.Helper()
	u.Belay("wait", "actionset/"+name).OK()
	return awaitEnd(u, name)
}

func TestKanisterDumps(t *testing.T) {
	t.Parallel()
	for d, port := range map[*database]string{&databases[0]: "5432", &databases[1]: "3306"} {
		t.Run(d.blueprint, func(t *testing.T) {
			u := tenant(t, cluster.Restricted)
			asKanister(u, cluster.S3.Endpoint(), "dumps.yaml")
			u.Kubectl("create", "service", "clusterip", d.app.Name, "--tcp="+port).OK()
			u.Deploy(d.app)
			sh := func(script string) string { return strings.TrimSpace(u.Sh(d.app.Name+"-0", d.prelude+"\n"+script)) }
			sh(d.fill)
			sum := sh(d.checksum)

			u.Belay("apply", "-f", u.File(fmt.Sprintf(`{apiVersion: cr.kanister.io/v1alpha1, kind: ActionSet, metadata: {name: monday}, spec: {actions: [{name: backup, blueprint: %s-dump,
  object: {kind: StatefulSet, name: %s, namespace: $NAMESPACE}, profile: {name: s3, namespace: $NAMESPACE}}]}}`, d.blueprint, d.app.Name))).OK()
			done := succeeds(u, "monday").Actions[0]
			testkit.Equal(t, stored(u), []string{strings.TrimPrefix(done.Artifacts["dump"].KeyValue["path"], "/")})
			testkit.Equal(t, done.Phases[0].Progress.ExtraStats.TransferredBytes > 500_000, true)

			sh(d.destroy)
			u.Belay("run", "restore", "--from", "monday").OK()
			testkit.Equal(t, sh(d.checksum), sum)
			u.Belay("run", "delete", "--from", "monday").OK()
			testkit.Equal(t, stored(u), nil)
		})
	}
}

const (
	push = "kando location push --profile '{{ toJson .Profile }}' --path "
	pull = "kando location pull --profile '{{ toJson .Profile }}' --path "
)

// The application's container has no kando, and keeps none.
func TestKandoInAnExec(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	asKanister(u, cluster.S3.Endpoint())
	u.Deploy(cluster.App{Name: "web", User: 1000, Container: cluster.Idle})
	sum := u.Sh("web-0", "head -c 3000000 /dev/urandom >/data/file; md5sum </data/file")
	padding := "\n# " + strings.Repeat("long ", 20_000)
	blueprint(u, "lent",
		kubeExec("push", "{ cat /data/file; until [ -e /data/go ]; do sleep 0.1; done; } | "+push+"file -; kando output size 3"+padding),
		kubeExec("pull", pull+"file /data/copy"))
	start(u, "lent", "--profile", "s3")
	awaitPhase(u, "lent", "shows the bytes", func(_ float64, p v1alpha1.Progress) bool { return p.ExtraStats.ProcessedBytes == 3_000_000 })
	testkit.Equal(t, stored(u), []string{"file?"})
	u.Sh("web-0", "touch /data/go")
	testkit.Equal(t, outputs(succeeds(u, "lent")), map[string]string{"push.size": "3"})
	testkit.Equal(t, u.Sh("web-0", "md5sum </data/copy"), sum)

	blueprint(u, "broken", kubeExec("push", "set -o pipefail; { echo half; exit 3; } | "+push+"half -"))
	u.Belay("run", "run", "-b", "broken", "--profile", "s3").Exits(1, "status 3")
	testkit.Equal(t, stored(u), []string{"file"})
	testkit.Eventually(t, "nothing lent is left", func() bool { return u.Sh("web-0", "find /tmp /dev/shm -name '.belay-*' || true") == "" })
}

func TestMultiContainerRun(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	asKanister(u, cluster.S3.Endpoint())
	run := func(name, background string) {
		blueprint(u, name, `{name: both, func: MultiContainerRun, args: {sharedVolumeDir: /shared, sharedVolumeMedium: Memory, sharedVolumeSizeLimit: 10Mi,
  initImage: $SHELL_IMAGE, initCommand: [sh, -ec, 'mkfifo /shared/pipe; echo made the pipe'],
  backgroundImage: $DATABASES_IMAGE, backgroundCommand: [bash, -ec, `+quoted(background)+`],
  outputImage: $SHELL_IMAGE, outputCommand: [sh, -ec, `+quoted("cat /shared/pipe | "+push+name+" -; touch /shared/pushed; kando output word $WORD")+`]}}`)
		start(u, name, "--profile", "s3", "--pod-override", "{containers: [{name: container, env: [{name: WORD, value: everywhere}]}]}")
	}
	run("good", "psql --version >/shared/pipe; echo dumped $WORD; kando output ignored yes")
	// A push that is killed just as it opens its upload may leave that open, so the failure waits for the push.
	run("bad", "echo half >/shared/pipe; until [ -e /shared/pushed ]; do sleep 0.1; done; exit 4")
	testkit.Equal(t, outputs(succeeds(u, "good")), map[string]string{"both.word": "everywhere"})
	u.Belay("logs", "good").OK("made the pipe", "dumped everywhere")
	u.JSON("wait", "actionset/bad").Because(errs.CommandFailed, "container background", "status 4")
	testkit.Equal(t, stored(u), []string{"good"})
}

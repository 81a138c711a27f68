package process_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/workertest"
	"belay.dev/belay/internal/worker"
	"belay.dev/belay/internal/worker/process"
)

func TestSuite(t *testing.T) {
	root, env := t.TempDir(), map[string]string{"PATH": testkit.Bin(t) + ":" + os.Getenv("PATH")}
	workertest.Run(t, "default", worker.Pod{}, func() worker.Runner { return &process.Runner{Root: root, Env: env} })
}

func TestBrokenAgentIsAVerdict(t *testing.T) {
	bin := t.TempDir()
	runner := &process.Runner{Root: t.TempDir(), Env: map[string]string{"PATH": bin}}
	start := func() error {
		return runner.Start(t.Context(), worker.ID{Owner: worker.Owner{UID: "uid"}, Step: "step"}, worker.Spec{Job: protocol.Job{Deadline: time.Now().Add(time.Hour)}})
	}
	if err := start(); !errs.Is(err, errs.ToolUnusable) {
		t.Error("with no agent:", err)
	}
	testkit.Must(t, os.Symlink("/usr/bin/false", filepath.Join(bin, "belay-agent")))
	if err := start(); !errs.Is(err, errs.ToolUnusable) {
		t.Error("with an agent that only fails:", err)
	}
}

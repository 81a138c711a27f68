package database

import (
	"errors"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestToolQuotesItsLastLines(t *testing.T) {
	err := NewTool(t.Context(), "sh", "-c", "seq 20000 >&2; exit 3").Run()
	testkit.Equal(t, err.Error(), "sh exited with status 3: 19997 19998 19999 20000")
	_, err = FindTool("belay-no-such-tool")
	testkit.Equal(t, errs.From(err).Reason, errs.ToolUnusable)
}

func TestPrivateServer(t *testing.T) {
	_, err := StartPrivate(t.Context(), NewTool(t.Context(), "sh", "-c", "echo bad setting; exit 1"), func() error { return errors.New("not yet") })
	testkit.Contains(t, err.Error(), "bad setting", "serverArgs")

	tool := NewTool(t.Context(), "sleep", "600")
	server, err := StartPrivate(t.Context(), tool, func() error { return nil })
	testkit.Must(t, err)
	server.Stop(syscall.SIGKILL)
	testkit.Equal(t, testkit.Alive(tool.Process.Pid), false)
}

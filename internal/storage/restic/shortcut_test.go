package restic_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func TestKeyOfADirectoryIsDerivedOnceAndOnlyWhileItIsThere(t *testing.T) {
	dir, stock := t.TempDir(), filepath.Join(testkit.Bin(t), "restic")
	repository, cache, spy := filepath.Join(dir, "repo"), filepath.Join(dir, "cache"), filepath.Join(dir, "restic")
	testkit.Write(t, spy, "#!/bin/sh\n[ \"$RESTIC_PASSWORD\" != secret ] || echo \"$*\" >>\"$0.slow\"\nexec '"+stock+"' \"$@\"\n")
	testkit.Must(t, os.Chmod(spy, 0o700))
	client := &restic.Client{Binary: spy, CacheDir: cache, Repository: restic.Repository{URL: repository, Password: "secret"}}
	_, err := client.Init(t.Context())
	testkit.Must(t, err)

	summary, err := client.Backup(t.Context(), restic.Backup{Stream: "rope", Stdin: strings.NewReader("60 m")})
	testkit.Must(t, err)
	presence, err := client.Present(t.Context(), []string{summary.SnapshotID}, summary.Bytes)
	testkit.Must(t, err)
	testkit.Equal(t, presence.Sound(), true)
	slow := strings.Split(strings.TrimSpace(testkit.Read(spy+".slow")), "\n")
	testkit.Equal(t, []any{len(slow), strings.Contains(slow[1], "cat masterkey")}, []any{2, true})

	dump := exec.Command(stock, "--no-cache", "-r", repository, "dump", summary.SnapshotID, "/rope")
	dump.Env = []string{"RESTIC_PASSWORD=secret"}
	content, err := dump.Output()
	testkit.Must(t, err)
	keys, _ := filepath.Glob(filepath.Join(repository, "keys", "*"))
	left, _ := os.ReadDir(filepath.Join(cache, "shortcuts"))
	testkit.Equal(t, []any{string(content), len(keys), len(left)}, []any{"60 m", 1, 0})

	t.Run("a message names the repository", func(t *testing.T) {
		var log strings.Builder
		logged := *client
		logged.Log = &log
		err := logged.Dump(t.Context(), strings.Repeat("0", 64), "/rope", io.Discard)
		testkit.Contains(t, err.Error()+log.String(), filepath.Join(repository, "snapshots"))
	})
	t.Run("a cache that is deleted meanwhile fails the backup", func(t *testing.T) {
		input, feed := io.Pipe()
		go func() {
			_, _ = io.WriteString(feed, testkit.Noise(1, 4<<20)) // more than a pipe holds, so restic has opened the repository
			_ = feed.CloseWithError(os.RemoveAll(filepath.Join(cache, "shortcuts")))
		}()
		_, err := client.Backup(t.Context(), restic.Backup{Stream: "rope", Stdin: input})
		testkit.Because(t, err, errs.Failed, "was emptied while restic used it")
	})
	t.Run("a key that is gone opens nothing", func(t *testing.T) {
		testkit.Must(t, os.Remove(keys[0]))
		_, err := client.Open(t.Context())
		testkit.Equal(t, errs.From(err).Reason, errs.WrongPassword)
	})
}

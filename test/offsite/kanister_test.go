//go:build e2e

package offsite_test

import (
	"io"
	"os"
	"testing"

	"belay.dev/belay/internal/agent/kanister"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/miniokit"
)

func TestRestoreDataPassesOverAFailedBackup(t *testing.T) {
	m, store := start(t)
	// With the file "fail", restic is given a second path that does not exist, which makes its snapshot incomplete also for root.
	m.Write("restic", "#!/bin/sh\ncase \" $* \" in *' backup '*) [ -e "+m.Path("fail")+" ] && set -- \"$@\" "+m.Path("absent")+";; esac\n"+
		"exec "+testkit.Bin(t)+`/restic "$@"`)
	testkit.Must(t, os.Chmod(m.Path("restic"), 0o700))
	client := &restic.Client{Binary: m.Path("restic"), CacheDir: m.Path("cache"), Repository: restic.Repository{
		URL: store.URL(miniokit.Plain, "kanister"), Password: testkit.Password,
		Env: map[string]string{"AWS_ACCESS_KEY_ID": store.AccessKey, "AWS_SECRET_ACCESS_KEY": store.SecretKey},
	}}
	run := func(operation protocol.Operation, data protocol.Data, snapshot, tag string) error {
		data.Repositories = []protocol.DataRepository{{Client: client, Host: "web", Snapshot: snapshot, Tag: tag}}
		_, err := kanister.Job{Data: data, Log: io.Discard}.Run(t.Context(), operation, func(progress.Sample) {})
		return err
	}
	backUp := func(content string) error {
		m.Write("data/file", content)
		return run(protocol.BackupData, protocol.Data{Path: m.Path("data")}, "", "daily")
	}
	restored := func(snapshot, tag string) string {
		out := t.TempDir()
		testkit.Must(t, run(protocol.RestoreData, protocol.Data{Path: m.Path("data"), Target: out, Volumes: []string{out}}, snapshot, tag))
		return testkit.Read(out + "/file")
	}
	testkit.Must(t, run(protocol.InitData, protocol.Data{}, "", ""))
	testkit.Must(t, backUp("whole"))
	m.Write("fail", "")
	testkit.Because(t, backUp("partial"), errs.Incomplete)
	testkit.Equal(t, []string{restored(restic.Latest, ""), restored("", "daily")}, []string{"whole", "whole"})

	t.Log("its id still restores the incomplete snapshot, and restic finds nothing wrong")
	listing, err := client.Snapshots(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, restored(listing.Snapshots[1].ID, ""), "partial")
	m.Restic(client.Repository.URL, "check").OK()
}

package objectstore_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/testkit"
)

// suite is what must hold for every provider.
func suite(t *testing.T, provide provider) {
	for name, test := range map[string]func(*testing.T, *bucket){
		"round trip":            roundTrip,
		"plain files":           plainFiles,
		"abandoned":             abandoned,
		"last push wins":        lastPushWins,
		"pull before publish":   pullBeforePublish,
		"delete":                deleteBelow,
		"delete before publish": deleteBeforePublish,
		"broken source":         brokenSource,
		"missing bucket":        missingBucket,
		"part refused":          partRefused,
		"reply lost":            replyLost,
		"publish refused":       publishRefused,
		"download cut":          downloadCut,
		"replaced mid-download": replacedMidDownload,
		"silent store":          silentStore,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newBucket(t, provide))
		})
	}
}

func roundTrip(t *testing.T, b *bucket) {
	for path, size := range map[string]int{"empty": 0, "/a//b/../2026-01-02T03:04:05Z +ü%41?#": 1, "whole": partSize, "parts": 2*partSize + 5} {
		data := testkit.Noise(1, size)
		batch := objectstore.Batch{b.stage(path, data)}
		_, err := b.get(path)
		wantReason(t, err, errs.NotFound, "pre/")
		testkit.Must(t, batch.Publish(t.Context(), hasty))
		testkit.Must(t, batch.Publish(t.Context(), hasty))
		b.want(path, data)
	}
	b.wantKeys("pre/a/2026-01-02T03:04:05Z +ü%41?#", "pre/empty", "pre/parts", "pre/whole")
}

func abandoned(t *testing.T, b *bucket) {
	b.put("old", "good")
	batch := objectstore.Batch{b.stage("old", "half"), b.stage("new", "half")}
	b.want("old", "good")
	testkit.Must(t, batch.Abandon(t.Context(), hasty))
	testkit.Must(t, batch.Abandon(t.Context(), hasty))
	b.want("old", "good")
	b.wantKeys("pre/old")
}

func lastPushWins(t *testing.T, b *bucket) {
	testkit.Must(t, objectstore.Batch{b.stage("x", "first"), b.stage("/x", "last")}.Publish(t.Context(), hasty))
	b.want("x", "last")
	b.wantKeys("pre/x")
}

func pullBeforePublish(t *testing.T, b *bucket) {
	b.put("old", "good")
	var batch objectstore.Batch
	for _, push := range [][2]string{{"old", "newer"}, {"new", "first"}, {"new", "second"}} {
		batch = batch.With(b.stage(push[0], push[1]))
		b.want(push[0], push[1], batch...)
	}
	testkit.Must(t, batch.Abandon(t.Context(), hasty))
	b.wantKeys("pre/old")
	b.want("old", "newer")
}

func deleteBelow(t *testing.T, b *bucket) {
	for _, path := range []string{"a/1/x", "a/1/y/z", "a/10", "a/1.gz", "b", "b2"} {
		b.put(path, "data")
	}
	for _, path := range []string{"", "/", ".", "./", "a/..", "..", "/../pre", "a/../../x"} {
		_, err := b.Delete(t.Context(), path, nil)
		wantReason(t, err, errs.Invalid)
		_, err = b.Begin(t.Context(), path)
		wantReason(t, err, errs.Invalid)
	}
	for _, path := range []string{"a/1", "/b/", "never"} {
		_, err := b.Delete(t.Context(), path, nil)
		testkit.Must(t, err)
	}
	b.wantKeys("pre/a/1.gz", "pre/a/10", "pre/b2")
}

func deleteBeforePublish(t *testing.T, b *bucket) {
	batch := objectstore.Batch{b.stage("a/1/x", "gone"), b.stage("a/1/y", "gone"), b.stage("a/10", "kept")}
	withdrawn, err := b.Delete(t.Context(), "a/1", batch)
	testkit.Must(t, err)
	for _, staged := range withdrawn {
		batch = batch.With(staged)
	}
	_, err = b.get("a/1/x", batch...)
	wantReason(t, err, errs.NotFound)
	testkit.Must(t, batch.With(b.stage("a/1/y", "again")).Publish(t.Context(), hasty))
	b.wantKeys("pre/a/1/y", "pre/a/10")
	b.want("a/1/y", "again")
}

func brokenSource(t *testing.T, b *bucket) {
	staged, err := b.Begin(t.Context(), "x")
	testkit.Must(t, err)
	staged, err = b.Send(t.Context(), staged, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("bad sector"))), func(int64) {})
	wantReason(t, err, errs.Failed, "bad sector")
	testkit.Must(t, objectstore.Batch{staged}.Publish(t.Context(), hasty))
	b.wantKeys()
}

func missingBucket(t *testing.T, b *bucket) {
	b.profile.Bucket = "misspelt"
	b.reopen(b.profile, hasty)
	_, err := b.Delete(t.Context(), "x", nil)
	wantReason(t, err, errs.NotFound, "misspelt/pre/x", "bucket")
}

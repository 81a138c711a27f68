package agent

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/restic"
)

// repositoryTask is one repository's share of a job.
type repositoryTask struct {
	protocol.Place
	report  func(progress.Sample)
	outputs map[string]string
	// requireUnique refuses a tag that several snapshots have.
	requireUnique bool
}

// dataOperation returns the function for an operation on repositories in Kanister's layout, or nil for any other operation.
func (a *agent) dataOperation() func(context.Context, repositoryTask) error {
	return map[protocol.Operation]func(context.Context, repositoryTask) error{
		protocol.OpenData: a.openData, protocol.InitData: initData, protocol.BackupData: a.backupData, protocol.VerifyData: verifyData,
		protocol.RestoreData: a.restoreData, protocol.DeleteData: a.deleteData, protocol.MeasureData: a.measureData,
	}[a.job.Operation]
}

// forEachRepository calls do for each repository of the job, and reports the outputs of each as INDEX/KEY.
func (a *agent) forEachRepository(ctx context.Context, result *protocol.Result, do func(context.Context, repositoryTask) error) error {
	repositories := a.job.Data.Places
	group, ctx := errgroup.WithContext(ctx)
	if repositories[0].In == nil {
		group.SetLimit(2) // they share this pod's memory
	}
	var mu sync.Mutex
	samples := make([]progress.Sample, len(repositories))
	outputs := make([]map[string]string, len(repositories))
	for i, repository := range repositories {
		outputs[i] = map[string]string{}
		group.Go(func() error {
			return do(ctx, repositoryTask{repository, func(sample progress.Sample) {
				mu.Lock()
				defer mu.Unlock()
				samples[i] = sample
				a.report(progress.Sum(samples))
			}, outputs[i], false})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	result.Outputs = map[string]string{}
	for i, own := range outputs {
		for key, value := range own {
			result.Outputs[fmt.Sprintf("%d/%s", i, key)] = value
		}
	}
	return nil
}

// openData reports in its outputs why a repository does not open, and leaves the decision to the function. It redacts the message, which
// goes into status, because nothing else redacts an output.
func (a *agent) openData(ctx context.Context, w repositoryTask) (err error) {
	w.outputs["id"], err = w.Client.Open(ctx)
	if errs.Is(err, errs.RepositoryMissing) || errs.Is(err, errs.WrongPassword) || errs.Is(err, errs.Unreachable) {
		failure := errs.From(err)
		w.outputs["reason"] = string(failure.Reason)
		w.outputs["message"] = a.forStatus(err.Error())
		return nil
	}
	return err
}

// initData creates the repository unless it exists. It checks once more, because only now does the job hold the lock.
func initData(ctx context.Context, w repositoryTask) (err error) {
	if w.outputs["id"], err = w.Client.Open(ctx); errs.Is(err, errs.RepositoryMissing) {
		w.outputs["id"], err = w.Client.Init(ctx)
	}
	return err
}

func (w repositoryTask) snapshot(ctx context.Context) (restic.Snapshot, error) {
	listing, err := w.Client.Snapshots(ctx)
	if err != nil {
		return restic.Snapshot{}, err
	}
	return w.pick(listing)
}

// pick returns the snapshot that the task names. Of a tag's snapshots it takes the newest, unless requireUnique is set.
func (w repositoryTask) pick(listing restic.Listing) (restic.Snapshot, error) {
	found := slices.DeleteFunc(listing.Snapshots, func(s restic.Snapshot) bool {
		if w.Snapshot == "" {
			return !slices.Contains(s.Tags, w.Tag)
		}
		return w.Snapshot != restic.Latest && !strings.HasPrefix(s.ID, w.Snapshot)
	})
	url := w.Client.Repository.URL
	wanted := w.Snapshot + w.Tag
	switch {
	case len(found) == 0 && len(listing.Unreadable) > 0:
		return restic.Snapshot{}, errs.New(errs.Damaged, "the snapshot %s may be one that cannot be read in %s (%s); run `restic check`",
			wanted, url, listing.Unreadable[0])
	case len(found) == 0:
		return restic.Snapshot{}, errs.New(errs.NoMatch, "the repository %s has no snapshot %s; check the artifacts and the Profile", url, wanted)
	case len(found) > 1 && w.Snapshot != "" && w.Snapshot != restic.Latest:
		return restic.Snapshot{}, errs.New(errs.Ambiguous, "%d snapshots in %s begin with %s; give more of the id", len(found), url, wanted)
	case len(found) > 1 && w.requireUnique:
		return restic.Snapshot{}, errs.New(errs.Ambiguous, "%d snapshots in %s have the tag %s; give the backup's id", len(found), url, wanted)
	}
	return slices.MaxFunc(found, func(a, b restic.Snapshot) int { return a.Time.Compare(b.Time) }), nil
}

// deleteData forgets a snapshot. A snapshot that is gone is no error, so that the job can be repeated.
func (a *agent) deleteData(ctx context.Context, w repositoryTask) error {
	w.requireUnique = true // or each repeat would delete one more
	snapshot, err := w.snapshot(ctx)
	if errs.Is(err, errs.NoMatch) {
		fmt.Fprintf(a.log, "%s has no snapshot %s, so there is none to delete\n", w.Client.Repository.URL, w.Snapshot+w.Tag)
		err = nil
	} else if err == nil {
		err = w.Client.Forget(ctx, []string{snapshot.ID})
	}
	if err != nil || !a.job.Data.Prune {
		return err
	}
	freed, err := w.Client.Prune(ctx, w.report)
	bytes, _ := progress.ParseSize(freed) // only the figure rests on restic's wording
	w.outputs["freed"] = strconv.FormatInt(bytes, 10)
	return err
}

func (a *agent) measureData(ctx context.Context, w repositoryTask) error {
	snapshot, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	stats, err := w.Client.Stats(ctx, snapshot.ID, a.job.Data.Mode)
	w.outputs["fileCount"] = strconv.FormatInt(stats.Files, 10)
	w.outputs["size"] = restic.FormatSize(stats.Bytes)
	return err
}

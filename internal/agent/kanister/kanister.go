// Package kanister is the agent's part of Kanister's data functions, such as BackupData and RestoreData.
// They work on repositories in Kanister's layout, which have snapshots and no records.
package kanister

import (
	"context"
	"fmt"
	"io"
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

// Job is an operation's arguments, and what it needs from the agent.
type Job struct {
	Data protocol.Data
	Log  io.Writer
	// ForStatus redacts and shortens a message.
	ForStatus func(string) string
}

// repositoryTask is one repository's share of a job.
type repositoryTask struct {
	Job
	protocol.DataRepository
	report  func(progress.Sample)
	outputs map[string]string
	// requireUnique refuses a tag that several snapshots have.
	requireUnique bool
}

var operations = map[protocol.Operation]func(repositoryTask, context.Context) error{
	protocol.OpenData:    repositoryTask.openData,
	protocol.InitData:    repositoryTask.initData,
	protocol.BackupData:  repositoryTask.backupData,
	protocol.VerifyData:  repositoryTask.verifyData,
	protocol.RestoreData: repositoryTask.restoreData,
	protocol.DeleteData:  repositoryTask.deleteData,
	protocol.MeasureData: repositoryTask.measureData,
}

// Has reports whether an operation is one of this package's.
func Has(operation protocol.Operation) bool { return operations[operation] != nil }

// Run does an operation on each repository of the job, and returns the outputs of each as INDEX/KEY.
func (j Job) Run(ctx context.Context, operation protocol.Operation, report func(progress.Sample)) (map[string]string, error) {
	repositories := j.Data.Repositories
	group, ctx := errgroup.WithContext(ctx)
	if repositories[0].In == nil {
		group.SetLimit(2) // they share this pod's memory
	}
	var mu sync.Mutex
	samples := make([]progress.Sample, len(repositories))
	tasks := make([]repositoryTask, len(repositories))
	for i, repository := range repositories {
		tasks[i] = repositoryTask{Job: j, DataRepository: repository, outputs: map[string]string{}, report: func(sample progress.Sample) {
			mu.Lock()
			defer mu.Unlock()
			samples[i] = sample
			report(progress.Sum(samples))
		}}
		group.Go(func() error { return operations[operation](tasks[i], ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	outputs := map[string]string{}
	for i, task := range tasks {
		for key, value := range task.outputs {
			outputs[fmt.Sprintf("%d/%s", i, key)] = value
		}
	}
	return outputs, nil
}

// openData reports in its outputs why a repository does not open, and leaves the decision to the function. It redacts the message, which
// goes into status, because nothing else redacts an output.
func (w repositoryTask) openData(ctx context.Context) (err error) {
	w.outputs["id"], err = w.Client.Open(ctx)
	if errs.Is(err, errs.RepositoryMissing) || errs.Is(err, errs.WrongPassword) || errs.Is(err, errs.Unreachable) {
		failure := errs.From(err)
		w.outputs["reason"] = string(failure.Reason)
		w.outputs["message"] = w.ForStatus(err.Error())
		return nil
	}
	return err
}

// initData creates the repository unless it exists. It checks once more, because only now does the job hold the lock.
func (w repositoryTask) initData(ctx context.Context) (err error) {
	if w.outputs["id"], err = w.Client.Open(ctx); errs.Is(err, errs.RepositoryMissing) {
		w.outputs["id"], err = w.Client.Init(ctx)
	}
	return err
}

func (w repositoryTask) snapshot(ctx context.Context) (restic.Snapshot, error) {
	listing, err := w.Client.Snapshots(ctx)
	if err == nil && w.picksNewest(listing) {
		listing.Snapshots, err = w.withoutIncomplete(ctx, listing.Snapshots)
	}
	if err != nil {
		return restic.Snapshot{}, err
	}
	return w.pick(listing)
}

// picksNewest reports whether the task leaves it to Belay which snapshot is meant. A snapshot that it names by its id,
// or by a tag that no other has, may be an incomplete one.
func (w repositoryTask) picksNewest(listing restic.Listing) bool {
	tagged := slices.DeleteFunc(slices.Clone(listing.Snapshots), func(s restic.Snapshot) bool { return !slices.Contains(s.Tags, w.Tag) })
	return !w.requireUnique && (w.Snapshot == restic.Latest || w.Snapshot == "" && len(tagged) > 1)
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
func (w repositoryTask) deleteData(ctx context.Context) error {
	w.requireUnique = true // or each repeat would delete one more
	snapshot, err := w.snapshot(ctx)
	if errs.Is(err, errs.NoMatch) {
		fmt.Fprintf(w.Log, "%s has no snapshot %s, so there is none to delete\n", w.Client.Repository.URL, w.Snapshot+w.Tag)
		err = nil
	} else if err == nil {
		err = w.Client.Forget(ctx, []string{snapshot.ID})
	}
	if err != nil || !w.Data.Prune {
		return err
	}
	freed, err := w.Client.Prune(ctx, w.report)
	bytes, _ := progress.ParseSize(freed) // only the figure rests on restic's wording
	w.outputs["freed"] = strconv.FormatInt(bytes, 10)
	return err
}

func (w repositoryTask) measureData(ctx context.Context) error {
	snapshot, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	stats, err := w.Client.Stats(ctx, snapshot.ID, w.Data.Mode)
	w.outputs["fileCount"] = strconv.FormatInt(stats.Files, 10)
	w.outputs["size"] = restic.FormatSize(stats.Bytes)
	return err
}

package kanister

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

// Kanister's restic functions name their repositories by a Profile and a path. A first sub-job opens the repositories,
// so that the next can lock them by id. All use Belay's restic, whatever image is named.

const (
	openSubJob = "open"
	initSubJob = "init"
	mainSubJob = "work"
	// openShare is the percentage of a phase that opening stands for.
	openShare = 2
	// dataVersion is the output version, which Kanister has only one of.
	dataVersion = "v0.0.0"
)

// publicKey is what Kanister encrypts with when a Blueprint gives no key.
var publicKey = fmt.Sprintf("%x", sha256.Sum256([]byte("testpassword")))

const publicKeyWarning = "the phase has no encryptionKey, so it uses Kanister's public default, with which anyone who can read the bucket can read the data; " +
	"add a key of your own with `restic key passwd`, and give it as encryptionKey"

type dataArgs struct {
	Namespace, BackupArtifactPrefix, DataArtifactPrefix, EncryptionKey, InsecureTLS string

	Pod, Container, IncludePath, Volume, MountPath string
	Pods                                           []string

	BackupIdentifier, BackupID, BackupTag, BackupInfo string
	RestorePath, BackupPath                           string
	Volumes                                           map[string]string

	ReclaimSpace, StatsMode string
}

// dataCall is a call of one of those functions.
type dataCall struct {
	function.Call
	dataArgs
	repositories []dataRepository
}

// dataRepository is the repository at the prefix or, if pod is set, at PREFIX/POD.
type dataRepository struct {
	pod           string
	snapshot, tag string
}

// dataFunction is what sets one of Kanister's restic functions apart from the others.
type dataFunction struct {
	function.Function
	// repositories lists the function's repositories. Once they are open, next returns its next move, and buildJob builds its sub-jobs.
	repositories func(dataCall) ([]dataRepository, error)
	next         func(dataCall) (rules.Move, error)
	buildJob     func(context.Context, dataCall, *worker.Spec) error
	// creates makes a repository that is missing, and probes goes on without one.
	creates, probes bool
}

func (d dataFunction) function() function.Function {
	f := d.Function
	f.Optional = function.WithPodArgs(append(f.Optional, "encryptionKey", "insecureTLS")...)
	f.Mode = function.Cluster
	f.NeedsProfile = true
	f.Weight = cmp.Or(f.Weight, function.LightWeight)
	f.Kind = function.Driver{Validate: function.CheckOnly[dataArgs], Reconcile: d.reconcile, SubJob: function.Job{FromCall: d.buildSubJob}}
	return f
}

func (d dataFunction) read(call function.Call) (c dataCall, err error) {
	c.Call = call
	if c.dataArgs, err = function.Decode[dataArgs](call.Args); err != nil {
		return c, err
	}
	c.repositories = []dataRepository{{}}
	if d.repositories != nil {
		c.repositories, err = d.repositories(c)
	}
	return c, err
}

func (d dataFunction) reconcile(_ context.Context, call function.Call) (rules.Move, error) {
	c, err := d.read(call)
	if err != nil {
		return rules.Move{}, err
	}
	if move, due := c.Warn(publicKeyWarning); due && cmp.Or(c.EncryptionKey, publicKey) == publicKey {
		return move, nil
	}
	// Each attempt opens the repositories afresh.
	if !c.SubJobDone(c.opening()) {
		return c.StartSubJob(v1alpha1.SubJob{Name: c.opening(), To: openShare}), nil
	}
	for i := range c.repositories {
		switch found := c.outputs(c.opening(), i); {
		case c.id(i) != "" || d.probes:
		case found["reason"] == string(errs.RepositoryMissing) && d.creates:
			return c.StartSubJob(v1alpha1.SubJob{Name: initSubJob, From: openShare, To: openShare, Creates: true}), nil
		case found["reason"] == string(errs.WrongPassword):
			return rules.Move{}, errs.New(errs.WrongPassword,
				"the key does not open the repository %s; give the encryptionKey that it was created with", c.path(i))
		default:
			return rules.Move{}, errs.New(errs.Reason(found["reason"]), "%s", found["message"])
		}
	}
	return d.next(c)
}

func (c dataCall) opening() string { return fmt.Sprintf("%s-%d", openSubJob, c.Phase.Attempts) }

// outputs returns what a sub-job has reported for one of the repositories.
func (c dataCall) outputs(subJob string, index int) map[string]string {
	return c.OutputsOf(fmt.Sprintf("%s/%d", subJob, index))
}

func (c dataCall) id(index int) string {
	return cmp.Or(c.outputs(initSubJob, index)["id"], c.outputs(c.opening(), index)["id"])
}

// mainJob returns the sub-job that does all the rest of the phase, in every repository.
func (c dataCall) mainJob() v1alpha1.SubJob {
	subJob := v1alpha1.SubJob{Name: mainSubJob, From: openShare, To: 100}
	for i := range c.repositories {
		subJob.Repositories = append(subJob.Repositories, c.id(i))
	}
	return subJob
}

// path returns a repository's path, which begins with the bucket whether or not the Blueprint's prefix does.
// As in Kanister, the Profile's prefix is no part of the path.
func (c dataCall) path(index int) string {
	prefix := cmp.Or(c.BackupArtifactPrefix, c.DataArtifactPrefix)
	bucket := c.Profile.Location.Bucket
	if first, _, _ := strings.Cut(prefix, "/"); first != bucket {
		prefix = path.Join(bucket, prefix)
	}
	return path.Join(prefix, c.repositories[index].pod)
}

func (d dataFunction) buildSubJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	c, err := d.read(call)
	if err != nil {
		return err
	}
	store, err := objectstore.ParseProfile([]byte(call.Profile.JSON()))
	if err != nil {
		return err
	}
	insecure, err := function.ParseSwitch("insecureTLS", c.InsecureTLS, false)
	if err != nil {
		return err
	}
	for i, at := range c.repositories {
		repository, err := restic.OfProfile(store, c.path(i))
		if err != nil {
			return err
		}
		repository.Password = cmp.Or(c.EncryptionKey, publicKey)
		repository.Ambient = call.Ambient
		repository.InsecureTLS = repository.InsecureTLS || insecure
		spec.Data.Repositories = append(spec.Data.Repositories, protocol.DataRepository{
			Client: &restic.Client{Repository: repository}, Snapshot: at.snapshot, Tag: at.tag,
		})
	}
	// A namespace matters only for the PVCs, and for what a patch may name in it.
	spec.Restic = nil
	if len(spec.Pod.Overrides) > 0 && c.IncludePath == "" {
		spec.Pod.Namespace = c.dataArgs.Namespace
	}
	switch call.Phase.CurrentSubJob().Name {
	case c.opening():
		spec.Operation = protocol.OpenData
	case initSubJob:
		spec.Operation = protocol.InitData
	default:
		return d.buildJob(ctx, c, spec)
	}
	return nil
}

func (c dataCall) namespace() string { return cmp.Or(c.dataArgs.Namespace, c.Call.Namespace()) }

// pods returns the pods that the arguments name, or else the target's.
func (c dataCall) pods() ([]string, error) {
	if named := function.SplitNames(c.dataArgs.Pods); len(named) > 0 {
		return named, nil
	}
	if len(c.Call.Pods) == 0 {
		return nil, errs.New(errs.SourceMissing, "no pods are named, and the target has no running one; start it, or give pods")
	}
	return c.Call.Pods, nil
}

// podBackup is an entry of BackupAllInfo.
type podBackup struct{ PodName, BackupID, BackupTag string }

// repositoriesInInfo lists the backups that backupInfo has of the pods or, with none, all that it has.
func (c dataCall) repositoriesInInfo(pods []string) ([]dataRepository, error) {
	var info map[string]podBackup
	if err := json.Unmarshal([]byte(c.BackupInfo), &info); err != nil || len(info) == 0 {
		return nil, errs.New(errs.Invalid, "backupInfo lists no backup; give it the output BackupAllInfo of BackupDataAll")
	}
	known := slices.Sorted(maps.Keys(info))
	if pods == nil {
		pods = known
	}
	repositories := make([]dataRepository, len(pods))
	for i, pod := range pods {
		repositories[i] = dataRepository{pod: pod, snapshot: info[pod].BackupID}
		if repositories[i].snapshot == "" {
			return nil, errs.New(errs.NoMatch,
				"backupInfo has no backup of the pod %s, only of %s; name the pods to restore in pods, or use RestoreData", pod, strings.Join(known, ", "))
		}
	}
	return repositories, nil
}

// repositoryByIDOrTag is the one repository, and the snapshot that the arguments pick.
func (c dataCall) repositoryByIDOrTag() ([]dataRepository, error) {
	at := dataRepository{snapshot: strings.TrimSpace(cmp.Or(c.BackupIdentifier, c.BackupID)), tag: strings.TrimSpace(c.BackupTag)}
	if (at.snapshot == "") == (at.tag == "") {
		return nil, errs.New(errs.Invalid, "give either the backup's id or backupTag, as the output of the phase that made it")
	}
	return []dataRepository{at}, nil
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

func (a *agent) openRepository(ctx context.Context, result *protocol.Result) error {
	result.Endpoint = a.job.Restic.Repository.Endpoint(a.job.Run.Namespace)
	err := restic.CheckVersion(ctx, a.job.Restic.Binary)
	if err == nil {
		err = a.catchUpWithRotation(ctx)
	}
	if err == nil {
		result.RepositoryID, err = a.job.Restic.Open(ctx)
	}
	// If the location holds another repository than the expected one, its backups are not listed. The operator reports the mismatch.
	expected := a.job.RepositoryID == "" || a.job.RepositoryID == result.RepositoryID
	if err == nil && expected {
		err = a.list(ctx, result)
	}
	return err
}

// tendRepository follows an attempt to open the repository, whose error it is given. It extends the locks, and gives a tenant its key.
func (a *agent) tendRepository(ctx context.Context, result *protocol.Result, openErr error) error {
	expected := a.job.RepositoryID == "" || a.job.RepositoryID == result.RepositoryID
	if tenant := a.job.Tenant; tenant != nil && openErr == nil && expected {
		key, err := a.job.Restic.Admit(ctx, *tenant)
		if err != nil && !errs.Is(err, errs.NeedsConsent) {
			return err
		}
		result.TenantKey, result.TenantError = key, errs.From(err)
	}
	proven := !a.job.Lock.Until.IsZero()
	if openErr != nil && (!proven || errs.Is(openErr, errs.Unreachable)) {
		return openErr
	}
	result.Lock = a.keepLocks(ctx)
	if result.Lock == nil || result.Lock.Error == nil {
		return openErr
	}
	result.Lock.Error = errs.New(result.Lock.Error.Reason, "%s", a.forStatus(result.Lock.Error.Message))
	if result.Lock.Until.IsZero() {
		return result.Lock.Error // Nothing is stored in the belief that it is locked.
	}
	return openErr
}

// initRepository creates the repository unless it exists. An earlier job has found none,
// but another may have created it before this job got the operator's Lease.
func (a *agent) initRepository(ctx context.Context, result *protocol.Result) error {
	location, err := restic.ParseLocation(cmp.Or(a.job.Restic.Mounted, a.job.Restic.Repository.URL), "/")
	if err != nil {
		return err
	}
	if location.Backend == restic.Local {
		mode := fs.FileMode(0o700)
		if a.job.Restic.Mounted != "" {
			mode = 0o755 // worker pods with other UIDs have to traverse the directory
		}
		directory, err := lockDir(location.Rest, mode)
		if err != nil {
			return errs.New(errs.Unreachable, "cannot create a repository at %s (%v); check the path, its permissions and that its disk is mounted",
				location, err)
		}
		defer directory.Close()
	}
	if err := a.openRepository(ctx, result); !errs.Is(err, errs.RepositoryMissing) {
		return err
	}
	before := time.Now()
	if a.job.Source != nil {
		result.RepositoryID, err = a.job.Restic.InitLike(ctx, a.job.Source)
	} else {
		result.RepositoryID, err = a.job.Restic.Init(ctx)
	}
	if err != nil {
		return err
	}
	result.Created = true
	if a.job.List {
		result.Catalogue = &backup.Listed{Time: before}
	}
	if a.job.Restic.Mounted != "" {
		return shareWithGroup(a.job.Restic.Mounted)
	}
	return nil
}

// shareWithGroup opens a new repository to workers that run as different users and have one group in common.
// restic gives the group access to new files too, once its config file is readable by the group.
func shareWithGroup(root string) error {
	for _, name := range []string{"config", "keys", "data", "index", "locks", "snapshots"} {
		err := filepath.WalkDir(filepath.Join(root, name), func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			mode := fs.FileMode(0o440)
			if entry.IsDir() {
				mode = 0o770 | fs.ModeSetgid
			}
			return errors.Join(os.Chown(path, -1, protocol.Nobody), os.Chmod(path, mode))
		})
		if err != nil && !errors.Is(err, fs.ErrPermission) { // a file system with fixed owners refuses, and needs none of it
			return err
		}
	}
	return nil
}

// lockDir takes a file lock on a directory. The operator's Lease lets one job at a time create a repository,
// but only within one installation of Belay.
func lockDir(path string, mode fs.FileMode) (*os.File, error) {
	if err := os.MkdirAll(path, mode); err != nil {
		return nil, err
	}
	directory, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// On a file system without locks, the Lease is the only protection.
	_ = syscall.Flock(int(directory.Fd()), syscall.LOCK_EX)
	return directory, nil
}

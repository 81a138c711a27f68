package objectstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/base/errs"
)

// Lock is a promise that S3 Object Lock keeps every file for a period after it was last live.
type Lock struct {
	Period time.Duration `json:"period"`
	// Mode is governance or compliance. If it is empty, ProveLock chooses one.
	Mode string `json:"mode,omitempty"`
}

// Interval is how often the locks are looked after.
func (l Lock) Interval() time.Duration { return min(max(l.Period/8, 10*time.Second), 6*time.Hour) }

// Until returns the date for a lock that is set now. Its margin lets most extensions skip the old files.
func (l Lock) Until(now time.Time) time.Time {
	return now.Add(l.Period + max(l.Period/4, 4*l.Interval())).UTC().Truncate(time.Second)
}

// RunsOut reports whether locks that end at a time have to be extended now, so that the promise holds even if the next extension is missed.
func (l Lock) RunsOut(until, now time.Time) bool { return until.Sub(now) < l.Period+2*l.Interval() }

func (l Lock) retentionMode() minio.RetentionMode {
	return minio.RetentionMode(strings.ToUpper(cmp.Or(l.Mode, string(minio.Governance))))
}

const (
	probeName = "belay-lock-probe"
	// probeLock outlasts any difference between the clocks that S3 accepts.
	probeLock = 20 * time.Minute
	// lockers is how many locks are set at once.
	lockers = 8
)

// ProveLock shows that the bucket refuses to delete a locked version. It returns the lock with its mode.
// The error Bypassable means that it does, but that these keys may lift the lock.
func (s *Store) ProveLock(ctx context.Context, lock Lock) (Lock, error) {
	b, err := s.versioned()
	if err != nil {
		return lock, err
	}
	notEnforced := func(why string) error {
		return errs.New(errs.NotLocked, "the bucket %s does not enforce Object Lock (%s); use a bucket that was created with it, or remove lock", b.bucket, why)
	}
	if _, mode, _, _, err := b.core().GetObjectLockConfig(ctx, b.bucket); lock.Mode == "" && err == nil && mode != nil {
		lock.Mode = string(*mode)
	}
	lock.Mode = strings.ToLower(string(lock.retentionMode()))
	const text = "Belay has tested with this file that the bucket enforces Object Lock.\n"
	key, sum := s.profile.key(probeName), sha256.Sum256([]byte(text))
	var probe minio.UploadInfo
	lockedUntil := time.Now().Add(probeLock).UTC()
	err = s.retry(ctx, func() (err error) {
		options := minio.PutObjectOptions{Mode: lock.retentionMode(), RetainUntilDate: lockedUntil}
		probe, err = b.putWith(ctx, key, wholeObject{body: strings.NewReader(text), size: int64(len(text)), sha256: sum[:]}, options)
		return err
	})
	if hasStatus(err, http.StatusBadRequest) || hasStatus(err, http.StatusNotImplemented) {
		return lock, notEnforced(s.describe(err))
	}
	if err != nil {
		return lock, s.fileError("write and lock", probeName, err)
	}
	defer b.remove(ctx, key) //nolint:errcheck // This only hides the probe.
	if probe.VersionID == "" || probe.VersionID == "null" {
		return lock, notEnforced("it keeps no versions")
	}
	err = s.retry(ctx, func() error {
		return b.translate(b.core().RemoveObject(ctx, b.bucket, key, minio.RemoveObjectOptions{VersionID: probe.VersionID}))
	})
	switch {
	case err == nil:
		return lock, notEnforced("it let a locked version be deleted")
	case worthRetrying(err):
		return lock, s.fileError("test the lock on", probeName, err)
	}
	// Keys that may delete no version at all are refused too, so the lock is read back.
	_, until, err := b.core().GetObjectRetention(ctx, b.bucket, key, probe.VersionID)
	if err = b.translate(err); missing(err) || err == nil && until == nil {
		return lock, notEnforced("it did not keep the lock on a file")
	}
	if err != nil || lock.retentionMode() != minio.Governance {
		return lock, s.fileError("read the lock on", probeName, err)
	}
	return lock, s.checkNoBypass(ctx, b, key, probe.VersionID, lockedUntil)
}

// checkNoBypass tries both ways past a lock in governance mode. Keys that may delete no version can still shorten a lock,
// and leave the deletion to a lifecycle rule.
func (s *Store) checkNoBypass(ctx context.Context, b s3Backend, key, version string, until time.Time) error {
	shorten := func() error {
		return b.core().PutObjectRetention(ctx, b.bucket, key, minio.PutObjectRetentionOptions{
			GovernanceBypass: true, Mode: new(minio.Governance), RetainUntilDate: new(until.Add(-time.Minute)), VersionID: version,
		})
	}
	remove := func() error {
		return b.core().RemoveObject(ctx, b.bucket, key, minio.RemoveObjectOptions{GovernanceBypass: true, VersionID: version})
	}
	for _, way := range []struct {
		what string
		try  func() error
	}{{"delete a locked file", remove}, {"shorten a lock", shorten}} {
		err := s.retry(ctx, func() error { return b.translate(way.try()) })
		if err == nil {
			return errs.New(errs.Bypassable, "the keys may bypass governance mode and %s in the bucket %s, so whoever steals them can destroy the backups; "+
				"use keys without s3:BypassGovernanceRetention or, if the store ignores that right, the lock mode compliance", way.what, b.bucket)
		}
		if worthRetrying(err) {
			return s.fileError("test the lock on", probeName, err)
		}
	}
	return nil
}

// Extend locks the live files that the store has received since a time, if their names are wanted, until a date.
// It returns those that have been overwritten. Their first version is locked too.
func (s *Store) Extend(ctx context.Context, lock Lock, since, until time.Time, wanted func(name string) bool) (overwritten []string, _ error) {
	b, err := s.versioned()
	if err != nil {
		return nil, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(lockers)
	err = b.eachHistory(groupCtx, s.prefixOf(""), func(history []minio.ObjectInfo) error {
		name := s.fileOf(Object{Key: history[0].Key}).Name
		if history[0].IsDeleteMarker || !wanted(name) {
			return nil
		}
		// A file that was deleted and written anew, as in a new repository at the same place, has not been overwritten.
		if i := slices.IndexFunc(history, func(version minio.ObjectInfo) bool { return version.IsDeleteMarker }); i >= 0 && strings.HasSuffix(name, "config") {
			history = history[:i]
		}
		history = slices.DeleteFunc(history, func(version minio.ObjectInfo) bool { return version.IsDeleteMarker })
		current, first := history[0], history[len(history)-1]
		versions := []minio.ObjectInfo{current}
		if first.VersionID != current.VersionID {
			versions = append(versions, first)
		}
		if first.Size != current.Size {
			overwritten = append(overwritten, name)
		}
		for _, version := range versions {
			if !current.LastModified.Before(since) {
				group.Go(func() error { return s.fileError("lock", name, s.lockVersion(groupCtx, b, version, lock, until)) })
			}
		}
		return nil
	})
	return overwritten, cmp.Or(group.Wait(), s.fileError("list the versions in", "", err))
}

// lockVersion never shortens a lock, and never weakens its mode.
func (s *Store) lockVersion(ctx context.Context, b s3Backend, version minio.ObjectInfo, lock Lock, until time.Time) error {
	set := func(mode minio.RetentionMode) error {
		return s.retry(ctx, func() error {
			options := minio.PutObjectRetentionOptions{Mode: &mode, RetainUntilDate: &until, VersionID: version.VersionID}
			return b.translate(b.core().PutObjectRetention(ctx, b.bucket, version.Key, options))
		})
	}
	refusal := set(lock.retentionMode())
	if refusal == nil || worthRetrying(refusal) {
		return refusal
	}
	mode, has, err := b.core().GetObjectRetention(ctx, b.bucket, version.Key, version.VersionID)
	switch {
	case err != nil || mode == nil || has == nil:
		return refusal
	case !has.Before(until):
		return nil
	}
	return set(*mode)
}

package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"belay.dev/belay/internal/base/errs"
)

// mostOwners limits the lists in Owners. A restore with more owners needs root, or fails the check afterwards.
const mostOwners = 64

// rootCure is the advice in an error about file owners.
const rootCure = "add --option root=true to run the worker as root, which takes the Pod Security level baseline"

// Owners are the users and groups that own files.
type Owners struct {
	Users  []int64 `json:"users,omitempty"`
	Groups []int64 `json:"groups,omitempty"`
}

func (o *Owners) add(user, group uint32) {
	insert := func(ids *[]int64, id int64) {
		if at, found := slices.BinarySearch(*ids, id); !found && len(*ids) < mostOwners {
			*ids = slices.Insert(*ids, at, id)
		}
	}
	insert(&o.Users, int64(user))
	insert(&o.Groups, int64(group))
}

// Check refuses a worker that could not give files these owners. restic itself would not report that.
func (o Owners) Check(pvc string, user int64, groups []int64) error {
	strangers := slices.DeleteFunc(slices.Clone(o.Users), func(id int64) bool { return id == user })
	foreign := slices.DeleteFunc(slices.Clone(o.Groups), func(id int64) bool { return slices.Contains(groups, id) })
	if user == 0 || len(strangers)+len(foreign) == 0 {
		return nil
	}
	cure := rootCure
	if len(o.Users) == 1 && len(strangers) == 1 && strangers[0] != 0 {
		cure = fmt.Sprintf("add --option runAsUser=%d, or %s", strangers[0], rootCure)
	}
	return errs.New(errs.WrongOwner, "the files for the PVC %s belong to the users %s and the groups %s, "+
		"which a worker that runs as %d cannot reproduce, so nothing was written; %s",
		pvc, listIDs(o.Users), listIDs(o.Groups), user, cure)
}

func listIDs(ids []int64) string {
	var words []string
	for _, id := range ids[:min(len(ids), 5)] {
		words = append(words, strconv.FormatInt(id, 10))
	}
	if len(ids) > len(words) {
		words = append(words, "…")
	}
	return strings.Join(words, ", ")
}

func (o Owners) checkSelf(pvc string) error {
	others, err := os.Getgroups()
	if err != nil {
		return err
	}
	groups := []int64{int64(os.Getegid())}
	for _, group := range others {
		groups = append(groups, int64(group))
	}
	return o.Check(pvc, int64(os.Geteuid()), groups)
}

// checkVolume is checkSelf for storage that keeps owners. It reports whether the storage forces them instead, as an EFS access point
// or an NFS export with all_squash does. A file that the worker creates shows that.
func (o Owners) checkVolume(root string) (forced bool, _ error) {
	defer keepTime(root)()
	if probe, err := os.CreateTemp(root, StagingPrefix); err == nil {
		info, err := probe.Stat()
		forced = err == nil && !ownedBySelf(info)
		if err := errors.Join(probe.Close(), os.Remove(probe.Name())); err != nil {
			return false, explainWrite(err)
		}
	}
	switch {
	case !forced:
		return false, o.checkSelf(filepath.Base(root))
	case self == 0: // restic forgives a refused chown to any user but root
		return true, errs.New(errs.OwnerForced, "the storage of the PVC %s chooses the owners of its files; add --option root=false", filepath.Base(root))
	}
	return true, nil
}

// explainRootRefused is the error for a file that only root could read.
func explainRootRefused(path string) error {
	return errs.New(errs.WrongOwner, "the workload may write as root, but the namespace's Pod Security level forbids a worker to run as root, "+
		"and one that runs as %d cannot read %s, so nothing was stored; label the namespace with pod-security.kubernetes.io/enforce=baseline, "+
		"or name the files' owner with --option runAsUser=ID", self, path)
}

func ownerOf(info fs.FileInfo) (user, group uint32) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Uid, stat.Gid
	}
	return 0, 0
}

// explainUnreadable adds to a permission error which user could read the volume.
func explainUnreadable(root string, err error) error {
	if !strings.Contains(err.Error(), "permission denied") || os.Geteuid() == 0 {
		return err
	}
	var owners Owners
	source := volumeAt(root)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.Name() == lostAndFound || source.spares(strings.TrimPrefix(path, root)) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode()&fs.ModeSymlink == 0 && syscall.Access(path, readable) != nil {
			owners.add(ownerOf(info))
		}
		return nil
	})
	cure := rootCure
	if len(owners.Users) == 1 && owners.Users[0] != 0 && owners.Users[0] != int64(os.Geteuid()) {
		cure = fmt.Sprintf("add --option runAsUser=%d to run it as their owner, or %s", owners.Users[0], rootCure)
	}
	return fmt.Errorf("%w (the worker ran as the user %d; %s)", err, os.Geteuid(), cure)
}

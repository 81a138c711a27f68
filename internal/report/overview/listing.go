package overview

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/storage/backup"
)

// maxListed keeps the status of a Repository well below what the API server stores.
const maxListed = 1500

// Owner selects the backups of one namespace from a shared repository.
type Owner struct {
	Namespace    string
	Installation string
	// Machine is the host name of a standalone installation. It is empty in a cluster.
	Machine string
}

// Owns reports whether a backup belongs to the owner. That includes the backups that an earlier installation made of the same namespace
// or machine, since a restore accepts those too.
func (o Owner) Owns(b backup.Backup) bool {
	if b.State == backup.External || b.Purpose == backup.PurposeFailedState || cmp.Or(b.Namespace, o.Namespace) != o.Namespace {
		return false
	}
	return b.Host == cmp.Or(o.Machine, o.Namespace) || o.Installation != "" && b.Installation == o.Installation
}

// SourceOf gives a listed backup the name that the function SourceOf gives the call that made it.
func (o Owner) SourceOf(b backup.Backup) string {
	switch {
	case strings.HasPrefix(b.Source, "blueprint/"):
		return Qualified(b.Source, b.Options)
	case o.Machine == "" && b.Host != o.Namespace && !strings.HasPrefix(b.Source, "namespace/"):
		return b.Host + ":" + b.Source
	}
	return Qualified(b.Source, map[string]string{"database": b.Options["database"]})
}

// Describe converts a listed backup into the form that status holds.
func (o Owner) Describe(b backup.Backup) v1alpha1.ListedBackup {
	server := canonicalServer(b.Server)
	if b.ServerAssumed {
		server = "" // a guess must not split one application into two
	}
	return v1alpha1.ListedBackup{
		ID: b.ID, Server: server, Source: o.SourceOf(b), State: string(b.State), Time: metav1.NewMicroTime(b.StartTime.Truncate(time.Microsecond)),
		Milliseconds: max(b.EndTime.Sub(b.StartTime).Milliseconds(), 0), Bytes: b.Bytes,
		Sequence: b.Sequence, Verified: string(b.Verified), VerifiedAt: metatime.Second(b.VerifiedTime),
		ActionSet: b.ActionSet, Schedule: b.Schedule, Member: b.Group != "", Consistency: string(b.Consistency),
	}
}

// Summarize reduces a listing to the last good backup of each source, Schedule and database server.
func (o Owner) Summarize(listed backup.Listed) *v1alpha1.Listing {
	summary := &v1alpha1.Listing{Partial: listed.Omitted > 0, HasCopies: len(listed.Intact) > 0}
	summary.Time = metav1.NewMicroTime(listed.Time.Truncate(time.Microsecond))
	members := map[string][]string{}
	for _, b := range listed.Backups {
		if b.Group != "" {
			members[b.Group] = append(members[b.Group], o.SourceOf(b))
		}
	}
	type series struct {
		source, server, schedule string
		member                   bool
	}
	seen := map[series]bool{}
	for _, b := range slices.Backward(listed.Backups) {
		if !b.State.Restorable() || !o.Owns(b) {
			continue
		}
		entry := o.Describe(b)
		key := series{entry.Source, entry.Server, entry.Schedule, entry.Member}
		if seen[key] {
			continue
		}
		if len(summary.Backups) == maxListed {
			summary.Partial = true
			break
		}
		seen[key] = true
		entry.Members = members[b.ID]
		summary.Backups = append(summary.Backups, entry)
	}
	slices.Reverse(summary.Backups)
	return summary
}

// BackupOf converts an entry of a Repository's listing, and keeps the state that it has there.
func BackupOf(repository *v1alpha1.Repository, entry v1alpha1.ListedBackup) *Backup {
	return &Backup{
		ID: entry.ID, Time: entry.Time.Time, Seconds: float64(entry.Milliseconds) / 1000, Bytes: entry.Bytes, State: backup.State(entry.State),
		Repository: repository.Name, RepositoryID: repository.Status.ID, ActionSet: entry.ActionSet,
		Server: entry.Server, Verified: entry.Verified, VerifiedAt: metatime.Time(entry.VerifiedAt), Consistency: backup.Consistency(entry.Consistency),
	}
}

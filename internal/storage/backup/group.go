package backup

import (
	"fmt"
	"slices"
	"strings"
)

// groups builds the backups of namespaces from their members. Such a backup is good only if all its members exist and are good.
func groups(backups []Backup) []Backup {
	members := map[string][]Backup{}
	for _, backup := range backups {
		if backup.Group != "" {
			members[backup.Group] = append(members[backup.Group], backup)
		}
	}
	var wholes []Backup
	for _, list := range members {
		wholes = append(wholes, groupOf(list))
	}
	return wholes
}

func groupOf(members []Backup) Backup {
	slices.SortFunc(members, func(a, b Backup) int { return strings.Compare(a.Source, b.Source) })
	first := members[0]
	sum := Backup{Run: first.Run, State: Good, Parts: []Part{}}
	sum.ID, sum.Group, sum.Source, sum.Blueprint = first.Group, "", "namespace/"+first.Host, ""
	sum.Server = ""
	sound := 0
	for _, member := range members {
		sum.Members = append(sum.Members, member.ID)
		sum.Live = sum.Live || member.Live
		sum.Bytes += member.Bytes
		sum.Files += member.Files
		sum.records = append(sum.records, member.records...)
		sum.data = append(sum.data, member.data...)
		if member.StartTime.Before(sum.StartTime) {
			sum.StartTime = member.StartTime
		}
		if member.EndTime.After(sum.EndTime) {
			sum.EndTime = member.EndTime
		}
		if member.State == Copied {
			sum.State = Copied
		}
		if member.State != Incomplete {
			sound++
		}
	}
	switch {
	case first.GroupSize < 1:
		sum.State, sum.Problem = Incomplete, "its tags do not say how many workloads and PVCs belong to it; restore them one by one"
	case sound != first.GroupSize:
		sum.State, sum.Problem = Incomplete, fmt.Sprintf("%d of its %d workloads and PVCs have a good backup", sound, first.GroupSize)
	}
	sum.Consistency = WeakestOf(members, func(b Backup) Consistency { return b.Consistency })
	sum.Sequence = slices.MinFunc(members, Compare).position()
	if sum.State == Good {
		weakest := slices.MinFunc(members, compareEvidence)
		sum.Verified, sum.VerifiedTime = weakest.Verified, weakest.VerifiedTime
	}
	sum.Empty = sum.State != Incomplete && sum.Files == 0
	return sum
}

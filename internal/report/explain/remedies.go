package explain

import "belay.dev/belay/internal/base/errs"

// remedies gives advice by reason, for objects of any kind. A reason is left out if only its message can say what to do.
var remedies = map[errs.Reason]string{
	errs.DeadlineExceeded: "See which step used the budget. Fix what delayed it, or raise timeout.",
	errs.PickupTimeout:    "Let the work that it waited for end first, or raise pickupTimeout.",
	errs.WorkerLost:       "Its worker was killed. If that happens often, give the phase retries.",
	errs.Evicted:          "Its pod was evicted. If that happens often, give the phase retries.",
	errs.OOMKilled:        "Raise the memory limit of its worker, with a podOverride.",
	errs.Unschedulable:    "Make room on a node, or change the worker's podOverride.",
	errs.ImageUnavailable: "Check the name of the image, and the pull secrets of the service account.",
	errs.PodNotStarted:    "Create the Secret or the volume that its pod lacks.",
	errs.Forbidden:        "Grant the right that the message names. `belay enable` gives a namespace's service account the usual ones.",
	errs.Incomplete: "Make the files readable, or exclude them. If the store has lost files, run the repair that the message names. " +
		"What it has stored does not count as a backup.",
	errs.SourceMissing: "Check that the source exists, and that its disk is mounted or its pod runs.",
	errs.NothingStored: "Have the command write its dump to standard output.",
	errs.TargetHeld:    "Retry or release the failed restore that holds its target.",
	errs.DiskFull:      "Free some space.",
	errs.Damaged:       "Data did not read back. Try an older backup, and check the repository.",
	errs.NotEnabled:    "Enable the namespace with `belay enable`, as the message says.",
	errs.BackupLost: "The repository no longer has that backup whole. " +
		"Unless retention or `belay forget` removed it, find out what did, and back up again.",
	errs.Locked:            "Another program has a lock on the repository. Wait for it or, if it is dead, run `restic unlock`.",
	errs.WrongPassword:     "Correct the password in the Secret.",
	errs.MissingKey:        "Add the key that the message names to the Secret.",
	errs.Unreachable:       "Check the address, the network, the keys and the CA.",
	errs.RepositoryMissing: "Mount the repository's disk. Belay creates no new one in its place.",
	errs.RepositoryChanged: "Mount the right disk. The location holds another repository.",
	errs.ToolUnusable:      "Install Belay's own restic and belay-agent beside belay.",
	errs.WrongOwner:        "Give the option runAsUser, or root=true.",
	errs.Disturbed:         "Suspend whatever starts the workload during a restore.",
	errs.HookFailed:        "Read the log of the hook's pod.",
	errs.DependencyCycle:   "Remove one of the Modules that the message names from dependsOn.",
	errs.QuotaExceeded:     "Free some of the quota, or have it raised.",
	errs.NoRouter:          "Add a router to the network, or set floatingIP.mode to Never.",
}

// adviseRemedy adds the remedy for a reason, and reports whether there is one.
func (e *Explanation) adviseRemedy(reason string) bool {
	text, known := remedies[errs.Reason(reason)]
	if known {
		e.advise(text, "")
	}
	return known
}

package explain

import "belay.dev/belay/internal/base/errs"

// cures hold for any kind. A reason whose cure only its message can name has none.
var cures = map[problem.Reason]string{
	problem.DeadlineExceeded:  "See which step used the budget. Mend what held that up, or raise timeout.",
	problem.PickupTimeout:     "Let the work that it waited for end first, or raise pickupTimeout.",
	problem.WorkerLost:        "Its worker was killed. If that happens often, give the phase retries.",
	problem.Evicted:           "Its pod was evicted. If that happens often, give the phase retries.",
	problem.OOMKilled:         "Raise the memory limit of its worker, with a podOverride.",
	problem.Unschedulable:     "Make room on a node, or change the worker's podOverride.",
	problem.ImageUnavailable:  "Check the name of the image, and the pull secrets of the service account.",
	problem.PodNotStarted:     "Create the Secret or the volume that its pod lacks.",
	problem.Forbidden:         "Grant the right that the message names. `belay enable` gives a namespace's service account the usual ones.",
	problem.Incomplete:        "Make the files readable, or exclude them. If the store has lost files, run the repair that the message names. What it has stored does not count as a backup.",
	problem.SourceMissing:     "Check that the source exists, and that its disk is mounted or its pod runs.",
	problem.NothingStored:     "Have the command write its dump to standard output.",
	problem.TargetHeld:        "Retry or release the failed restore that holds its target.",
	problem.DiskFull:          "Free some space.",
	problem.Damaged:           "Data did not read back. Try an older backup, and check the repository.",
	problem.NotEnabled:        "Enable the namespace with `belay enable`, as the message says.",
	problem.BackupLost:        "The repository no longer has that backup whole. Unless retention or `belay forget` removed it, find out what did, and back up again.",
	problem.Locked:            "Another program has a lock on the repository. Wait for it or, if it is dead, run `restic unlock`.",
	problem.WrongPassword:     "Correct the password in the Secret.",
	problem.MissingKey:        "Add the key that the message names to the Secret.",
	problem.Unreachable:       "Check the address, the network, the keys and the CA.",
	problem.RepositoryMissing: "Mount the repository's disk. Belay creates no new one in its place.",
	problem.RepositoryChanged: "Mount the right disk. The location holds another repository.",
	problem.ToolUnusable:      "Install Belay's own restic and belay-agent beside belay.",
	problem.WrongOwner:        "Give the option runAsUser, or root=true.",
	problem.Disturbed:         "Suspend whatever starts the workload during a restore.",
	problem.HookFailed:        "Read the log of the hook's pod.",
	problem.DependencyCycle:   "Remove one of the Modules that the message names from dependsOn.",
	problem.QuotaExceeded:     "Free some of the quota, or have it raised.",
	problem.NoRouter:          "Add a router to the network, or set floatingIP.mode to Never.",
}

// cure reports whether the reason has one.
func (e *Explanation) cure(reason string) bool {
	text, known := cures[problem.Reason(reason)]
	if known {
		e.try(text, "")
	}
	return known
}

package protocol

// Where things are in a worker pod.
const (
	// PodJob is the job, from the worker's Secret.
	PodJob = "/belay/job/job.json"
	// PodWork is in memory, so that no secret reaches the node's disk.
	PodWork = "/belay/work"
	// PodScratch is on the node's disk.
	PodScratch = "/belay/scratch"
	// PodTemporary is a PVC that goes with the pod.
	PodTemporary = "/belay/temporary"
	// PodTools receives the agent and restic, for an image that is not Belay's.
	PodTools      = "/belay/tools"
	PodRepository = "/belay/repository"
	// PodSource has the PVC of the repository that backups are copied from.
	PodSource = "/belay/source"
	PodResult = "/dev/termination-log"
)

// What Belay's image has.
const (
	ImageBin   = "/usr/local/bin"
	ImageRoots = "/etc/ssl/certs/ca-certificates.crt"
	// Nobody is the image's user and group. Every worker is in that group, for a repository on a PVC.
	Nobody = 65532
)

// The agent's commands in a pod.
const (
	PodCommand    = "pod"
	InjectCommand = "inject"
	SideCommand   = "side"
	// LookCommand connects its standard input and output to the pod's job, whose operation is Look.
	LookCommand = "look"
)

// Look answers one question about what backups hold. Only a pod has this operation.
const Look Operation = "look"

// Side is a command in another container of the worker's pod.
type Side struct {
	Name    string   `json:"name"`
	Command []string `json:"command"`
	// First means that it runs to its end before the others begin.
	First bool `json:"first,omitempty"`
}

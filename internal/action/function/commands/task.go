package commands

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

// ImageArg names the argument that ties a phase to a container.
const ImageArg = "image"

// AnnouncesArg says that a Task calls `kando overwriting` before it changes live data.
const AnnouncesArg = "announcesWrites"

var taskOptions = function.WithPodArgs("env", "workingDir", "namespace", ApplicationArg, AnnouncesArg, scratchArg)

// TaskJob builds the job of a Task.
var TaskJob = function.Job{FromArgs: PrepareTask, FromCall: completeTask}

var localTask = function.Function{
	Name: "Task", Required: []string{"command"}, Optional: append([]string{ImageArg}, taskOptions...),
	Weight: function.LightWeight,
	Kind:   TaskJob,
}

var kubeTask = function.Function{
	Name: "KubeTask", Required: []string{"command", ImageArg}, Optional: taskOptions,
	Weight: function.LightWeight,
	Kind:   TaskJob,
}

// ErrEmptyCommand is the error for a phase whose command has no words.
var ErrEmptyCommand = errors.New("command is empty; give a list such as [sh, -c, './export.sh']")

// PrepareTask fills in the job that runs a phase's command.
func PrepareTask(raw function.Args, spec *worker.Spec) error {
	args, err := function.Decode[struct {
		Command                      []string
		Env                          map[string]string
		WorkingDir, Image, Namespace string
		Application                  *application
	}](raw)
	if err != nil {
		return err
	}
	if len(args.Command) == 0 || args.Command[0] == "" {
		return ErrEmptyCommand
	}
	if _, named := raw[ImageArg]; named && args.Image == "" && args.Application == nil {
		return errors.New("image is empty; name the one that has the command")
	}
	spec.Operation, spec.Command = protocol.RunCommand, args.Command
	spec.Pod.Image = args.Image
	spec.Pod.Namespace = args.Namespace
	spec.Pod.Token = CallsAPI(args.Command)
	maps.Copy(spec.Env, args.Env)
	if args.WorkingDir != "" {
		spec.Dir = Absolute(spec.Dir, args.WorkingDir)
	}
	return nil
}

// completeTask adds a Task's scratch directory and, in a cluster, what the Task takes over from the target's container.
func completeTask(ctx context.Context, call function.Call, spec *worker.Spec) error {
	if err := addScratch(call, spec); err != nil || !call.Cluster {
		return err
	}
	return runLikeApplication(ctx, call, spec)
}

// RunsEngine reports whether a phase is a Task that runs one of the agent's database engines.
func RunsEngine(phase *v1alpha1.BlueprintPhase) bool {
	var command []string
	return json.Unmarshal(phase.Args["command"].Raw, &command) == nil && len(command) > 1 && command[0] == "kando" && command[1] == "database"
}

var apiClient = regexp.MustCompile(`\b(kubectl|oc|helm)\s|kubernetes\.io/serviceaccount`)

// CallsAPI tells the commands that need a token, which each pod of Kanister's has.
func CallsAPI(command []string) bool { return apiClient.MatchString(strings.Join(command, " ")) }

// Absolute resolves a path against a directory.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

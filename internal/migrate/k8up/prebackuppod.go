package k8up

import (
	"bytes"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/function/kanister/k8up"
	"belay.dev/belay/internal/migrate/conversion"
)

// dump is a PreBackupPod, which K8up ran with every backup of its namespace.
type dump struct {
	origin            conversion.Object
	blueprint, stream string
}

func (d dump) action(backup *job) v1alpha1.Action {
	return v1alpha1.Action{Name: "backup", Blueprint: d.blueprint, Repository: backup.repository.name}
}

// preBackupPod makes a Blueprint that stores the command's output under the path that K8up gave it.
func (n *namespace) preBackupPod(object conversion.Object) {
	spec := object.Get("spec")
	command, template := spec.Get("backupCommand"), spec.Get("pod")
	words := k8up.SplitCommand(command.Text())
	if len(words) == 0 {
		command.Failf("this is not a command; write one that prints the data, and close its quotes")
	}
	containers := template.Get("spec").Get("containers")
	if len(containers.Items()) == 0 || containers.Items()[0].Get("image").Empty() || containers.Items()[0].Get("name").Empty() {
		containers.Failf("the command needs a container with a name and an image; add one")
		return
	}
	first := containers.Items()[0]
	template.Get("metadata").Get("creationTimestamp").Dismiss()
	for _, name := range []string{"labels", "annotations"} {
		template.Get("metadata").Get(name).Dropf("K8up replaced them with its own; to have them, add podLabels or podAnnotations to the phase's args")
	}

	d := dump{origin: object, stream: n.name + "-" + first.Get("name").Text() + spec.Get("fileExtension").Text()}
	args := map[string]apiextensionsv1.JSON{
		commands.ImageArg: jsonOf(first.Get("image").Text()),
		"command":         jsonOf(slices.Concat([]string{"kando", "backup-stream", d.stream, "--"}, words)),
	}
	if patch := patchOf(splitPod(template.Get("spec"))); patch != nil {
		args[function.PodOverrideArg] = *patch
	}
	for name, arg := range args {
		// Arguments are templates, and K8up had none.
		args[name] = apiextensionsv1.JSON{Raw: bytes.ReplaceAll(arg.Raw, []byte("{{"), []byte("{{`{{`}}"))}
	}
	suffix := ""
	if blueprint.Builtin(object.Name) != nil || object.Name == v1alpha1.BlueprintMaintenance {
		suffix = "dump" // or it would hide the built-in one from the whole namespace
	}
	d.blueprint = n.freeName("Blueprint", object, suffix)
	object.Make("Blueprint", &v1alpha1.Blueprint{ObjectMeta: object.Meta(d.blueprint), Actions: blueprint.Actions{
		"backup": {Phases: []v1alpha1.BlueprintPhase{{Name: "dump", Func: "KubeTask", Args: args}}},
	}})
	n.dumps = append(n.dumps, d)
	object.Notef("the PreBackupPod %q becomes the Blueprint %s, which runs with the Backups and beside the Schedules of this import, and with no others; "+
		"import them together, and suspend the Schedule for PVCs if the namespace has none", object.Name, d.blueprint)
}

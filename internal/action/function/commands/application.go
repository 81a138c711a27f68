package commands

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// ApplicationArg has a Task run like the target's own container. Standalone it has no effect.
const ApplicationArg = "application"

type application struct {
	// Match picks the container by its image or name, unless Container names it.
	Match, Container string
	Pod, Image       string
	Variables        []string
	Flags            map[string]string
}

func runLikeApplication(ctx context.Context, call function.Call, spec *worker.Spec) error {
	args, err := function.Decode[struct{ Application *application }](call.Args)
	if err != nil || args.Application == nil {
		return err
	}
	app := args.Application
	spec.Pod.Image = cmp.Or(app.Image, spec.Pod.Image)
	spec.Pod.Identity = &worker.Identity{User: protocol.Nobody, Group: protocol.Nobody}
	spec.Env = function.Overlay(map[string]string{"HOME": protocol.PodScratch, "TMPDIR": protocol.PodScratch}, spec.Env)
	if call.Action.Drill {
		return app.useImageForDrill(ctx, call, spec)
	}
	if !workload.Is(call.Action.Object.KnownKind()) {
		if spec.Pod.Image == "" {
			return errs.New(errs.Invalid,
				"the phase runs in its application's image; give a target such as statefulset/NAME or, for a server elsewhere, --option image=IMAGE")
		}
		return nil
	}
	pods, err := app.pods(ctx, call)
	if err != nil {
		return err
	}
	pod := &pods[0]
	container, err := app.container(pod)
	if err != nil {
		return err
	}
	surroundings := &workload.Surroundings{Reader: call.API, Pod: pod, Container: container}
	settings, err := surroundings.Settings(ctx, append(app.Variables, "PATH"), app.Flags)
	if err != nil {
		return err
	}
	secrets, err := surroundings.Secrets(ctx)
	if err != nil {
		return err
	}
	for name, value := range settings {
		inValue := func(secret string) bool { return strings.Contains(value, strings.TrimSpace(secret)) && len(secret) > 3 }
		if workload.Sensitive(name) || slices.ContainsFunc(secrets, inValue) {
			spec.Secrets = append(spec.Secrets, value)
		}
	}
	settings["BELAY_HOSTS"], settings["BELAY_PORTS"] = addresses(pods, container)
	if len(pods) == 1 {
		settings[protocol.MeshVariable] = strings.Join(meshAddresses(ctx, call.API, pod, container), " ")
	}
	spec.Env = function.Overlay(settings, spec.Env)
	spec.Pod.Namespace = pod.Namespace
	if spec.Pod.Image == "" {
		// That node has the image, which its registry may no longer have.
		spec.Pod.Image, spec.Pod.Prefer = workload.RunningImage(pod, container), pod.Spec.NodeName
	}
	spec.Pod.Like = &pod.Spec
	spec.Env[protocol.ImageVariable] = workload.RunningImage(pod, container)
	if as := workload.IdentityOf(pod, container); as.NonRoot() {
		spec.Pod.Identity = &worker.Identity{User: *as.User, Group: ptr.Deref(as.Group, *as.User), Groups: as.Groups}
	}
	return nil
}

// nobody is the one user besides root that nearly every image knows, as a database server needs.
const nobody = 65534

// useImageForDrill gives the worker the application's image, but neither its addresses nor its credentials.
// The application need not be running.
func (a *application) useImageForDrill(ctx context.Context, call function.Call, spec *worker.Spec) error {
	const cure = "name an image with the server's programs by --option image=IMAGE"
	spec.Pod.Identity = &worker.Identity{User: nobody, Group: nobody}
	target := call.Action.Object
	if !workload.Is(target.KnownKind()) {
		if spec.Pod.Image == "" {
			return errs.New(errs.Invalid, "the backup is of no workload; %s", cure)
		}
		return nil
	}
	w, err := workload.Get(ctx, call.API, target.KnownKind(), client.ObjectKey{Namespace: call.Namespace(), Name: target.Name})
	switch {
	case errs.Is(err, errs.NotFound) && spec.Pod.Image != "":
		return nil
	case errs.Is(err, errs.NotFound):
		return errs.New(errs.NotFound, "there is no %s in the namespace %s to take the image from; %s", target, call.Namespace(), cure)
	case err != nil:
		return err
	}
	container, err := a.container(&corev1.Pod{ObjectMeta: w.Template.ObjectMeta, Spec: w.Template.Spec})
	if err != nil {
		return err
	}
	pods, err := w.Pods(ctx, call.API)
	image := container.Image
	if running := workload.Running(pods); len(running) > 0 {
		image = workload.RunningImage(&running[0], container)
	}
	spec.Pod.Namespace = w.GetNamespace()
	spec.Pod.Image = cmp.Or(spec.Pod.Image, image)
	spec.Pod.Like = &w.Template.Spec
	return err
}

func (a *application) pods(ctx context.Context, call function.Call) ([]corev1.Pod, error) {
	target := call.Action.Object
	w, err := workload.Get(ctx, call.API, target.KnownKind(), client.ObjectKey{Namespace: call.Namespace(), Name: target.Name})
	if err != nil {
		return nil, err
	}
	all, err := w.Pods(ctx, call.API)
	if err != nil {
		return nil, err
	}
	pods := slices.DeleteFunc(workload.Running(all), func(pod corev1.Pod) bool { return pod.Status.PodIP == "" || a.Pod != "" && pod.Name != a.Pod })
	if len(pods) == 0 {
		return nil, errs.New(errs.SourceMissing, "%s has no running pod%s; start it, and try again once it is ready", target, strings.TrimRight(" "+a.Pod, " "))
	}
	return pods, nil
}

// container picks the application's container. It skips sidecars, such as an exporter, whose names often contain the server's.
func (a *application) container(pod *corev1.Pod) (*corev1.Container, error) {
	match, err := regexp.Compile("(?i)" + a.Match)
	if err != nil {
		return nil, errs.New(errs.Invalid, "application.match is not a regular expression: %v", err)
	}
	name := a.Container
	for _, container := range pod.Spec.Containers {
		if name == "" && a.Match != "" && workload.RunsServer(&container, match) {
			name = container.Name
		}
	}
	return workload.Container(pod, cmp.Or(name, workload.DefaultContainer(pod)))
}

func addresses(pods []corev1.Pod, container *corev1.Container) (hosts, ports string) {
	for _, pod := range pods {
		hosts += " " + pod.Status.PodIP
	}
	for _, port := range container.Ports {
		ports += " " + strconv.Itoa(int(port.ContainerPort))
	}
	return strings.TrimSpace(hosts), strings.TrimSpace(ports)
}

// RunInImageForDrill gives a drill's worker an image with a database's programs: the one given, or else that of the container of the target that matches.
func RunInImageForDrill(ctx context.Context, call function.Call, image, match string, spec *worker.Spec) error {
	spec.Pod.Image = image
	return (&application{Match: match, Container: call.Action.Options["container"]}).useImageForDrill(ctx, call, spec)
}

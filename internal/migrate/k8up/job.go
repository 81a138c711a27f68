package k8up

import (
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/migrate/conversion"
)

// job is what all of K8up's runs have: the spec of a Backup, say, or that part of a Schedule.
type job struct {
	spec conversion.Field
	// These fields are layered over a Schedule's defaults.
	backend, resources, security, podConfigRef conversion.Field
	// template is the pod template of the PodConfig, if that is in the input.
	template *conversion.Field

	repository repository
	timeout    v1alpha1.Duration
}

// job reads a run's spec, and makes its Repository. schedule is the spec that has its defaults, if any.
func (n *namespace) job(spec conversion.Field, schedule *conversion.Field) *job {
	j := &job{
		spec: spec, backend: spec.Get("backend"), resources: spec.Get("resources"),
		security: spec.Get("podSecurityContext"), podConfigRef: spec.Get("podConfigRef"),
	}
	if schedule != nil {
		j.backend = j.backend.Or(schedule.Get("backend"))
		j.resources = j.resources.Or(schedule.Get("resourceRequirementsTemplate"))
		j.security = j.security.Or(schedule.Get("podSecurityContext"))
		j.podConfigRef = j.podConfigRef.Or(schedule.Get("podConfigRef"))
	}
	j.template = n.podConfig(j.podConfigRef)
	j.repository = n.repository(j)
	if deadline := spec.Get("activeDeadlineSeconds"); deadline.Given() {
		if seconds := deadline.Int(); seconds > 0 {
			j.timeout = v1alpha1.Duration(budget.Format(time.Duration(seconds) * time.Second))
		} else {
			deadline.Failf("must be above zero; leave it out for Belay's 24h")
		}
	}
	for _, name := range []string{"promURL", "statsURL", "clusterName"} {
		spec.Get(name).Dropf("Belay pushes no metrics; scrape the operator's /metrics, or give the Schedule webhooks")
	}
	return j
}

func (n *namespace) podConfig(ref conversion.Field) *conversion.Field {
	name := ref.Get("name").Text()
	i := slices.IndexFunc(n.objects["PodConfig"], func(o conversion.Object) bool { return o.Name == name })
	if i < 0 {
		ref.Dropf("the PodConfig %q is not in the input; add it with another -f", name)
		return nil
	}
	config := n.objects["PodConfig"][i]
	n.podConfigs[name] = true
	for _, field := range []string{"labels", "annotations"} {
		config.Get("metadata").Get(field).Dropf("a PodConfig becomes no object of its own; put what pods need under spec.template.metadata")
	}
	return new(config.Get("spec").Get("template"))
}

// backup is the action that stores the namespace's PVCs and backup commands.
func (n *namespace) backup(j *job) v1alpha1.Action {
	j.spec.Get("tags").Dropf("Belay's backups have no tags of yours; `belay backups` tells them apart by source and Schedule")
	j.spec.Get("labelSelectors").Dropf(
		"the result backs up the whole namespace; annotate PVCs with k8up.io/backup=false, or name one workload or PVC as the action's object")
	return j.withPod(v1alpha1.Action{
		Name: "backup", Blueprint: v1alpha1.BlueprintVolumes,
		Object: &v1alpha1.ObjectReference{Kind: v1alpha1.KindNamespace, Name: n.name},
	})
}

func (j *job) check() v1alpha1.Action {
	return j.withPod(v1alpha1.Action{Name: "check", Blueprint: v1alpha1.BlueprintMaintenance})
}

// prune is the action that applies a policy to K8up's snapshots, and to none of Belay's.
func (n *namespace) prune(j *job, p policy) v1alpha1.Action {
	return j.withPod(v1alpha1.Action{Name: "prune", Blueprint: v1alpha1.BlueprintMaintenance, Options: p.options(n.name)})
}

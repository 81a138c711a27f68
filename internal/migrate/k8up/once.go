package k8up

import (
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/conversion"
)

var historyLimits = []string{"successfulJobsHistoryLimit", "failedJobsHistoryLimit", "keepJobs"}

// once converts a Backup, a Restore, a Prune or a Check into an ActionSet.
func (n *namespace) once(object conversion.Object) {
	if skipIfStarted(object) {
		return
	}
	j := n.job(object.Get("spec"), nil)
	var actions []v1alpha1.Action
	switch object.Kind {
	case "Backup":
		actions = append(actions, n.backup(j))
		for _, d := range n.dumps {
			actions = append(actions, d.action(j))
		}
	case "Restore":
		actions = append(actions, restore(j))
	case "Prune":
		actions = append(actions, n.prune(j, policyOf(j)))
		if actions[0].Options != nil {
			object.Notef("the Prune %q forgets K8up's snapshots as soon as it is applied; if K8up has run it already, leave it out", object.Name)
		}
	case "Check":
		actions = append(actions, j.check())
	}
	for _, name := range historyLimits {
		j.spec.Get(name).Dropf("an ActionSet that no Schedule has started stays until you delete it")
	}
	object.Make("ActionSet", &v1alpha1.ActionSet{
		ObjectMeta: object.Meta(n.freeName("ActionSet", object, "")),
		Spec:       v1alpha1.ActionSetSpec{Actions: actions, Timeout: j.timeout},
	})
}

// skipIfStarted skips a run that K8up has already started, and reports whether it did. An ActionSet would run as soon as it is applied.
func skipIfStarted(object conversion.Object) bool {
	meta, status := object.Get("metadata"), object.Get("status")
	has := func(list conversion.Field, holds func(conversion.Field) bool) bool {
		return slices.ContainsFunc(list.Items(), holds)
	}
	condition := func(kind string) bool {
		return has(status.Get("conditions"), func(c conversion.Field) bool { return c.Get("type").Peek() == kind && c.Get("status").Peek() == "True" })
	}
	switch {
	case has(meta.Get("ownerReferences"), func(owner conversion.Field) bool { return owner.Get("kind").Peek() == "Schedule" }),
		meta.Get("labels").Get("k8up.io/schedule-name").Given():
		object.PassOverf("a Schedule started it; import that Schedule")
	case status.Get("finished").Bool() || condition("Completed"):
		object.PassOverf("it has finished, and would run again; if you want that, remove its status")
	case status.Get("started").Bool() || condition("Progressing"):
		object.PassOverf("K8up has started it, and it would run twice; if you want that, remove its status")
	default:
		return false
	}
	return true
}

package overview

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

const aspectDamage = "damage"

// damageReasons are the reasons that an object has when a repository that it uses is damaged.
var damageReasons = []errs.Reason{errs.Damaged, errs.Suspect, errs.RepositoryNotReady}

// using returns a reporter whose problems may only repeat the damage of one of these Repositories of the object's namespace.
func (report problemReporter) using(repositories ...string) problemReporter {
	report.about.repositories = nil
	for _, name := range repositories {
		report.about.repositories = append(report.about.repositories, client.ObjectKey{Namespace: report.about.Namespace, Name: name})
	}
	return report
}

// checkPolicy reports a BackupPolicy that is not ready.
func (o *Overview) checkPolicy(p *v1alpha1.BackupPolicy) {
	report := o.reporterFor(v1alpha1.KindBackupPolicy, p, &p.Status.CommonStatus)
	otherCause := func(each v1alpha1.UnprotectedNamespace) bool { return each.Reason != string(errs.Damaged) }
	if unprotected := p.Status.Unprotected; len(unprotected) > 0 && !slices.ContainsFunc(unprotected, otherCause) {
		report.about.repositories = []client.ObjectKey{{Namespace: unprotected[0].Namespace, Name: p.Name}}
	}
	report.addIfCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, Error, "")
}

// foldDamage leaves one problem for each damage. The objects whose problems only repeat it go into its Affects.
func (o *Overview) foldDamage(repositories []v1alpha1.Repository) {
	reporters := damageReporters(repositories)
	affected := map[client.ObjectKey][]string{}
	o.Problems = slices.DeleteFunc(o.Problems, func(p Problem) bool {
		reporter, repeats := p.repeatedDamage(reporters)
		name := p.Object()
		if p.Namespace != "" && p.Namespace != reporter.Namespace {
			name = p.Namespace + ":" + name
		}
		if repeats && !slices.Contains(affected[reporter], name) {
			affected[reporter] = append(affected[reporter], name)
		}
		return repeats
	})
	for i, p := range o.Problems {
		if p.Aspect == aspectDamage {
			o.Problems[i].Affects = affected[client.ObjectKey{Namespace: p.Namespace, Name: p.Name}]
		}
	}
}

// repeatedDamage returns the Repository whose damage a problem only repeats. A failed drill is no repeat, since it outlasts the repair.
func (p Problem) repeatedDamage(reporters map[client.ObjectKey]client.ObjectKey) (_ client.ObjectKey, repeats bool) {
	if p.Aspect == aspectDamage {
		own := client.ObjectKey{Namespace: p.Namespace, Name: p.Name}
		reporter, known := reporters[own]
		return reporter, known && reporter != own
	}
	for _, used := range p.repositories {
		if reporter, damaged := reporters[used]; damaged && slices.Contains(damageReasons, errs.Reason(p.Reason)) {
			return reporter, true
		}
	}
	return client.ObjectKey{}, false
}

// damageReporters maps each damaged Repository to the one that reports the damage. Several Repositories may name one repository, and then
// the one beside the run that found the damage is preferred. A Repository that also fails to open is left out.
func damageReporters(repositories []v1alpha1.Repository) map[client.ObjectKey]client.ObjectKey {
	type finding struct{ id, foundBy string }
	sharing := map[finding][]client.ObjectKey{}
	for i := range repositories {
		r := &repositories[i]
		ready := Condition(&r.Status.CommonStatus, v1alpha1.ConditionReady)
		if RepositoryOf(r).Damaged && (ready.Status != metav1.ConditionFalse || ready.Reason == v1alpha1.ConditionDamaged) {
			found := finding{r.Status.ID, r.Status.DamageFoundBy}
			sharing[found] = append(sharing[found], client.ObjectKeyFromObject(r))
		}
	}
	reporters := map[client.ObjectKey]client.ObjectKey{}
	for found, keys := range sharing {
		namespace, _ := SplitRun(found.foundBy)
		preferred := max(0, slices.IndexFunc(keys, func(key client.ObjectKey) bool { return key.Namespace == namespace }))
		for _, key := range keys {
			reporters[key] = keys[preferred]
		}
	}
	return reporters
}

// AlsoAffected names the first few of Affects.
func (p Problem) AlsoAffected() string { return errs.Some(p.Affects, ", ") }

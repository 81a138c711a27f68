package k8up

import (
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/conversion"
)

// implicitDaily is what K8up keeps when keepDaily is not set, whatever else is.
const implicitDaily = 14

// policy is the retention of one of K8up's prunes, which covered every snapshot of the namespace in its repository.
type policy struct {
	field    conversion.Field
	location string
	keep     v1alpha1.Retention
	// tags narrow it, and keepTags exempt from it. In both, any item counts, and "a,b" means both tags.
	tags, keepTags []string
}

func counts(keep *v1alpha1.Retention) map[string]*v1alpha1.Count {
	return map[string]*v1alpha1.Count{
		"keepLast": &keep.KeepLast, "keepHourly": &keep.KeepHourly, "keepDaily": &keep.KeepDaily,
		"keepWeekly": &keep.KeepWeekly, "keepMonthly": &keep.KeepMonthly, "keepYearly": &keep.KeepYearly,
	}
}

func policyOf(prune *job) policy {
	field := prune.spec.Get("retention")
	p := policy{field: field, location: prune.repository.location, tags: field.Get("tags").Texts(), keepTags: field.Get("keepTags").Texts()}
	for name, count := range counts(&p.keep) {
		*count = v1alpha1.Count(field.Get(name).Int())
		if *count < 0 {
			*count = 0
			field.Get(name).Dropf("K8up ignored a number below zero; to keep all, write -1 in the output")
		}
	}
	if p.keep.KeepDaily == 0 {
		p.keep.KeepDaily = implicitDaily
		field.Get("keepDaily").Notef("K8up keeps %d daily snapshots where this is unset or zero, so the result says keepDaily: %[1]d", implicitDaily)
	}
	for _, variable := range prune.variables() {
		if strings.HasPrefix(variable.Get("name").Peek(), "KEEP_") {
			variable.Failf("K8up's prune may keep more by this than its retention says; " +
				"remove it, and put the rule under retention or, for a duration, add keepWithin to the output")
		}
	}
	field.Get("hostnames").Dropf("K8up ignored it too, and pruned its own namespace's snapshots")
	field.Get("keepTags").Dropf(
		"Belay cannot exempt a tag, so it forgets none of K8up's snapshots by this policy; thin those out with `restic forget --keep-tag`")
	if !plain(p.tags) {
		field.Get("tags").Dropf("Belay cannot ask for several tags at once, or for none, so it forgets none of K8up's snapshots by this policy; " +
			"thin those out with `restic forget --tag`")
	}
	return p
}

func plain(tags []string) bool {
	return !slices.ContainsFunc(tags, func(tag string) bool { return tag == "" || strings.Contains(tag, ",") })
}

// exact reports whether Belay can pick just those of K8up's snapshots that the policy did.
func (p policy) exact() bool { return len(p.keepTags) == 0 && plain(p.tags) }

// options returns the options of the prune action. Without any, the action only frees space.
func (p policy) options(host string) map[string]string {
	if !p.exact() {
		return nil
	}
	options := map[string]string{"host": host}
	for name, count := range counts(&p.keep) {
		if *count > 0 {
			options[name] = strconv.Itoa(int(*count))
		}
	}
	if len(p.tags) > 0 {
		options["tags"] = strings.Join(p.tags, ",")
	}
	return options
}

// matches is restic's test of a snapshot's tags.
func matches(filter, tags []string) bool {
	tags = strings.Split(strings.Join(tags, ","), ",")
	return slices.ContainsFunc(filter, func(item string) bool {
		return !slices.ContainsFunc(strings.Split(item, ","), func(tag string) bool { return !slices.Contains(tags, tag) })
	})
}

// covers reports whether K8up ever forgot a snapshot of the backup by this policy.
func (p policy) covers(backup *job) bool {
	tags := backup.spec.Get("tags").Texts()
	return p.location == backup.repository.location && (len(p.tags) == 0 || matches(p.tags, tags)) && !matches(p.keepTags, tags)
}

// overlaps reports whether two policies are known to cover the same snapshots.
func (p policy) overlaps(other policy) bool {
	return p.location == other.location && (len(p.tags) == 0 || len(other.tags) == 0 || matches(p.tags, other.tags))
}

// widest keeps whatever any of the policies does.
func widest(policies []policy) (keep v1alpha1.Retention) {
	for _, p := range policies {
		for name, count := range counts(&keep) {
			*count = max(*count, *counts(&p.keep)[name])
		}
	}
	return keep
}

func only(policies []policy, holds func(policy) bool) []policy {
	return slices.DeleteFunc(slices.Clone(policies), func(p policy) bool { return !holds(p) })
}

// retention returns the retention for a Schedule's backups, given all the scheduled prunes of the namespace.
func (n *namespace) retention(s *schedule, all []policy) *v1alpha1.Retention {
	covering := only(all, func(p policy) bool { return p.covers(s.backup.job) })
	switch {
	case s.prune != nil && s.policy.covers(s.backup.job):
		covering = []policy{s.policy}
	case len(covering) > 0:
		s.backup.spec.Notef("K8up thinned these backups out by the prune of another Schedule, so the result has that retention, " +
			"or the most that any of several keeps; check it")
	default:
		s.backup.spec.Notef("no scheduled prune in the input covers these backups, by repository and tags, so the result keeps them all, " +
			"and K8up's too; to thin them out, add spec.retention")
		return nil
	}
	keep, model := widest(covering), covering[0]
	rivals := only(all, model.overlaps)
	const cure = "K8up's snapshots are not adopted, and stay; to have them age out, add retention.adopt"
	switch {
	case !model.exact(): // which has its note
	case widest(slices.Concat(covering, rivals)) != keep || slices.ContainsFunc(rivals, func(p policy) bool { return !p.exact() }):
		model.field.Notef("another Schedule's prune keeps more of the same snapshots, so for %s %s", s.Name, cure)
	case !s.backup.spec.Get("labelSelectors").Empty():
		s.backup.spec.Get("labelSelectors").Notef("backups of the whole namespace would push out the snapshots of PVCs that K8up "+
			"took less often, or no longer, so %s, with the paths of the selected PVCs", cure)
	case s.backup.zone != "":
		s.backup.spec.Get("schedule").Notef("K8up's retention did not count days in this time zone, so %s", cure)
	default:
		keep.Adopt = &v1alpha1.Adoption{Host: n.name, Tags: model.tags}
	}
	model.field.Notef("retention is now applied after each good backup, not only at a prune; if you relied on the delay, add keepWithin")
	return &keep
}

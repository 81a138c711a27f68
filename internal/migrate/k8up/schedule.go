package k8up

import (
	"regexp"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/migrate/conversion"
)

// schedule is one of K8up's Schedules. A part that it lacks is nil.
type schedule struct {
	conversion.Object
	backup, prune, check *part
	policy               policy
	// named means that one of Belay's Schedules has got its name.
	named bool
}

// part is a job with its times. No zone means UTC.
type part struct {
	*job
	name, line, zone string
}

// schedules converts the namespace's Schedules. It reads them all first, since the prune of one covered the backups of the others too.
func (n *namespace) schedules() {
	var all []*schedule
	var policies []policy
	for _, object := range n.objects["Schedule"] {
		spec := object.Get("spec")
		s := &schedule{Object: object, backup: n.part(spec, "backup"), prune: n.part(spec, "prune"), check: n.part(spec, "check")}
		spec.Get("archive").Dropf("%s", noArchive)
		spec.Get("restore").Dropf("Belay's restore stops the PVC's workloads and deletes what the backup lacks; " +
			"to have that on a timetable, write a Schedule with the action restore")
		if s.backup == nil && s.prune == nil && s.check == nil {
			object.PassOverf("it has no backup, prune or check; look at the spelling and the indentation under spec")
		}
		all = append(all, s)
		if s.prune != nil {
			s.policy = policyOf(s.prune.job)
			policies = append(policies, s.policy)
		}
	}
	for _, s := range all {
		n.schedule(s, policies)
	}
}

var zonePrefix = regexp.MustCompile(`^(?:CRON_)?TZ=(\S+)\s+(.*)$`)

func (n *namespace) part(schedule conversion.Field, name string) *part {
	spec := schedule.Get(name)
	if !spec.Given() {
		return nil
	}
	when := spec.Get("schedule")
	p := &part{job: n.job(spec, &schedule), name: name, line: strings.TrimSpace(when.Text())}
	if match := zonePrefix.FindStringSubmatch(p.line); match != nil {
		p.zone, p.line = match[1], match[2]
	}
	if p.zone == "UTC" || p.zone == "Etc/UTC" {
		p.zone = ""
	}
	if _, err := cron.Parse(cron.Spec{Schedule: p.line, TimeZone: p.zone}); err != nil {
		when.Failf("%v", err)
	} else if strings.HasSuffix(p.line, "-random") {
		when.Notef("Belay chooses another random time than K8up did; to keep that one, write it as a cron line")
	}
	if concurrent := spec.Get("concurrentRunsAllowed"); concurrent.Bool() {
		concurrent.Dropf("K8up ignored it too, and the runs of one of Belay's Schedules never overlap")
	}
	return p
}

// schedule makes one Schedule where it can, and more for the parts that do not fit into that.
func (n *namespace) schedule(s *schedule, policies []policy) {
	var main *v1alpha1.Schedule
	if s.backup != nil {
		main = n.newSchedule(s, s.backup, "", n.backup(s.backup.job))
		main.Spec.Retention = n.retention(s, policies)
		for _, d := range n.dumps {
			own := n.newSchedule(s, s.backup, d.origin.Name, d.action(s.backup.job))
			own.Spec.Retention = main.Spec.Retention.DeepCopy()
			if own.Spec.Retention != nil && own.Spec.Retention.Adopt != nil {
				own.Spec.Retention.Adopt.Paths = []string{"/" + d.stream}
			}
		}
	}
	if s.prune != nil {
		if s.prune.fits(main) && s.policy.covers(s.backup.job) {
			main.Spec.Prune = s.prune.maintenance()
		} else if own := n.newSchedule(s, s.prune, "prune", n.prune(s.prune.job, s.policy)); main == nil {
			main = own
			s.prune.spec.Notef("with no backup beside it, this prune forgets only snapshots that Belay did not write; " +
				"Belay's go by the retention of their own Schedule")
		} else {
			s.prune.spec.Notef("its backend, time zone or tags are not those of the backup, so it becomes the Schedule %s, "+
				"which forgets only snapshots that Belay did not write",
				own.Name)
		}
	}
	if s.check == nil {
		return
	}
	if s.check.fits(main) {
		main.Spec.Check = s.check.maintenance()
	} else if own := n.newSchedule(s, s.check, "check", s.check.check()); main != nil {
		s.check.spec.Notef("its backend or time zone is not that of %s, so it becomes the Schedule %s", main.Name, own.Name)
	}
}

func (p *part) fits(main *v1alpha1.Schedule) bool {
	return main != nil && main.Spec.Action.Repository == p.repository.name && main.Spec.TimeZone == p.zone
}

func (p *part) maintenance() *v1alpha1.Maintenance {
	for _, name := range append([]string{"resources", "podSecurityContext", "podConfigRef"}, historyLimits...) {
		if own := p.spec.Get(name); own.Given() {
			own.Dropf("a Schedule's %s has no settings of its own but its timeout; to have them, make it a Schedule with the Blueprint %s",
				p.name, v1alpha1.BlueprintMaintenance)
		}
	}
	return &v1alpha1.Maintenance{Schedule: p.line, Timeout: p.timeout}
}

// newSchedule makes a Schedule. The first one that is made of an original gets the original's name.
func (n *namespace) newSchedule(s *schedule, p *part, suffix string, action v1alpha1.Action) *v1alpha1.Schedule {
	if !s.named {
		s.named = true
		suffix = ""
	}
	made := &v1alpha1.Schedule{
		ObjectMeta: s.Meta(n.freeName("Schedule", s.Object, suffix)),
		Spec: v1alpha1.ScheduleSpec{
			Schedule: p.line, TimeZone: p.zone, Action: action, Timeout: p.timeout,
			HistoryLimit: historyLimit(p.spec.Or(s.Get("spec"))),
		},
	}
	p.spec.Make("Schedule", made)
	return made
}

// historyLimit is the larger of K8up's two, or zero for the default that both operators have.
func historyLimit(spec conversion.Field) int32 {
	const byDefault = 3
	good, failed := spec.Get(historyLimits[0]).Or(spec.Get("keepJobs")), spec.Get(historyLimits[1]).Or(spec.Get("keepJobs"))
	if !good.Given() && !failed.Given() {
		return 0
	}
	limit := int32(1)
	for _, field := range []conversion.Field{good, failed} {
		if field.Given() {
			limit = max(limit, field.Int())
		} else {
			limit = max(limit, byDefault)
		}
	}
	for _, field := range []conversion.Field{good, failed} {
		if field.Given() && field.Int() != limit {
			field.Notef("Belay has one limit, of at least 1, for complete and for failed runs, so the result says historyLimit: %d", limit)
		}
	}
	return limit
}

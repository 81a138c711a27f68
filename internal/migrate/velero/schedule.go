package velero

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/migrate/conversion"
)

const (
	day = 24 * time.Hour
	// defaultTTL holds unless Velero's server has the flag --default-backup-ttl.
	defaultTTL = 30 * day
	// drillSchedule is the one that `belay protect` sets.
	drillSchedule = "@weekly-random"
)

func (c *converter) convertSchedule(schedule conversion.Object) {
	spec := schedule.Get("spec")
	template := spec.Get("template")
	policy := &v1alpha1.BackupPolicy{ObjectMeta: schedule.Meta(c.policyName(schedule)), Spec: v1alpha1.BackupPolicySpec{
		NamespaceSelector: namespaceSelector(template),
		Suspend:           spec.Get("paused").Bool(),
		Options:           backupOptions(template),
		Retention:         &v1alpha1.Retention{KeepWithin: keepWithin(template.Get("ttl"))},
		Drill:             &v1alpha1.Drill{Maintenance: v1alpha1.Maintenance{Schedule: drillSchedule}},
	}}
	policy.Namespace = ""
	policy.Spec.Schedule, policy.Spec.TimeZone = timing(spec.Get("schedule"))
	c.setStore(policy, schedule)
	dropAll(spec, lostOfSchedule)
	dropAll(template, lostOfTemplate)
	noteClusterResources(template, policy)

	schedule.Notef("the BackupPolicy %s needs `belay install --set backupPolicies=true`. Unless it is suspended, it begins with a backup of each "+
		"namespace, and tests a restore weekly. %s", policy.Name, unreadable)
	schedule.Notef("Belay also backs up the objects that have the label %s=true, and the PVCs that a pod lists in "+
		"backup.velero.io/backup-volumes-excludes; annotate such a PVC with k8up.io/backup=false, add such a kind to options.excludeKinds, "+
		"and name such a namespace in namespaceSelector", v1alpha1.LabelSkipVelero)
	for _, earlier := range c.policies {
		if equality.Semantic.DeepEqual(earlier.Spec.NamespaceSelector, policy.Spec.NamespaceSelector) {
			schedule.Notef("the BackupPolicies %s and %s have the same namespaces, and each stores all of their data; to store it once, "+
				"keep the more frequent one and give it rules such as retention.keepDaily, or copies", earlier.Name, policy.Name)
			break
		}
	}
	c.policies = append(c.policies, policy)
	schedule.Make(v1alpha1.KindBackupPolicy, policy)
}

// timing splits a cron line from the time zone that may precede it.
func timing(field conversion.Field) (line, zone string) {
	words := strings.Fields(field.Text())
	if len(words) > 0 {
		if key, value, _ := strings.Cut(words[0], "="); key == "CRON_TZ" || key == "TZ" {
			zone, words = value, words[1:]
		}
	}
	line = strings.Join(words, " ")
	if _, err := cron.Parse(cron.Spec{Schedule: line, TimeZone: zone}); err != nil {
		field.Failf("%v", err)
	}
	return line, zone
}

// keepWithin converts a ttl. Velero takes one of zero for its default.
func keepWithin(field conversion.Field) v1alpha1.Duration {
	var ttl time.Duration
	if text := field.Text(); text != "" {
		var err error
		if ttl, err = time.ParseDuration(text); err != nil || ttl < 0 {
			field.Failf("%q is not a duration above zero; write it like 720h", text)
			return ""
		}
	}
	if ttl == 0 {
		ttl = defaultTTL
		field.Notef("it is not set, so backups stay for Velero's default of 30 days; if Velero's server has --default-backup-ttl, change retention.keepWithin")
	}
	if ttl%day == 0 {
		return v1alpha1.Duration(fmt.Sprintf("%dd", ttl/day))
	}
	return v1alpha1.Duration(ttl.String())
}

package migrate

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

const (
	daily = "backup: {schedule: '@daily'}"
	// Parts of notes.
	sooner, implicit, keepsAll = "retention:*keepWithin", "keepDaily:*keepDaily: 14", "spec.backup:*spec.retention"
	noTags, apart              = "backup.tags: " + notCarried, "spec.prune:*Schedule *-prune"
	borrowed, alone            = "spec.backup:*Schedule*retention", "spec.prune:*retention*Schedule"
)

func prune(retention string) string {
	return "prune: {schedule: '@weekly', retention: {" + retention + "}}"
}

// forgetting is all that can make a Schedule delete.
type forgetting struct {
	Retention *v1alpha1.Retention `json:"retention,omitempty"`
	Options   map[string]string   `json:"options,omitempty"`
}

func TestRetentionNeverDeletesMoreThanK8upDid(t *testing.T) {
	schedule := func(name string, spec ...string) string { return object("Schedule", name, append(spec, backend)...) }
	tagged := func(tags string) string { return "backup: {schedule: '@daily', tags: [" + tags + "]}" }
	azure := func(account, key string) string {
		return "backend: {" + password + ", azure: {container: c, accountNameSecretRef: {name: " + account + ", key: name}, accountKeySecretRef: {name: " + key + ", key: key}}}"
	}
	swift := func(cloud string) string {
		return "backend: {" + password + ", swift: {container: c}, envFrom: [{secretRef: {name: " + cloud + "}}]}"
	}
	for name, c := range map[string]struct {
		text, want string
		notes      []string
	}{
		"the implicit keepDaily": {schedule("a", daily, prune("keepLast: 5")), "a: {retention: {keepLast: 5, keepDaily: 14, adopt: {host: shop}}}", []string{implicit, sooner}},
		"a prune with no retention": {
			schedule("a", daily, "prune: {schedule: '@weekly'}"), "a: {retention: {keepDaily: 14, adopt: {host: shop}}}", []string{implicit, sooner},
		},
		"zero and below": {
			schedule("a", daily, prune("keepDaily: 0, keepYearly: -1")), "a: {retention: {keepDaily: 14, adopt: {host: shop}}}", []string{implicit, sooner, "keepYearly: " + notCarried},
		},
		"every count": {
			schedule("a", daily, prune("keepLast: 1, keepHourly: 2, keepDaily: 3, keepWeekly: 4, keepMonthly: 5, keepYearly: 6, hostnames: [x]")),
			"a: {retention: {keepLast: 1, keepHourly: 2, keepDaily: 3, keepWeekly: 4, keepMonthly: 5, keepYearly: 6, adopt: {host: shop}}}", []string{sooner, "hostnames: " + notCarried},
		},
		"no prune": {schedule("a", daily), "a: {}", []string{keepsAll}},
		"keepTags": {schedule("a", daily, prune("keepDaily: 7, keepTags: [legal]")), "a: {retention: {keepDaily: 7}}", []string{"keepTags: " + notCarried, sooner}},
		"keepTags that the backup has": {
			schedule("a", tagged("legal"), prune("keepDaily: 7, keepTags: [legal]")), "a: {}, a-prune: {}", []string{"keepTags: " + notCarried, noTags, keepsAll, apart},
		},
		"a filter that the backup meets": {
			schedule("a", tagged("x, z"), prune("keepDaily: 7, tags: [z]")), "a: {retention: {keepDaily: 7, adopt: {host: shop, tags: [z]}}}", []string{noTags, sooner},
		},
		"a filter that it does not meet": {
			schedule("a", daily, prune("keepDaily: 7, tags: [x, z]")), "a: {}, a-prune: {options: {host: shop, keepDaily: '7', tags: 'x,z'}}", []string{keepsAll, apart},
		},
		"a filter for two tags at once": {
			schedule("a", tagged("x, z"), prune("keepDaily: 7, tags: ['x,z']")), "a: {retention: {keepDaily: 7}}", []string{noTags, sooner, "retention.tags: " + notCarried},
		},
		"a prune of another bucket": {
			schedule("a", daily, "prune: {schedule: '@weekly', backend: {s3: {bucket: old}}, retention: {keepDaily: 7}}"),
			"a: {}, a-prune: {options: {host: shop, keepDaily: '7'}}", []string{keepsAll, apart},
		},
		"two Schedules, of which one keeps more": {
			schedule("a", daily, prune("keepDaily: 7")) + schedule("b", daily, prune("keepDaily: 30")),
			"a: {retention: {keepDaily: 7}}, b: {retention: {keepDaily: 30, adopt: {host: shop}}}", []string{sooner, sooner, "retention:* a *adopt"},
		},
		"two Schedules, kept apart by tags": {
			schedule("a", tagged("x"), prune("keepDaily: 7, tags: [x]")) + schedule("b", tagged("z"), prune("keepDaily: 30, tags: [z]")),
			"a: {retention: {keepDaily: 7, adopt: {host: shop, tags: [x]}}}, b: {retention: {keepDaily: 30, adopt: {host: shop, tags: [z]}}}", []string{sooner, sooner, noTags, noTags},
		},
		"the prune of another Schedule": {
			schedule("a", daily) + schedule("b", prune("keepDaily: 7")),
			"a: {retention: {keepDaily: 7, adopt: {host: shop}}}, b: {options: {host: shop, keepDaily: '7'}}", []string{sooner, borrowed, alone},
		},
		"the prune of another namespace": {
			schedule("a", daily) + strings.Replace(schedule("b", prune("keepDaily: 7")), "shop", "blog", 1),
			"a: {}, b: {options: {host: blog, keepDaily: '7'}}", []string{keepsAll, alone},
		},
		"the prune of another Azure account": {
			object("Schedule", "a", daily, azure("vault", "vault")) + object("Schedule", "b", daily, prune("keepDaily: 7"), azure("near", "near")),
			"a: {}, b: {retention: {keepDaily: 7, adopt: {host: shop}}}", []string{keepsAll, sooner},
		},
		"the prune of that Azure account, with another key": {
			object("Schedule", "a", daily, azure("near", "near")) + object("Schedule", "b", prune("keepDaily: 7"), azure("near", "admin")),
			"a: {retention: {keepDaily: 7, adopt: {host: shop}}}, b: {options: {host: shop, keepDaily: '7'}}", []string{sooner, borrowed, alone},
		},
		"the prune of another Swift cloud": {
			object("Schedule", "a", daily, swift("far")) + object("Schedule", "b", daily, prune("keepDaily: 7"), swift("near")),
			"a: {}, b: {retention: {keepDaily: 7, adopt: {host: shop}}}", []string{keepsAll, sooner, "envFrom[0]: only", "envFrom[0]: only"},
		},
		"a backup of some claims": {
			schedule("a", "backup: {schedule: '@hourly', labelSelectors: [{matchLabels: {tier: db}}]}", prune("keepDaily: 7")),
			"a: {retention: {keepDaily: 7}}", []string{sooner, "labelSelectors: " + notCarried, "labelSelectors:*adopt"},
		},
		"a Prune that runs once": {schedule("a", daily) + object("Prune", "p", backend, "retention: {keepDaily: 1}"), "a: {}", []string{keepsAll, atOnce}},
		"a time zone": {
			schedule("a", "backup: {schedule: 'CRON_TZ=Asia/Tokyo 0 1 * * *'}", "prune: {schedule: 'TZ=Asia/Tokyo @weekly', retention: {keepDaily: 7}}"),
			"a: {retention: {keepDaily: 7}}", []string{sooner, "backup.schedule:*adopt"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, got := convert(t, c.text, Options{}), map[string]forgetting{}
			for _, made := range all[*v1alpha1.Schedule](result) {
				got[made.Name] = forgetting{made.Spec.Retention, made.Spec.Action.Options}
			}
			wantYAML(t, got, "{"+c.want+"}")
			wantNotes(t, result, c.notes...)
		})
	}
}

func TestSchedules(t *testing.T) {
	const action = "action: {name: backup, blueprint: volumes, repository: main, object: {kind: Namespace, name: shop}}"
	for name, c := range map[string]struct {
		spec, want string
		notes      []string
	}{
		"all three": {
			"backup: {schedule: '@daily-random', promURL: 'http://p', concurrentRunsAllowed: true}, check: {schedule: '0 3 * * 1', activeDeadlineSeconds: 90, resources: {limits: {cpu: 1}}}, " + prune("keepDaily: 7"),
			"{schedule: '@daily-random', " + action + ", retention: {keepDaily: 7, adopt: {host: shop}}, prune: {schedule: '@weekly'}, check: {schedule: '0 3 * * 1', timeout: 1m30s}}",
			[]string{sooner, "schedule:*random", "promURL: " + notCarried, "concurrentRunsAllowed: " + notCarried, "check.resources: " + notCarried},
		},
		"only a check": {"check: {schedule: '@weekly'}", "{schedule: '@weekly', action: {name: check, blueprint: belay-maintenance, repository: main}}", nil},
		"no backup": {
			"check: {schedule: '@monthly'}, " + prune("keepDaily: 7"),
			"{schedule: '@weekly', action: {name: prune, blueprint: belay-maintenance, repository: main, options: {host: shop, keepDaily: '7'}}, check: {schedule: '@monthly'}}",
			[]string{alone},
		},
		"a check in another zone": {
			"backup: {schedule: 'CRON_TZ=Europe/Oslo 0 1 * * *'}, check: {schedule: '@weekly'}",
			"{schedule: '0 1 * * *', timeZone: Europe/Oslo, " + action + "}, {schedule: '@weekly', action: {name: check, blueprint: belay-maintenance, repository: main}}",
			[]string{keepsAll, "spec.check:*Schedule a-check"},
		},
		"history": {
			"keepJobs: 8, backup: {schedule: '@daily', failedJobsHistoryLimit: 0}", "{schedule: '@daily', historyLimit: 8, " + action + "}", []string{keepsAll, "historyLimit: 8"},
		},
		"what has no like": {
			"backup: {schedule: '@daily', labelSelectors: [{matchLabels: {a: b}}]}, archive: {schedule: '@yearly'}, restore: {schedule: '@daily'}",
			"{schedule: '@daily', " + action + "}", []string{keepsAll, "labelSelectors: " + notCarried, "spec.archive: " + notCarried, "spec.restore: " + notCarried},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, object("Schedule", "a", c.spec), Options{Repository: "main"})
			var got []v1alpha1.ScheduleSpec
			for _, made := range all[*v1alpha1.Schedule](result) {
				got = append(got, made.Spec)
			}
			wantYAML(t, got, "["+c.want+"]")
			wantNotes(t, result, c.notes...)
		})
	}
}

func TestNamesNeverCollide(t *testing.T) {
	long := strings.Repeat("a", 70)
	result := convert(t, object("Schedule", "a", daily)+object("Schedule", "a-db", "check: {schedule: '@daily'}")+object("Schedule", long, "check: {schedule: '@daily'}")+
		object("PreBackupPod", "db", dumpSpec)+object("Backup", "x")+object("Check", "x"), Options{Repository: "main"})
	seen := map[string]bool{}
	for _, name := range names(result) {
		seen[name] = true
	}
	testkit.Equal(t, len(seen), 7)
	for _, made := range all[*v1alpha1.Schedule](result) {
		testkit.Equal(t, made.Name == "a-db", made.Spec.Action.Name == "check" && len(made.Name) < 10)
	}
}

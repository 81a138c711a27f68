package retention_test

import (
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

func own(id string, at time.Time) backup.Backup {
	return backup.Backup{State: backup.Good, Files: 1, Parts: []backup.Part{{Path: "/data/web", Files: 1}}, Run: backup.Run{
		ID: id, StartTime: at, Installation: "ours", Namespace: "shop", Schedule: "nightly", Purpose: backup.PurposeScheduled, Host: "shop", Source: "pvc/web", Blueprint: "volumes",
	}}
}

func ruleOf(policy retention.Policy) retention.Rule {
	return retention.Rule{Policy: policy, Installation: "ours", Namespace: "shop", Schedule: "nightly"}
}

var traits = map[string]func(*backup.Backup){
	"incomplete": func(b *backup.Backup) { b.State = backup.Incomplete },
	"newer":      func(b *backup.Backup) { b.State, b.Newer = backup.Incomplete, true },
	"altered":    func(b *backup.Backup) { b.State, b.Record = backup.Incomplete, "record" },
	"copied":     func(b *backup.Backup) { b.State = backup.Copied },
	"empty":      func(b *backup.Backup) { b.Empty, b.Files, b.Parts[0].Files = true, 0, 0 },
	"future":     func(b *backup.Backup) { b.StartTime = b.StartTime.AddDate(100, 0, 0) },
	"manual":     func(b *backup.Backup) { b.Purpose = backup.PurposeManual },
	"upgrade":    func(b *backup.Backup) { b.Purpose, b.Schedule = backup.PurposePreUpgrade, "" },
	"failed":     func(b *backup.Backup) { b.Purpose, b.Schedule = backup.PurposeFailedState, "" },
	"foreign":    func(b *backup.Backup) { b.Installation = "theirs" },
	"tenant":     func(b *backup.Backup) { b.Namespace = "blog" },
	"weekly":     func(b *backup.Backup) { b.Schedule = "weekly" },
	"db":         func(b *backup.Backup) { b.Source, b.Parts[0].Path = "pvc/db", "/data/db" },
	"exclude":    func(b *backup.Backup) { b.Options = map[string]string{"exclude": "tmp"} },
	"whole":      func(b *backup.Backup) { b.Source, b.Parts = "namespace/shop", nil },
	"member":     func(b *backup.Backup) { b.Group = b.ID[:1] },
	"k8up": func(b *backup.Backup) {
		b.State, b.Run = backup.External, backup.Run{ID: b.ID, StartTime: b.StartTime, Host: "shop", Source: b.Parts[0].Path}
	},
	"blog":   func(b *backup.Backup) { b.Host = "blog" },
	"tagged": func(b *backup.Backup) { b.Tags = []string{"prod"} },
}

// catalogueOf reads words such as 3:db:incomplete. The first digit is the day.
func catalogueOf(text string) (catalogue backup.Catalogue) {
	for word := range strings.FieldsSeq(text) {
		parts := strings.Split(word, ":")
		b := own(parts[0], time.Date(2024, 5, int(word[0]-'0'), 3, 0, 0, 0, time.UTC))
		for _, trait := range parts[1:] {
			traits[trait](&b)
		}
		catalogue.Backups = append(catalogue.Backups, b)
	}
	return catalogue
}

func TestExpired(t *testing.T) {
	last := func(n int) retention.Rule { return ruleOf(retention.Policy{Last: n}) }
	adopting := func(rule retention.Rule, adoption retention.Adoption) retention.Rule {
		adoption.Host, rule.Adopt = "shop", &adoption
		return rule
	}
	holding := func(rule retention.Rule, id string) retention.Rule {
		rule.Held = map[string]string{id: "shop/app"}
		return rule
	}
	passive := func(rule retention.Rule) retention.Rule { rule.Passive, rule.Schedule = true, "weekly"; return rule }
	for _, c := range []struct {
		why, backups, want string
		rules              []retention.Rule
	}{
		{"no policy forgets nothing", "1:incomplete 2 3 4:k8up 5:k8up", "", []retention.Rule{adopting(last(0), retention.Adoption{})}},
		{"only its own scheduled backups count", "1 2:manual 3:foreign 4:tenant 5:k8up 6 7:weekly 8:weekly", "1", []retention.Rule{last(1)}},
		{"an incomplete run takes no place, and goes once a later one is good", "1 2:incomplete 3 4:incomplete", "2", []retention.Rule{last(2)}},
		{"leftovers of another target are all there is of it", "1:db:incomplete 2", "", []retention.Rule{last(1)}},
		{"an empty backup does not make up for a leftover with files", "1:incomplete 2:empty", "", []retention.Rule{last(1)}},
		{"a record of a later format is no leftover", "1:newer 2", "", []retention.Rule{last(1)}},
		{"each target has its own count, whatever was excluded", "1:db 2:db 3:exclude 4", "1 3", []retention.Rule{last(1)}},
		{"the newest good one stays beside a copied one", "1 2 3:copied", "1", []retention.Rule{last(1)}},
		{"and beside one from a clock that ran ahead", "1 2 3:future", "1", []retention.Rule{last(1)}},
		{"such a one ages no other", "1 2 3 4:future", "1", []retention.Rule{ruleOf(retention.Policy{Within: 25 * time.Hour})}},
		{"empty ones never push out the last with files", "1 2 3:empty 4:empty", "1 3", []retention.Rule{last(1)}},
		{"a namespace goes as a whole", "1:whole 1a:member 1b:member:db 2:whole 2a:member", "1", []retention.Rule{last(1)}},
		{"a good part of an incomplete run stays while nothing replaces it and older runs stay",
			"1:whole 2:whole:incomplete 2a:member:db 3:whole:incomplete 3a:member 4:whole 4a:member", "3", []retention.Rule{last(2)}},
		{"one that was good stays for as long as the policy says", "1:altered 2 3:altered 4", "1", []retention.Rule{last(2)}},
		{"so does the only good backup of a claim that has gone", "1:whole:incomplete 1a:member:db 2:whole 2a:member", "", []retention.Rule{last(2)}},
		{"one claim that comes up empty keeps its last files", "1:whole 1a:member:db 2:whole 2a:member 2b:member:db:empty", "", []retention.Rule{last(1)}},
		{"copied ones push out no good one", "1 2 3 4:copied 5:copied", "1", []retention.Rule{last(2)}},
		{"nor an adopted one", "1:k8up 2:copied", "", []retention.Rule{adopting(last(1), retention.Adoption{})}},
		{"and keep their files from empty ones", "1:copied 2:empty", "", []retention.Rule{last(1)}},
		{"adopted snapshots count by path", "1:k8up 2:db:k8up 3:k8up 4:k8up:blog 5:k8up:blog", "1", []retention.Rule{adopting(last(1), retention.Adoption{})}},
		{"they age out as its own replace them", "1:db:k8up 2:k8up 3:k8up 4 5:empty", "2", []retention.Rule{adopting(last(2), retention.Adoption{})}},
		{"paths and tags narrow them", "1:db:k8up:tagged 2:db:k8up:tagged 3:k8up 4:k8up:tagged 5:k8up:tagged", "4",
			[]retention.Rule{adopting(last(1), retention.Adoption{Paths: []string{"/data/web"}, Tags: []string{"prod"}})}},
		{"of two that adopt, the one that keeps more wins", "1:k8up 2:k8up 3:k8up", "1", []retention.Rule{adopting(last(1), retention.Adoption{}), passive(adopting(last(2), retention.Adoption{}))}},
		{"one from before an upgrade ages out, unless it is the newest such or a way back", "1:upgrade 2:upgrade 3:upgrade 4:failed 5", "2", []retention.Rule{holding(last(1), "1")}},
		{"it pushes out none of the Schedule's, and waits for a later one", "1 2:upgrade 3:upgrade", "", []retention.Rule{last(1)}},
		{"and is left alone by the Schedule of another source", "1:upgrade:db 2:upgrade:db 3", "", []retention.Rule{last(1)}},
		{"a passive rule forgets nothing", "1:weekly 2:weekly", "", []retention.Rule{passive(last(1))}},
	} {
		t.Run(c.why, func(t *testing.T) {
			expired, err := retention.Expired(catalogueOf(c.backups), c.rules, time.Now())
			testkit.Must(t, err)
			var ids []string
			for _, b := range expired {
				ids = append(ids, b.ID)
			}
			testkit.Equal(t, strings.Join(ids, " "), c.want)
		})
	}
}

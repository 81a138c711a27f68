package retention_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

// repository applies a rule after each backup, as a Schedule does. Its backups have the ids 1, 2, 3 and so on.
type repository struct {
	t    *testing.T
	rule retention.Rule
	backup.Catalogue
	made int
	now  time.Time
}

func newRepository(t *testing.T, keepLast int) *repository {
	return &repository{t: t, rule: ruleOf(retention.Policy{Last: keepLast}), now: time.Date(2024, 5, 1, 3, 0, 0, 0, time.UTC)}
}

func directory(bytes, files int64, mounts ...string) backup.Part {
	return backup.Part{Kind: backup.Directory, Name: "/data/web", Path: "/data/web", Bytes: bytes, Files: files, Mounts: mounts}
}

func stream(name string, bytes int64) backup.Part {
	return backup.Part{Kind: backup.Stream, Name: name, Path: "/" + name, Bytes: bytes, Files: 1}
}

func (r *repository) next(parts ...backup.Part) backup.Backup {
	r.made, r.now = r.made+1, r.now.Add(24*time.Hour)
	b := own(strconv.Itoa(r.made), r.now.Add(-time.Minute))
	b.Parts = parts
	b.Bytes, b.Files = backup.Total(parts)
	return b
}

func (r *repository) store(backups ...backup.Backup) {
	r.Backups = append(r.Backups, backups...)
	expired, err := retention.Expired(r.Catalogue, []retention.Rule{r.rule}, r.now)
	testkit.Must(r.t, err)
	for _, b := range expired {
		r.remove(b.ID)
	}
}

func (r *repository) add(parts ...backup.Part) { r.store(r.next(parts...)) }

func (r *repository) addSizes(sizes ...int64) {
	for _, size := range sizes {
		r.add(directory(size, 10))
	}
}

func (r *repository) remove(id string) {
	r.Backups = slices.DeleteFunc(r.Backups, func(b backup.Backup) bool { return b.ID == id || b.Group == id })
}

func (r *repository) forgetByForce(id string) {
	accepted := retention.FindLosses(r.Catalogue).AcceptedWith(id)
	for i, b := range r.Backups {
		r.Backups[i].LossAccepted = b.LossAccepted || slices.Contains(accepted, b.ID)
	}
	r.remove(id)
}

// want checks which backups are left and which are reported, and that forgetting those is refused.
func (r *repository) want(left, reported string) {
	r.t.Helper()
	losses := retention.FindLosses(r.Catalogue)
	var gotLeft, gotReported []string
	for _, report := range losses.Reports("ours") {
		gotReported = append(gotReported, report.Backups...)
	}
	for _, b := range r.Backups {
		if b.Group == "" {
			gotLeft = append(gotLeft, b.ID)
		}
		if slices.Contains(gotReported, b.ID) && !errs.Is(losses.Objection(b), errs.Protected) {
			r.t.Errorf("the backup %s can be forgotten without force", b.ID)
		}
	}
	testkit.Equal(r.t, []string{strings.Join(gotLeft, " "), strings.Join(gotReported, " ")}, []string{left, reported})
}

func TestLossOfBytes(t *testing.T) {
	for _, c := range []struct {
		why            string
		sizes          []int64
		left, reported string
	}{
		{"growth holds nothing", []int64{100, 200, 900, 2000}, "3 4", ""},
		{"nor does noise", []int64{1000, 995, 1002, 990, 991}, "4 5", ""},
		{"the last backup before a drop stays, and older ones go", []int64{1000, 999, 10, 10, 10}, "2 4 5", "2"},
		{"exactly half is no loss, but it is watched", []int64{100, 50, 50, 50}, "1 3 4", ""},
		{"a gradual loss", []int64{100, 80, 80, 80, 64, 64, 64, 51, 51, 41, 33, 33}, "1 11 12", "1"},
		{"each of two drops", []int64{100, 40, 40, 10, 10, 10}, "1 3 5 6", "1 3"},
		{"data that comes back ends the problem", []int64{100, 10, 10, 10, 100, 100}, "5 6", ""},
	} {
		t.Run(c.why, func(t *testing.T) {
			r := newRepository(t, 2)
			r.addSizes(c.sizes...)
			r.want(c.left, c.reported)
		})
	}
}

func TestOtherLosses(t *testing.T) {
	big, small := stream("databases/big.dump", 1e6), stream("databases/small.dump", 100)
	for why, c := range map[string]struct{ before, after []backup.Part }{
		"most files":            {[]backup.Part{directory(1000, 50)}, []backup.Part{directory(999, 2)}},
		"a small mount":         {[]backup.Part{directory(1000, 500, "a", "b")}, []backup.Part{directory(999, 499, "a")}},
		"a small database":      {[]backup.Part{big, small}, []backup.Part{big}},
		"most of that database": {[]backup.Part{big, small}, []backup.Part{big, stream(small.Name, 10)}},
	} {
		t.Run(why, func(t *testing.T) {
			r := newRepository(t, 1)
			for _, parts := range [][]backup.Part{c.before, c.before, c.after, c.after} {
				r.add(parts...)
			}
			r.want("2 4", "2")
			r.add(c.before...)
			r.want("5", "")
		})
	}
}

func TestNamespaceLosesClaim(t *testing.T) {
	r := newRepository(t, 1)
	add := func(source string, pvcs ...string) {
		whole := r.next()
		whole.Source, whole.Bytes, whole.Files, whole.Members = "namespace/shop", 1000, 1000, []string{"member"}
		member := whole
		member.ID, member.Group, member.Source, member.Members = whole.ID+"a", whole.ID, source, nil
		for _, pvc := range pvcs {
			member.Parts = append(member.Parts, backup.Part{Kind: backup.Directory, Name: backup.VolumePath(pvc), Bytes: 1, Files: 1})
		}
		r.store(whole, member)
	}
	add("deployment/old", "web", "db")
	add("deployment/renamed", "web", "db")
	r.want("2", "")
	add("deployment/renamed", "web")
	r.want("2 3", "2")
}

func TestStreamWithDateInItsName(t *testing.T) {
	r := newRepository(t, 1)
	for day := range 5 {
		b := r.next(stream(fmt.Sprintf("dump-%d.sql", day), 100))
		b.Blueprint = "custom"
		r.store(b)
	}
	r.want("5", "")
}

func TestBackupBeforeUpgradeHasTheLastData(t *testing.T) {
	r := newRepository(t, 1)
	upgrade := func(parts ...backup.Part) {
		b := r.next(parts...)
		b.Purpose, b.Schedule = backup.PurposePreUpgrade, ""
		r.store(b)
	}
	app, orders := stream("app", 1000), stream("orders", 10)
	r.add(app)
	upgrade(app, orders)
	upgrade(app)
	r.add(app)
	r.want("2 3 4", "2")
}

func TestAdoptedSnapshotHasTheLastData(t *testing.T) {
	r := newRepository(t, 1)
	r.rule.Adopt = &retention.Adoption{Host: "shop"}
	for range 2 {
		b := r.next(directory(1000, 10))
		traits["k8up"](&b)
		r.store(b)
	}
	r.addSizes(10, 10)
	r.want("2 4", "2")
}

func TestAcceptance(t *testing.T) {
	t.Run("no other backup is held for the same loss", func(t *testing.T) {
		r := newRepository(t, 6)
		r.addSizes(100, 100, 99, 98, 70, 45)
		r.want("1 2 3 4 5 6", "2")
		r.forgetByForce("2")
		r.want("1 3 4 5 6", "")
		r.addSizes(45, 45, 45, 45, 45, 45)
		r.want("7 8 9 10 11 12", "")
		r.addSizes(5)
		r.want("8 9 10 11 12 13", "12")
	})
	t.Run("another loss is still held", func(t *testing.T) {
		for _, order := range [][]string{{"1", "2"}, {"2", "1"}} {
			r := newRepository(t, 1)
			r.add(stream("app", 1e6), stream("a", 1), stream("b", 1))
			r.add(stream("app", 1e6), stream("b", 1))
			r.add(stream("app", 1e6))
			r.forgetByForce(order[0])
			r.add(stream("app", 1e6))
			r.want(order[1]+" 4", order[1])
		}
	})
}

func ids(first, last int) string {
	var all []string
	for id := first; id <= last; id++ {
		all = append(all, strconv.Itoa(id))
	}
	return strings.Join(all, " ")
}

func TestSmallLossAfterManyOthersIsKeptAndReported(t *testing.T) {
	r := newRepository(t, 1)
	app := stream("app", 1e6)
	for turn := range 10 {
		r.add(app, stream(fmt.Sprint("test-", turn), 1000))
	}
	r.add(app, stream("orders", 1))
	for range 90 {
		r.add(app)
	}
	r.want(ids(1, 11)+" 101", ids(2, 11))
	testkit.Contains(t, retention.FindLosses(r.Catalogue).Reports("ours")[0].Message, "orders")
}

func TestHeldBackupsAreBounded(t *testing.T) {
	t.Run("a source that shrinks and grows", func(t *testing.T) {
		r := newRepository(t, 2)
		for turn := range int64(100) {
			r.addSizes(1000-turn, 10, 10, 10)
		}
		if len(r.Backups) > 4 {
			t.Fatalf("%d backups are left", len(r.Backups))
		}
	})
	t.Run("databases that come and go do not push out a large one", func(t *testing.T) {
		r := newRepository(t, 1)
		for turn := range 200 {
			size := int64(10)
			if turn == 50 {
				size = 1000
			}
			r.add(stream("app", 1e6), stream(fmt.Sprint("test-", turn), size))
		}
		r.want(ids(1, 9)+" 51 "+ids(110, 200), ids(190, 199))
		testkit.Equal(t, retention.FindLosses(r.Catalogue).Reports("ours")[0].Unlisted, 90)
	})
	t.Run("a small decline is not watched for ever", func(t *testing.T) {
		r := newRepository(t, 1)
		r.addSizes(100)
		r.addSizes(slices.Repeat([]int64{80}, 90)...)
		r.want("91", "")
	})
}

func TestAnotherMethodIsNoLoss(t *testing.T) {
	dumped := directory(10, 2)
	dumped.Dump = &backup.Dump{Engine: "postgres"}
	r := newRepository(t, 1)
	r.add(directory(1000, 900))
	r.add(dumped, stream("shop.dump", 100))
	r.want("2", "")
	r.add(directory(1000, 900))
	r.want("3", "")
	r.add(directory(10, 899), backup.Part{Kind: backup.SQLite, Name: backup.SQLiteName("/data/web"), Bytes: 990, Files: 1})
	r.add(directory(1000, 900))
	r.want("5", "")
	r.add(dumped, stream("shop.dump", 100))
	r.add(directory(20, 900))
	r.want("6 7", "6")
}

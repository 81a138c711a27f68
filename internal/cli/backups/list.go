package backups

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// NewBackupsCommand returns `belay backups`.
func NewBackupsCommand(e *env.Env) *cobra.Command {
	var repository, source string
	var format cmdline.Format
	var refresh bool
	var asOf cmdline.Time
	cmd := &cobra.Command{
		Use:   "backups --repository NAME|URL",
		Short: "List the backups in a repository",
		Long: `List the backups in a repository, oldest first.

  good        its record and every snapshot that the record lists exist
  suspect     as good, but a run has found the repository damaged
  copied      as good, but stock restic has copied or tagged a snapshot
  incomplete  the run failed or has not finished, or a snapshot is gone or has lost data
  external    another program wrote the snapshot, so nothing vouches for it

VERIFIED says how far a backup has been shown to restore, and when: structure (all that it
needs was seen in the store), data (it was read back) or restore (it was drilled).
A backup that has been drilled shows the result, and how long its restore took. After
'belay drill --start', a namespace's backup also shows how long it took to become ready.
The note live marks a plain copy of files that a running pod was using. The note warning marks a
backup that lacks something which a restore can do without, such as the accounts' passwords.
In a cluster the list comes from a catalogue that workers keep, so it needs no access to the store.`,
		Example: `  belay backups -n shop --repository main
  belay --local backups --repository /mnt/backup
  belay --local backups --repository main --source ~/photos -o json`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := e.ResolveMode(); err != nil {
				return err
			}
			var query backup.Query
			if e.InCluster() && source != "" {
				query = repo.ClusterSourceQuery(e, source)
			}
			chosen, err := repo.Choose(cmd.Context(), e, repository, false)
			if err != nil {
				return err
			}
			if err := chosen.GoBack(cmd.Context(), e, asOf.Time); err != nil {
				return err
			}
			defer chosen.DropPast(cmd.Context(), e)
			if err := repo.ReadDirectly(cmd.Context(), e, chosen); err != nil {
				return err
			}
			catalogue, err := repo.ListBackups(cmd.Context(), e, chosen, refresh)
			if err != nil {
				return err
			}
			if !e.InCluster() {
				query = repo.LocalSourceQuery(source, catalogue)
			}
			known, err := repo.FindingsOf(cmd.Context(), e, chosen)
			if err != nil {
				return err
			}
			backups := []listedBackup{}
			for _, b := range catalogue.Judged(known.Damaged).Backups {
				if query.Covers(b) {
					backups = append(backups, listedBackup{b, lastDrillOf(known.Drills, b)})
				}
			}
			switch {
			case format.Structured():
				return env.PrintAs(e, format, backups)
			case len(backups) == 0:
				_, why := catalogue.Select(query)
				e.Infof("Nothing to list: %v", why)
				return nil
			}
			return printBackups(cmd.Context(), e, backups)
		},
	}
	repo.BindFlag(e, cmd, &repository, " (default: $RESTIC_REPOSITORY)")
	cmd.Flags().StringVar(&source, "source", "", "list only the backups of `SOURCE`: [NAMESPACE:]KIND/NAME, or [HOST:]PATH")
	cmd.Flags().BoolVar(&refresh, "refresh", false, "in a cluster, have a worker read the repository first; standalone it is always read")
	repo.BindAsOf(cmd, &asOf)
	format.Bind(cmd)
	return cmd
}

// listedBackup is a line of `belay backups`. Its JSON is API.
type listedBackup struct {
	backup.Backup
	Drill *v1alpha1.DrillResult `json:"drill,omitempty"`
}

// lastDrillOf returns a backup's last drill, or nil. The drill of a namespace's backup sums up the drills of its members.
func lastDrillOf(known []v1alpha1.DrillResult, b backup.Backup) *v1alpha1.DrillResult {
	ids := b.Members
	if ids == nil {
		ids = []string{b.ID}
	}
	var sum v1alpha1.DrillResult
	var took time.Duration
	found := 0
	for _, result := range known {
		if !slices.Contains(ids, result.Backup) {
			continue
		}
		result.Backup = b.ID
		if !result.Passed {
			return &result
		}
		own, _ := time.ParseDuration(result.RestoreTime)
		result.ReadyTime = cmp.Or(result.ReadyTime, sum.ReadyTime)
		sum = result
		took += own
		found++
	}
	sum.RestoreTime = budget.Format(took)
	if b.Members == nil {
		sum.ReadyTime = "" // it is the time of the whole namespace
	}
	if found < len(ids) {
		return nil
	}
	return &sum
}

func describeConsistency(b listedBackup) string {
	if b.State == backup.Incomplete || b.State == backup.External {
		return ""
	}
	return string(b.Consistency)
}

func describeVerified(b listedBackup) string {
	if b.Verified == "" {
		return ""
	}
	return fmt.Sprintf("%s %s", b.Verified, b.VerifiedTime.Local().Format("2006-01-02 15:04"))
}

func describeNotes(b listedBackup) string {
	var notes []string
	if backup.CopiedLive(b.Live, b.Consistency) {
		notes = append(notes, "live")
	}
	if len(b.Warnings) > 0 {
		notes = append(notes, "warning")
	}
	return strings.Join(notes, ",")
}

func describeDrill(result *v1alpha1.DrillResult) string {
	switch {
	case result == nil:
		return ""
	case result.Passed && result.ReadyTime != "":
		return fmt.Sprintf("passed %s (%s, ready in %s)", result.Time.Local().Format(time.DateOnly), result.RestoreTime, result.ReadyTime)
	case result.Passed:
		return fmt.Sprintf("passed %s (%s)", result.Time.Local().Format(time.DateOnly), result.RestoreTime)
	}
	return fmt.Sprintf("FAILED %s (%s)", result.Time.Local().Format(time.DateOnly), result.Reason)
}

func printBackups(ctx context.Context, e *env.Env, backups []listedBackup) error {
	own := env.StoredInstallationID(ctx, e)
	var other string
	rows := [][]string{{"ID", "TIME", "STATE", "SIZE", "FILES", "HOST", "SOURCE", "BLUEPRINT", "PURPOSE"}}
	for _, b := range backups {
		bytes, count := overview.Size(b.Bytes), strconv.FormatInt(b.Files, 10)
		if b.Empty {
			bytes = "empty"
		} else if b.State == backup.External && b.Files == 0 {
			bytes, count = "", "" // older restics record no size
		}
		blueprint := strings.Join(slices.Insert(repo.DescribeOptions(b.Options), 0, b.Blueprint), ",")
		rows = append(rows, []string{b.ID, b.StartTime.Local().Format(time.DateTime), string(b.State), bytes, count, b.Host, b.Source, blueprint, b.Purpose})
		if own != "" && b.Installation != own {
			other = cmp.Or(b.Installation, other)
		}
	}
	installationOf := func(b listedBackup) string {
		if other == "" {
			return ""
		}
		return b.Installation
	}
	// These columns show only if some backup has a value for them.
	for _, column := range []struct {
		title string
		cell  func(listedBackup) string
	}{
		{"SERVER", describeServer},
		{"INSTALLATION", installationOf},
		{"CONSISTENCY", describeConsistency},
		{"VERIFIED", describeVerified},
		{"DRILL", func(b listedBackup) string { return describeDrill(b.Drill) }},
		{"NOTE", describeNotes},
	} {
		if slices.ContainsFunc(backups, func(b listedBackup) bool { return column.cell(b) != "" }) {
			rows[0] = append(rows[0], column.title)
			for i, b := range backups {
				rows[i+1] = append(rows[i+1], column.cell(b))
			}
		}
	}
	err := e.PrintTable(rows)
	for _, b := range slices.Backward(backups) {
		if len(b.Warnings) > 0 {
			repo.PrintWarnings(e, b.Backup)
			break // Older backups mostly have the same warnings, and -o json has them all.
		}
	}
	if other != "" {
		resume := "--local serve"
		if e.InCluster() {
			resume = "install"
		}
		e.Infof("Another installation made backups here. If that is lost, `belay %s --installation-id %s` resumes its retention and its Servers.",
			resume, other)
	}
	return err
}

// describeServer returns the cell of the column SERVER.
func describeServer(b listedBackup) string {
	if b.ServerAssumed {
		return b.Server + " (assumed)"
	}
	return b.Server
}

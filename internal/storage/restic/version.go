package restic

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
)

var versionLine = regexp.MustCompile(`restic (\d+)\.(\d+)\.(\d+)`)

// CheckVersion refuses a restic older than 0.19.1, whose exit codes differ and which cannot check single snapshots.
func CheckVersion(ctx context.Context, binary string) error {
	const cure = "install restic 0.19.1 or later beside belay, as `make install` does"
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "version")
	cmd.Env = programs.Environ(programs.PlainEnv(os.Environ()))
	out, err := cmd.Output()
	if err != nil {
		return errs.New(errs.ToolUnusable, "%s does not run (%v); %s", binary, err, cure)
	}
	match := versionLine.FindStringSubmatch(string(out))
	if match == nil {
		return errs.New(errs.ToolUnusable, "%s does not report a restic version; %s", binary, cure)
	}
	version := make([]int, 3)
	for i := range version {
		version[i], _ = strconv.Atoi(match[i+1])
	}
	if slices.Compare(version, []int{0, 19, 1}) < 0 {
		return errs.New(errs.ToolUnusable, "%s is %s, which is too old; %s", binary, match[0], cure)
	}
	return nil
}

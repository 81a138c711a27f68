package restore

import (
	"testing"

	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/testkit"
)

func TestDrillHelpGivesBothDefaultTimeouts(t *testing.T) {
	testkit.Names(t, NewDrillCommand(&env.Env{}).Flag("timeout").Usage, "24h", "1h for the restore of --start")
}

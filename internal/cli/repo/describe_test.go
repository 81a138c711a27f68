package repo

import (
	"testing"

	"belay.dev/belay/internal/testkit"
)

func TestDescribeOptions(t *testing.T) {
	options := map[string]string{"port": "1", "database": "shop", "exclude": "log", "label.team": "a"}
	testkit.Equal(t, DescribeOptions(options), []string{"database=shop", "port=1"})
}

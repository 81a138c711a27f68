package postgres

import (
	"testing"

	"belay.dev/belay/internal/testkit"
)

func TestLimitBindsOnlyBelaysSlots(t *testing.T) {
	for name, c := range map[string]struct {
		facts slotFacts
		want  string
	}{
		"the only slot of an unlimited server gets it": {slotFacts{own: 1, unlimited: true}, "1GB"},
		"a crash has left only the marker":             {slotFacts{own: 1, unlimited: true, marker: "1GB"}, "1GB"},
		"it follows the spec":                          {slotFacts{own: 1, setting: "2GB", marker: "2GB"}, "1GB"},
		"two collectors do not take turns":             {slotFacts{own: 2, setting: "2GB", marker: "2GB"}, "2GB"},
		"another slot ends it":                         {slotFacts{own: 1, foreign: 1, setting: "1GB", marker: "1GB"}, ""},
		"the user's limit stays":                       {slotFacts{own: 1}, ""},
		"so does one that replaced ours":               {slotFacts{own: 1, setting: "9GB", marker: "1GB"}, ""},
		"and an explicit -1":                           {slotFacts{own: 1, unlimited: true, setting: "-1"}, ""},
	} {
		t.Run(name, func(t *testing.T) { testkit.Equal(t, c.facts.wantedMarker("1GB"), c.want) })
	}
}

func TestRecoveredSettingsLoseOnlyBelaysLimit(t *testing.T) {
	const marker, own, users = "belay.slot_limit = '1GB'\n", "max_slot_wal_keep_size = '1GB'\n", "max_slot_wal_keep_size = '9GB'\n"
	testkit.Equal(t, string(withoutSlotLimit([]byte("a = 1\n"+marker+own))), "a = 1\n")
	testkit.Equal(t, string(withoutSlotLimit([]byte(marker+users))), users)
	testkit.Equal(t, string(withoutSlotLimit([]byte(own))), own)
}

package proc

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// leastGarbage keeps a small heap from being collected all the time.
const leastGarbage = 20 << 20

// BoundGarbage lets garbage grow to 15 % of the live heap, where Go's default is all of it. GOGC, if set, wins.
func BoundGarbage(ctx context.Context) {
	live, ticks := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, time.Tick(time.Second)
	for os.Getenv("GOGC") == "" {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			metrics.Read(live)
			debug.SetGCPercent(int(min(max(100*leastGarbage/(live[0].Value.Uint64()+1), 15), 200)))
		}
	}
}

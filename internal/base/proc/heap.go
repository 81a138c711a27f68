package proc

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// leastGarbage is how many bytes of garbage are always allowed, so that a small heap is not collected all the time.
const leastGarbage = 20 << 20

// BoundGarbage lets garbage grow to 15 % of the live heap, where Go's default is all of it. GOGC, if set, wins.
func BoundGarbage(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticks := time.Tick(time.Second)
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

// ShedWhenQuiet calls Shed each time that a burst of work has ended, the start of the process included.
func ShedWhenQuiet(ctx context.Context) {
	const (
		interval = 3 * time.Second
		// quiet is how many bytes are allocated in an interval with no work, at most, and burst how many are worth a Shed.
		quiet, burst = 1 << 20, 8 << 20
	)
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atTick, atShed uint64
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			metrics.Read(allocated)
			now := allocated[0].Value.Uint64()
			if now-atTick < quiet && now-atShed > burst {
				Shed()
				atShed = now
			}
			atTick = now
		}
	}
}

package redis

import (
	"belay.dev/belay/internal/base/errs"
)

const (
	defaultLongestWord = 512 << 20
	// headroom is for the commands on their way, and what else a server allocates meanwhile.
	headroom = 2 << 20
	// blindRoom is how much free memory a server is assumed to have if its limit is not known.
	blindRoom = 32 << 20
	// highestContainerPID is a heuristic: a server with a process id up to this is assumed to run in a container's PID namespace.
	highestContainerPID = 100
)

// admitLargest raises the limits on the size of a command, since RESTORE takes a whole key at once.
// If the server does not show the limits, a key that is too large fails the rehearsal or the load into the spare databases.
func (r *restore) admitLargest() error {
	if r.wanted.largest < largeValue { // neither can be set lower
		return nil
	}
	for _, name := range []string{settingLongestWord, settingQueryBuffer} {
		needed := r.wanted.largest + headroom
		if name == settingQueryBuffer {
			needed += r.wanted.largest // for a name of that size
		}
		now, err := r.setting(name)
		if err == nil && now != "" {
			err = r.raise(name, now, needed)
		}
		if refused(err) {
			return errs.New(errs.CommandFailed, "the backup has a key of %d bytes, which is too large for the server (%v), so nothing was changed; "+
				"set %s to %d or more, or allow the user CONFIG SET", r.wanted.largest, err, name, needed)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// estimateMemory estimates the memory for the wanted keys as their share of what all keys took on the source server, if the backup recorded that.
func estimateMemory(all, wanted *contents, recorded int64) int64 {
	if recorded == 0 || all.weight == 0 {
		return wanted.weight
	}
	return int64(float64(recorded) * float64(wanted.weight) / float64(all.weight))
}

// peakMemory is what a load may take at most. The largest key is there twice for a moment, once as a command.
func peakMemory(memory, largest int64) int64 { return memory + memory/8 + largest + headroom }

// memoryCeiling is how much memory a server can use with no danger to its keys. Without maxmemory, a server in a container
// is killed at a limit that it does not know of. So its ceiling is the larger of its past peak and a little more than it uses now.
func memoryCeiling(about info, inPod bool) int64 {
	switch {
	case about.number(settingMemory) > 0:
		return about.number(settingMemory)
	case inPod || about.number("process_id") <= highestContainerPID:
		return max(about.number("used_memory_peak"), about.number("used_memory")+blindRoom)
	}
	return about.number("total_system_memory") / 2
}

// admitMemory refuses a backup that does not fit below maxmemory once the old keys are gone. kept is the memory that stays in use.
// It raises maxmemory for a backup that only just fits, such as that of a full cache, and for the rehearsal on a server that is full.
func (r *restore) admitMemory(about info, kept int64) error {
	limit, needed := about.number(settingMemory), kept+r.memory
	if limit == 0 {
		return nil
	}
	loading, rehearsing := kept+peakMemory(r.memory, r.wanted.largest), about.number("used_memory")+peakMemory(0, 2*r.wanted.largest)
	tooSmall := errs.New(errs.CommandFailed, "the backup needs about %d bytes of memory to load, and maxmemory is %d, so nothing was changed; raise it",
		loading, limit)
	if needed > limit+limit/10 {
		return tooSmall
	}
	err := r.raise(settingMemory, about[settingMemory], max(loading, rehearsing))
	if refused(err) && loading > limit {
		return tooSmall
	}
	if needed > limit-limit/20 {
		r.run.Warnf("the backup fills the server up to its maxmemory, so it may evict keys or refuse writes")
	}
	return unlessRefused(err)
}

package streams

// readShare is the part of a staged stream that counts as done once it has been read. Loading it takes several times as long.
const readShare = 0.2

// Stage is for a stream that is read whole before it is loaded, so that progress does not end with the reading.
// The caller passes the share that it has loaded, from 0 to 1, to the function that Stage returns.
func (r *Reader) Stage(name string) (loaded func(share float64)) {
	r.counting.Lock()
	defer r.counting.Unlock()
	if r.staged == nil {
		r.staged = map[string]bool{}
	}
	r.staged[name] = true
	size, _ := r.Size(name)
	return func(share float64) {
		r.counting.Lock()
		defer r.counting.Unlock()
		r.count(name, size-int64(float64(size)*(1-readShare)*max(1-share, 0)))
	}
}

func (r *Reader) countRead(name string, total int64) {
	r.counting.Lock()
	defer r.counting.Unlock()
	if r.staged[name] {
		total = int64(float64(total) * readShare)
	}
	r.count(name, total)
}

func (r *Reader) count(name string, total int64) {
	if r.counted == nil {
		r.counted = map[string]int64{}
	}
	if more := total - r.counted[name]; more > 0 {
		r.counted[name] = total
		r.Report(more)
	}
}

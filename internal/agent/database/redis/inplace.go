package redis

import "context"

// loadInPlace empties the live databases and loads them, once the server has accepted every key in a rehearsal.
func (r *restore) loadInPlace(ctx context.Context) error {
	about, err := r.awaitFreed(ctx)
	if err != nil {
		return err
	}
	kept := r.keptMemory(about)
	// A full server would refuse the rehearsal, or evict keys for it.
	if err := r.admitMemory(about, kept); err != nil {
		return err
	}
	if err := r.rehearse(ctx, about.number(settingMemory) > 0); err != nil {
		return err
	}
	if err := r.admitMemory(about, kept); err != nil { // the estimate may have grown
		return err
	}
	if err := r.begin(); err != nil {
		return err
	}
	if err := r.emptyOthers(nil); err != nil {
		return err
	}
	if _, err := r.awaitFreed(ctx); err != nil {
		return err
	}
	_, err = r.load(ctx, r.inPlace(), nil)
	return err
}

// inPlace maps each database of the backup to the server's database with the same number.
func (r *restore) inPlace() map[int]int {
	same := map[int]int{}
	for number := range r.wanted.databases {
		same[number] = number
	}
	return same
}

// keptMemory estimates what the server still uses once the old keys are gone.
// The server does not report memory by database, so the estimate goes by the number of keys.
func (r *restore) keptMemory(about info) int64 {
	var all, replaced float64
	for number, keys := range about.keyspace() {
		all += float64(keys.all)
		if r.replaces(number) {
			replaced += float64(keys.all)
		}
	}
	return about.number("used_memory") - int64(float64(about.dataMemory())*replaced/max(all, 1))
}

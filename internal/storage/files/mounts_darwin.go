package files

import "golang.org/x/sys/unix"

func mountTable() ([]mount, error) {
	count, err := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	if err != nil {
		return nil, err
	}
	entries := make([]unix.Statfs_t, count)
	if count, err = unix.Getfsstat(entries, unix.MNT_NOWAIT); err != nil {
		return nil, err
	}
	table := make([]mount, count)
	for i := range table {
		table[i] = mount{path: unix.ByteSliceToString(entries[i].Mntonname[:]), fileSystem: unix.ByteSliceToString(entries[i].Fstypename[:])}
	}
	return table, nil
}

package files

import "testing"

// PretendMounted has the mount table show a file system at each path. The test must not run in parallel.
func PretendMounted(t *testing.T, fileSystem string, paths ...string) {
	t.Cleanup(func() { readMounts = mountTable })
	readMounts = func() (table []mount, _ error) {
		for _, path := range paths {
			table = append(table, mount{path: path, fileSystem: fileSystem})
		}
		return table, nil
	}
}

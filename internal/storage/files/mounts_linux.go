package files

import (
	"os"
	"strings"
)

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func mountTable() ([]mount, error) {
	text, err := os.ReadFile("/proc/self/mounts")
	var table []mount
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, " "); len(fields) > 2 {
			table = append(table, mount{path: mountEscapes.Replace(fields[1]), fileSystem: fields[2]})
		}
	}
	return table, err
}

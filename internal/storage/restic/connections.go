package restic

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// httpBackends answer each request separately. sftp and rclone share one connection, and have limits of their own.
var httpBackends = []string{"s3", "gs", "azure", "b2", "swift", "rest"}

// connections is for the commands that send many small requests. With restic's default of five, they mostly wait for the network.
// A dump holds a blob of about 1 MiB for each connection. A backup and a restore hold a pack of 16 MiB, so they keep the default.
var connections = map[string]int{"snapshots": 32, "forget": 32, "check": 32, "ls": 32, "diff": 32, "stats": 32, "dump": 20}

// optionsFor returns restic's extended options for a run. A number of connections that the repository sets always wins.
func (c *Client) optionsFor(call call, address string) map[string]string {
	options := map[string]string{}
	backend, _, _ := strings.Cut(address, ":")
	if count := connections[call.args[0]]; count > 0 && slices.Contains(httpBackends, backend) && !call.readsPacks() {
		options[backend+".connections"] = strconv.Itoa(count)
	}
	maps.Copy(options, c.Repository.Options)
	return options
}

func (c call) readsPacks() bool {
	return slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, "--read-data") })
}

// Remote reports whether each read from the repository takes a round trip over the network.
func (c *Client) Remote() bool {
	location, _ := ParseLocation(c.Repository.URL, "/")
	return location.Backend != Local && location.Backend != OnPVC
}

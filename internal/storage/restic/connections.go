package restic

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// manyConnections is for the commands that send many small requests. With restic's default of five, they mostly wait for the network.
const manyConnections = 32

var (
	// httpBackends answer each request separately. sftp and rclone share one connection, and have limits of their own.
	httpBackends = []string{"s3", "gs", "azure", "b2", "swift", "rest"}
	// smallRequestCommands hold little memory for each connection. A backup and a restore hold a pack of 16 MiB for each.
	smallRequestCommands = []string{"snapshots", "forget", "check", "ls", "diff", "stats"}
)

// optionsFor returns restic's extended options for a run. A number of connections that the repository sets always wins.
func (c *Client) optionsFor(call call, address string) map[string]string {
	options := map[string]string{}
	backend, _, _ := strings.Cut(address, ":")
	if slices.Contains(httpBackends, backend) && slices.Contains(smallRequestCommands, call.args[0]) && !call.readsPacks() {
		options[backend+".connections"] = strconv.Itoa(manyConnections)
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

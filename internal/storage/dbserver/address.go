// Package dbserver works out which database server a built-in Blueprint talks to,
// and whether two addresses name the same server. It never opens a connection.
package dbserver

import (
	"cmp"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// Loopback is the host that the Blueprints use when nothing names another.
const Loopback = "127.0.0.1"

// Address locates a database server. An empty field is not known.
type Address struct {
	// Host is a name, an IP address, the directory of a Unix socket, or several of those with spaces between them.
	// For a server that is reached through a workload's pods it is KIND/NAME, because pod addresses change.
	Host string `json:"host,omitempty"`
	Port string `json:"port,omitempty"`
}

// Parse reads what String has written.
func Parse(text string) Address {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return Address{Host: text}
	}
	return Address{Host: host, Port: port}
}

// String returns HOST:PORT, or the host alone if the port is not known.
func (a Address) String() string {
	if a.Port == "" {
		return a.Host
	}
	return net.JoinHostPort(a.Host, a.Port)
}

// IsWorkload reports whether the host is a Kubernetes workload or pod, and not a network address.
func (a Address) IsWorkload() bool { return strings.Index(a.Host, "/") > 0 && len(a.Hosts()) == 1 }

// Or fills the fields that are not known from another address.
func (a Address) Or(other Address) Address {
	return Address{Host: cmp.Or(a.Host, other.Host), Port: cmp.Or(a.Port, other.Port)}
}

// Matches reports whether two canonical addresses agree in every field that both know.
func (a Address) Matches(other Address) bool { return a.Or(other) == other.Or(a) }

// Canonical returns the one spelling of the address, for comparing. Short names
// of Services are completed with the namespace, which is empty outside a cluster.
func (a Address) Canonical(namespace string) Address {
	if a.IsWorkload() {
		return a
	}
	hosts := a.Hosts()
	for i, host := range hosts {
		hosts[i] = canonicalHost(host, namespace)
	}
	slices.Sort(hosts)
	return Address{Host: strings.Join(slices.Compact(hosts), " "), Port: a.Port}
}

// Hosts splits a list of hosts.
func (a Address) Hosts() []string { return strings.Fields(strings.ReplaceAll(a.Host, ",", " ")) }

// defaultSockets are the directories in which the machine's own PostgreSQL listens.
var defaultSockets = []string{"/run/postgresql", "/var/run/postgresql", "/tmp"}

func canonicalHost(host, namespace string) string {
	if path.IsAbs(host) {
		if host = path.Clean(host); slices.Contains(defaultSockets, host) {
			return Loopback
		}
		return host
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip == netip.IPv6Loopback() || ip.IsUnspecified() {
			return Loopback
		}
		return ip.Unmap().String()
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	switch {
	case host == "localhost", host == "localhost.localdomain":
		return Loopback
	case strings.HasSuffix(host, ".svc.cluster.local"):
		return strings.TrimSuffix(host, ".cluster.local")
	case namespace != "" && !strings.Contains(host, "."):
		return host + "." + namespace + ".svc"
	case namespace != "" && strings.HasSuffix(host, "."+namespace):
		return host + ".svc"
	}
	return host
}

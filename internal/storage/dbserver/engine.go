package dbserver

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// The options of the database Blueprints that say which server is meant.
const (
	OptionHost = "host"
	OptionPort = "port"
	OptionPod  = "pod"
)

// IsOption reports whether an option says which server is meant.
func IsOption(name string) bool { return name == OptionHost || name == OptionPort || name == OptionPod }

// Engine says how the clients of one kind of server are told where to connect.
type Engine struct {
	defaultPort string
	// The variables are in order of precedence.
	hostVariables, portVariables, tlsPortVariables []string
	// libpq means that PGHOSTADDR and PGSERVICE apply, which outrank the host and port that a client is given.
	libpq bool
	// NotKept says what a replaced database loses besides its data. Only the worker can see whether the server has any.
	NotKept string
}

// Engines has an entry for each built-in database Blueprint, by its name.
var Engines = map[string]Engine{
	"postgres": {
		defaultPort: "5432", libpq: true,
		NotKept:       "A database that is replaced loses its logical replication slots, and its subscriptions come back disabled.",
		hostVariables: []string{"PGHOST"},
		portVariables: []string{"PGPORT", "POSTGRESQL_PORT_NUMBER", "POSTGRES_PORT_NUMBER"},
	},
	"mysql": {
		defaultPort:   "3306",
		hostVariables: []string{"MYSQL_HOST"},
		portVariables: []string{"MYSQL_TCP_PORT", "MARIADB_PORT_NUMBER", "MYSQL_PORT_NUMBER"},
	},
	"mongodb": {
		defaultPort:   "27017",
		hostVariables: []string{"MONGO_HOST"},
		portVariables: []string{"MONGO_PORT", "MONGODB_PORT_NUMBER"},
	},
	"redis": {
		defaultPort:      "6379",
		hostVariables:    []string{"REDIS_HOST", "VALKEY_HOST"},
		portVariables:    []string{"REDIS_PORT_NUMBER", "REDIS_PORT", "VALKEY_PORT_NUMBER", "VALKEY_PORT"},
		tlsPortVariables: []string{"REDIS_TLS_PORT_NUMBER", "REDIS_TLS_PORT", "VALKEY_TLS_PORT_NUMBER", "VALKEY_TLS_PORT"},
	},
}

// Hosts lists the hosts that a worker's variables name, or else the default.
func (e Engine) Hosts(env map[string]string) []string {
	hosts := env["BELAY_HOSTS"]
	for _, name := range e.hostVariables {
		hosts = cmp.Or(hosts, strings.TrimSpace(env[name]))
	}
	return Address{Host: cmp.Or(hosts, Loopback)}.Hosts()
}

// Settings are what a user has given to an action.
type Settings struct {
	Options, Env map[string]string
	// HasPods means that the action's target is a workload, without which the option pod has no effect.
	HasPods bool
	// Local means that the clients run on this machine, in the directory Dir, so their files can be read here.
	Local bool
	Dir   string
}

// Given returns as much of the server's address as the settings state. Options outrank variables.
func (e Engine) Given(s Settings) (Address, error) {
	option := Address{Host: strings.TrimSpace(s.Options[OptionHost]), Port: portNumber(s.Options[OptionPort])}
	if text := s.Options[OptionPort]; option.Port == "" && strings.Trim(text, "0") != "" {
		return Address{}, errs.New(errs.Invalid, "the option port is %q; give a number up to 65535", text)
	}
	fromEnv, err := e.fromVariables(s, option)
	if err != nil {
		return Address{}, err
	}
	given := option.Or(fromEnv)
	if e.libpq {
		if given, err = applyLibpq(given, option, s); err != nil {
			return Address{}, err
		}
	}
	// The host goes into status and tags, so it is not quoted here: a URL may hold a password.
	if slices.ContainsFunc(given.Hosts(), func(host string) bool { return strings.IndexAny(host, "/@") > 0 }) {
		return Address{}, errs.New(errs.Invalid, "the host is neither a name nor an address; give the parts of a URL as the options host, port and user")
	}
	if pod := s.Options[OptionPod]; option.Host == "" && pod != "" && s.HasPods {
		given.Host = "pod/" + pod
	}
	return given, nil
}

func (e Engine) fromVariables(s Settings, option Address) (Address, error) {
	var found Address
	for _, name := range append(slices.Clone(e.hostVariables), "BELAY_HOSTS") {
		found.Host = cmp.Or(found.Host, strings.TrimSpace(s.Env[name]))
	}
	names := e.portVariables
	if tls := s.Options["tls"]; e.tlsPortVariables != nil && (tls == "require" || tls == "verify") {
		names = e.tlsPortVariables
	}
	for _, name := range names {
		value := s.Env[name]
		// Kubernetes' service links set variables such as REDIS_PORT=tcp://10.0.0.1:6379, and 0 turns a port off.
		unset := strings.Trim(value, "0") == "" || strings.HasPrefix(value, "tcp://")
		if found.Port = portNumber(value); found.Port != "" {
			break
		}
		if !unset && option.Port == "" {
			return Address{}, errs.New(errs.Invalid, "the variable %s is not a port; give one number up to 65535, or --option port=PORT", name)
		}
	}
	return found, nil
}

// Complete adds the defaults to what the user has given. workload is the action's target as KIND/NAME, if that has pods.
// The port of a workload stays empty, because it is known only once a pod has been read.
func (e Engine) Complete(given Address, workload string) Address {
	if workload != "" {
		return given.Or(Address{Host: workload})
	}
	return given.Or(Address{Host: Loopback, Port: e.defaultPort})
}

// WorkloadPort is the port that a worker uses. env is the worker's, with the variables and ports of the application's container.
func (e Engine) WorkloadPort(options, env map[string]string) string {
	// The Blueprints ignore an application's variable that is not a number.
	numbers := map[string]string{}
	for name, value := range env {
		numbers[name] = portNumber(value)
	}
	option := Address{Port: portNumber(options[OptionPort])}
	fromEnv, _ := e.fromVariables(Settings{Options: options, Env: numbers}, option) // numbers are all valid
	declared := strings.Fields(env["BELAY_PORTS"])
	if len(declared) == 0 || slices.Contains(declared, e.defaultPort) {
		return cmp.Or(option.Port, fromEnv.Port, e.defaultPort)
	}
	return cmp.Or(option.Port, fromEnv.Port, declared[0])
}

// portNumber returns a port without leading zeros, or nothing if the text is no port.
func portNumber(text string) string {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return ""
	}
	return strconv.FormatUint(number, 10)
}

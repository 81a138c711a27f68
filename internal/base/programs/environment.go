package programs

import (
	"maps"
	"slices"
	"strings"
)

// plainVariables describe the user and hold no secret.
var plainVariables = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "SSH_AUTH_SOCK"}

// PlainEnv picks from an environment the variables that may be stored and passed to any process.
func PlainEnv(environ []string) map[string]string {
	return PickEnv(environ, func(name string) bool {
		return slices.Contains(plainVariables, name) || strings.HasPrefix(name, "LC_") || strings.HasPrefix(name, "XDG_")
	})
}

// ParseEnv turns a list of NAME=value into a map.
func ParseEnv(environ []string) map[string]string {
	env := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return env
}

// PickEnv returns the wanted variables that have a value.
func PickEnv(environ []string, wanted func(name string) bool) map[string]string {
	picked := ParseEnv(environ)
	maps.DeleteFunc(picked, func(name, value string) bool { return value == "" || !wanted(name) })
	return picked
}

// Environ lists variables as NAME=value, in order.
func Environ(env map[string]string) []string {
	environ := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		environ = append(environ, name+"="+env[name])
	}
	return environ
}

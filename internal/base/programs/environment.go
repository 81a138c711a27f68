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

// PickEnv returns the wanted variables that have a value.
func PickEnv(environ []string, wanted func(name string) bool) map[string]string {
	picked := map[string]string{}
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); value != "" && wanted(name) {
			picked[name] = value
		}
	}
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

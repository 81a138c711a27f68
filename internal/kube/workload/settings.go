package workload

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Settings finds a server's settings where images and charts put them. A name is looked for as a variable,
// and as NAME_FILE. A flag is looked for on the command line and in mounted .conf files, and becomes a variable.
func (s *Surroundings) Settings(ctx context.Context, names []string, flags map[string]string) (map[string]string, error) {
	env, err := s.Variables(ctx)
	if err != nil {
		return nil, err
	}
	files, err := s.Files(ctx)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, name := range names {
		if content, mounted := files[path.Clean(env[name+"_FILE"])]; mounted {
			settings[name] = strings.TrimRight(content, "\r\n")
		} else if value, set := env[name]; set {
			settings[name] = value
		}
	}
	for flag, name := range flags {
		if value := s.flag(flag, env); value != "" {
			settings[name] = value
		} else if value := configured(flag, files); value != "" && settings[name] == "" {
			settings[name] = value
		}
	}
	return settings, nil
}

const wordPattern = `("[^"]*"|'[^']*'|[^\s;]+)`

func (s *Surroundings) flag(flag string, env map[string]string) string {
	words := slices.Concat(s.Container.Command, s.Container.Args)
	inScript := regexp.MustCompile(`(?:^|\s)--` + regexp.QuoteMeta(flag) + `[= ]+` + wordPattern)
	for i, word := range words {
		if word == "--"+flag && i+1 < len(words) {
			return expand(kubeletReference, words[i+1], env)
		}
		if match := inScript.FindStringSubmatch(word); match != nil {
			value := unquote(match[1])
			if match[1][0] != '\'' {
				value = expand(shellReference, value, env)
			}
			return expand(kubeletReference, value, env)
		}
	}
	// Some images take their flags from a variable, such as REDIS_ARGS.
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if match := inScript.FindStringSubmatch(env[name]); match != nil {
			return unquote(match[1])
		}
	}
	return ""
}

func configured(flag string, files map[string]string) string {
	line := regexp.MustCompile(`(?m)^[ \t]*` + regexp.QuoteMeta(flag) + `[ \t]+("[^"]*"|'[^']*'|\S+)`)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if match := line.FindStringSubmatch(files[name]); match != nil && path.Ext(name) == ".conf" {
			return unquote(match[1])
		}
	}
	return ""
}

func unquote(word string) string {
	if len(word) >= 2 && strings.ContainsAny(word[:1], `"'`) && word[len(word)-1] == word[0] {
		return word[1 : len(word)-1]
	}
	return word
}

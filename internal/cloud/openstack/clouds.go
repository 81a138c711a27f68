package openstack

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/suggest"
)

// gophercloud's own reader of these files is not used: it takes in the process's environment, and opens
// the files that an entry names, which in the operator would be a user's way to both.

const (
	cloudsFile = "clouds.yaml"
	secureFile = "secure.yaml"
	publicFile = "clouds-public.yaml"
)

type document struct {
	name string
	text []byte
}

type entry = map[string]yaml.Node

var lineNumber = regexp.MustCompile(`line \d+`)

func (d document) entries() (map[string]entry, error) {
	var file struct {
		Clouds map[string]entry `yaml:"clouds"`
		Public map[string]entry `yaml:"public-clouds"`
	}
	if err := yaml.Unmarshal(d.text, &file); err != nil {
		// The parser's message could quote a password.
		return nil, problem.New(problem.Invalid, "%s is not a map of clouds in YAML; see %s", d.name, cmp.Or(lineNumber.FindString(err.Error()), "its first lines"))
	}
	if file.Clouds == nil {
		return file.Public, nil
	}
	return file.Clouds, nil
}

// entryOf lays a cloud's secure part over its plain one, and both over its vendor's profile. With no name, there has to be just one.
func entryOf(name string, plain, secure, public document) (Credentials, error) {
	clouds, plainErr := plain.entries()
	secrets, secureErr := secure.entries()
	profiles, publicErr := public.entries()
	if err := cmp.Or(plainErr, secureErr, publicErr); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(clouds))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if name == "" && len(names) > 1 {
		return nil, problem.New(problem.Ambiguous, "%s has the clouds %s; name one", plain.name, strings.Join(names, ", "))
	}
	if !slices.Contains(names, name) {
		return nil, problem.New(problem.NotFound, "%s has no cloud %q; %s", plain.name, name, suggest.Hint(name, names))
	}
	c, own := Credentials{}, Credentials{}
	own.take(clouds[name])
	own.take(secrets[name])
	c.take(profiles[own.get("PROFILE", "CLOUD")])
	maps.Copy(c, own)
	c["OS_AUTH_URL"] = []byte(strings.ReplaceAll(c.get("AUTH_URL"), "{region_name}", c.get("REGION_NAME")))
	return c, nil
}

// take makes a variable of each setting, as it was written: a password of 0123 is no number.
func (c Credentials) take(settings entry) {
	var auth entry
	for key, node := range settings {
		var text string
		var regions []yaml.Node
		switch {
		case key == "auth":
			_ = node.Decode(&auth) // what is missing then is named later
		case key == "regions" && node.Decode(&regions) == nil && len(regions) > 0 && settings["region_name"].Value == "":
			var first struct{ Name string }
			if regions[0].Decode(&first) != nil {
				first.Name = regions[0].Value
			}
			c["OS_REGION_NAME"] = []byte(first.Name)
		case node.Decode(&text) == nil && text != "":
			c["OS_"+strings.ToUpper(strings.ReplaceAll(key, "-", "_"))] = []byte(text)
		}
	}
	if delete(auth, "auth"); auth != nil {
		c.take(auth)
	}
}

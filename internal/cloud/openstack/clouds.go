package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
)

// gophercloud's own reader of these files is not used, because it reads the process's environment and opens the files
// that an entry names. In the operator, that would give a user access to both.

const (
	cloudsFile = "clouds.yaml"
	secureFile = "secure.yaml"
	publicFile = "clouds-public.yaml"
)

type document struct {
	name string
	text []byte
}

var lineNumber = regexp.MustCompile(`line \d+`)

// entries returns the settings of each cloud, by the cloud's name.
func (d document) entries() (map[string]*yaml.Node, error) {
	root, err := new(safeyaml.Budget).Parse(d.text)
	if errors.Is(err, safeyaml.ErrLimit) {
		return nil, errs.New(errs.Invalid, "%s: %v", d.name, err)
	} else if err != nil {
		// The parser's message could quote a password.
		return nil, d.malformed(cmp.Or(lineNumber.FindString(err.Error()), "its first lines"))
	}
	clouds := safeyaml.Field(root, "clouds")
	if safeyaml.IsNull(clouds) {
		clouds = safeyaml.Field(root, "public-clouds")
	}
	entries, mappings := map[string]*yaml.Node{}, []*yaml.Node{root, clouds}
	for _, pair := range safeyaml.Pairs(clouds) {
		entries[pair.Key.Value] = pair.Value
		mappings = append(mappings, pair.Value)
	}
	for _, node := range mappings {
		wrong := safeyaml.RepeatedKey(node)
		if !safeyaml.IsNull(node) && node.Kind != yaml.MappingNode {
			wrong = node
		}
		if wrong != nil {
			return nil, d.malformed(fmt.Sprintf("line %d", wrong.Line))
		}
	}
	return entries, nil
}

func (d document) malformed(position string) error {
	return errs.New(errs.Invalid, "%s is not a map of clouds in YAML; see %s", d.name, position)
}

// entryOf merges a cloud's settings: secure.yaml overrides clouds.yaml, and both override the vendor's profile. If name is empty,
// there has to be exactly one cloud.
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
		return nil, errs.New(errs.Ambiguous, "%s has the clouds %s; name one", plain.name, strings.Join(names, ", "))
	}
	if !slices.Contains(names, name) {
		return nil, errs.New(errs.NotFound, "%s has no cloud %q; %s", plain.name, name, errs.Suggest(name, names))
	}
	c, own := Credentials{}, Credentials{}
	own.addSettings(clouds[name])
	own.addSettings(secrets[name])
	c.addSettings(profiles[own.get("PROFILE", "CLOUD")])
	maps.Copy(c, own)
	c["OS_AUTH_URL"] = []byte(strings.ReplaceAll(c.get("AUTH_URL"), "{region_name}", c.get("REGION_NAME")))
	return c, nil
}

// addSettings sets an OS_ variable for each setting. It keeps the text as written, so that a password of 0123 is not read as a number.
func (c Credentials) addSettings(settings *yaml.Node) {
	if regions := safeyaml.Items(safeyaml.Field(settings, "regions")); len(regions) > 0 {
		c["OS_REGION_NAME"] = []byte(cmp.Or(safeyaml.Text(safeyaml.Field(regions[0], "name")), safeyaml.Text(regions[0])))
	}
	for _, pair := range slices.Concat(safeyaml.Pairs(settings), safeyaml.Pairs(safeyaml.Field(settings, "auth"))) {
		if text := safeyaml.Text(pair.Value); text != "" && pair.Key.Value != "auth" {
			c["OS_"+strings.ToUpper(strings.ReplaceAll(pair.Key.Value, "-", "_"))] = []byte(text)
		}
	}
}

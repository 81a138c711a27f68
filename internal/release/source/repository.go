package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
)

const (
	largestIndex = 64 << 20
	mostCharts   = 100_000
)

type indexEntry struct {
	Version, Digest string
	URLs            []string
}

// Chart downloads a chart's archive from the repository or registry.
func (c *Client) Chart(ctx context.Context, name, wanted string, plainHTTP bool) ([]byte, error) {
	if c.home.Scheme == "oci" {
		return c.pull(ctx, name, wanted, plainHTTP)
	}
	address := c.home.JoinPath("index.yaml")
	index, err := c.download(ctx, address, "", largestIndex)
	if err != nil {
		return nil, err
	}
	entries, err := entriesOf(index, name, Display(address.String()))
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry indexEntry) bool { return len(entry.URLs) == 0 })
	offered := make([]string, len(entries))
	for i, entry := range entries {
		offered[i] = entry.Version
	}
	chosen, err := chooseVersion(offered, name, wanted)
	if err != nil {
		return nil, err
	}
	entry := entries[slices.Index(offered, chosen)]
	archive, err := url.Parse(entry.URLs[0])
	if err != nil {
		return nil, errs.New(errs.Invalid, "the index has no valid address for %s %s", name, chosen)
	}
	switch {
	case archive.Scheme == "oci":
		// An index may point into a registry, which gets none of this repository's credentials.
		repository, _, _ := strings.Cut(archive.Path, ":")
		return (&Client{client: c.client, home: &url.URL{Host: archive.Host, Path: repository}}).pull(ctx, "", chosen, plainHTTP)
	case !archive.IsAbs():
		archive = address.ResolveReference(archive)
		archive.RawQuery = cmp.Or(archive.RawQuery, address.RawQuery)
	}
	return c.download(ctx, archive, entry.Digest, largestDownload)
}

// largestParse is what YAML may be parsed at once, which takes twenty times its size.
const largestParse = 4 << 20

var (
	chartHeading = regexp.MustCompile(`\n  ([\w.-]+):\r?\n +- `)
	nextChart    = regexp.MustCompile(`\n {0,2}[^ \r\n#-]`)
)

// entriesOf returns a chart's versions from an index. Of a large index it parses only the chart's own lines.
func entriesOf(index []byte, name, address string) ([]indexEntry, error) {
	charts := map[string][]indexEntry{}
	switch {
	case json.Valid(index):
		var err error
		if charts, err = entriesInJSON(index, name); err != nil {
			return nil, errs.New(errs.Invalid, "%s: %v", address, err)
		}
	case len(index) <= largestParse:
		root, err := new(safeyaml.Budget).Parse(index) // after any other error, it has no entries
		if errors.Is(err, safeyaml.ErrLimit) {
			return nil, errs.New(errs.Invalid, "%s: %v", address, err)
		}
		for _, pair := range safeyaml.Pairs(safeyaml.Field(root, "entries")) {
			charts[pair.Key.Value] = versionsIn(pair.Value)
		}
	default:
		var own []byte
		for _, at := range chartHeading.FindAllSubmatchIndex(index, mostCharts) {
			heading := string(index[at[2]:at[3]])
			charts[heading] = nil
			if heading == name {
				own = index[at[3]+1:]
			}
		}
		if end := nextChart.FindIndex(own); end != nil {
			own = own[:end[0]]
		}
		root, err := new(safeyaml.Budget).Parse(own[:min(len(own), 2*largestParse)])
		if len(own) > 2*largestParse || err != nil {
			return nil, errs.New(errs.Invalid,
				"the entries of %s in %s are too large, or cannot be read by themselves; use a registry or a ConfigMap", name, address)
		}
		if root != nil {
			charts[name] = versionsIn(root)
		}
	}
	if len(charts) == 0 {
		return nil, errs.New(errs.Invalid, "%s is not the index of a chart repository, or is empty; check the address", address)
	}
	if charts[name] == nil {
		return nil, errs.New(errs.NotFound, "%s has no chart %q; %s", address, name, errs.Suggest(name, slices.Collect(maps.Keys(charts))))
	}
	return charts[name], nil
}

// entriesInJSON returns the names of all charts, and the versions of the named one.
func entriesInJSON(index []byte, name string) (map[string][]indexEntry, error) {
	var whole struct{ Entries map[string]json.RawMessage }
	_ = json.Unmarshal(index, &whole) // then it has no entries
	charts := map[string][]indexEntry{}
	for chart := range whole.Entries {
		charts[chart] = nil
	}
	if err := new(safeyaml.Budget).CheckJSON(whole.Entries[name]); err != nil {
		return nil, err
	}
	var versions []indexEntry
	if json.Unmarshal(whole.Entries[name], &versions) == nil {
		charts[name] = versions
	}
	return charts, nil
}

func versionsIn(list *yaml.Node) (versions []indexEntry) {
	for _, item := range safeyaml.Items(list) {
		entry := indexEntry{Version: safeyaml.Text(safeyaml.Field(item, "version")), Digest: safeyaml.Text(safeyaml.Field(item, "digest"))}
		for _, address := range safeyaml.Items(safeyaml.Field(item, "urls")) {
			entry.URLs = append(entry.URLs, safeyaml.Text(address))
		}
		versions = append(versions, entry)
	}
	return versions
}

// chooseVersion returns the exact version if it is offered, or else the highest in the range.
func chooseVersion(offered []string, name, wanted string) (string, error) {
	if wanted != "" && slices.Contains(offered, wanted) {
		return wanted, nil
	}
	within, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return "", errs.New(errs.Invalid, "%q is neither a version nor a range; write it like 2.1.0 or ^2.1", wanted)
	}
	var versions []*semver.Version
	for _, text := range offered {
		if parsed, err := semver.NewVersion(text); err == nil {
			versions = append(versions, parsed)
		}
	}
	slices.SortFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	var newest []string
	for _, each := range versions {
		if within.Check(each) {
			return each.Original(), nil
		}
		newest = append(newest, each.Original())
	}
	return "", errs.New(errs.NotFound, "the chart %s has no version %s; the newest are: %s", name, cmp.Or(wanted, "that is released"),
		cmp.Or(strings.Join(newest[:min(len(newest), 5)], ", "), "none"))
}

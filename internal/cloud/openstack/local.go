package openstack

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safehttp"
)

// Local finds credentials on this machine as the openstack command does: an entry of clouds.yaml or, with
// no name, the OS_ variables. Certificates are read in. The reason NotFound means that there are none.
func Local(cloud string, environ []string) (Credentials, error) {
	c := Credentials{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		c[name] = []byte(value)
	}
	home := string(c["HOME"])
	if cloud != "" || c.get("AUTH_URL") == "" {
		found, err := c.localEntry(cloud, home)
		if err != nil {
			return nil, err
		}
		// A file often leaves these to the environment.
		for _, name := range []string{"PASSWORD", "APPLICATION_CREDENTIAL_SECRET", "REGION_NAME", "CACERT"} {
			found["OS_"+name] = []byte(cmp.Or(found.get(name), c.get(name)))
		}
		c = found
	}
	for key, variable := range map[string]string{safehttp.CAKey: "CACERT", safehttp.CertificateKey: "CERT", safehttp.PrivateKey: "KEY"} {
		path := c.get(variable)
		if rest, found := strings.CutPrefix(path, "~/"); found {
			path = filepath.Join(home, rest)
		}
		var err error
		c[key], err = os.ReadFile(path)
		if err != nil && path != "" {
			return nil, errs.New(errs.Invalid, "cannot read the cloud's %s (%v); correct its path", strings.ToLower(variable), err)
		}
	}
	return c.validated()
}

func (c Credentials) localEntry(cloud, home string) (Credentials, error) {
	dirs := []string{".", filepath.Join(cmp.Or(string(c["XDG_CONFIG_HOME"]), filepath.Join(home, ".config")), "openstack"), "/etc/openstack"}
	plain, err := firstFile(c.get("CLIENT_CONFIG_FILE"), cloudsFile, dirs)
	if err != nil {
		return nil, err
	}
	if plain.name == "" {
		return nil, errs.New(errs.NotFound,
			"there is no clouds.yaml in %s; put one there, or set OS_AUTH_URL and the other variables and name no cloud", strings.Join(dirs, ", "))
	}
	dirs = append([]string{filepath.Dir(plain.name)}, dirs...)
	secure, secureErr := firstFile(c.get("CLIENT_SECURE_FILE"), secureFile, dirs)
	public, publicErr := firstFile("", publicFile, dirs)
	if err := cmp.Or(secureErr, publicErr); err != nil {
		return nil, err
	}
	return entryOf(cloud, plain, secure, public)
}

// firstFile reads the given path or, if that is empty, the first file of that name in the directories. It returns an empty document if
// it finds none.
func firstFile(given, name string, dirs []string) (document, error) {
	paths := []string{given}
	if given == "" {
		paths = nil
		for _, dir := range dirs {
			base := filepath.Join(dir, strings.TrimSuffix(name, ".yaml"))
			paths = append(paths, base+".yaml", base+".yml", base+".json")
		}
	}
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			return document{path, text}, nil
		} else if given != "" || !errors.Is(err, fs.ErrNotExist) {
			return document{}, errs.New(errs.Invalid, "cannot read the cloud's settings (%v); correct that, or OS_CLIENT_CONFIG_FILE", err)
		}
	}
	return document{}, nil
}

// Package openstack is the part of Keystone, Nova, Neutron and Glance that a Server needs. Each method
// makes its requests once; when to ask again is for its caller to decide.
package openstack

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safehttp"
)

// Credentials are OS_ variables and certificates, as a Secret holds them.
type Credentials map[string][]byte

// projectVariables say which project is meant. loginVariables are all other variables that Belay reads.
var (
	projectVariables = []string{
		"OS_AUTH_URL", "OS_REGION_NAME", "OS_PROJECT_ID", "OS_PROJECT_NAME", "OS_TENANT_ID", "OS_TENANT_NAME",
		"OS_PROJECT_DOMAIN_ID", "OS_PROJECT_DOMAIN_NAME", "OS_DOMAIN_ID", "OS_DOMAIN_NAME", "OS_USER_DOMAIN_ID", "OS_USER_DOMAIN_NAME",
		"OS_DEFAULT_DOMAIN", "OS_TRUST_ID", "OS_APPLICATION_CREDENTIAL_ID", "OS_APPLICATION_CREDENTIAL_NAME",
	}
	loginVariables = []string{
		"OS_AUTH_TYPE", "OS_USERNAME", "OS_USER_ID", "OS_PASSWORD", "OS_APPLICATION_CREDENTIAL_SECRET",
		"OS_INTERFACE", "OS_ENDPOINT_TYPE", "OS_INSECURE", "OS_VERIFY", safehttp.CAKey, safehttp.CertificateKey, safehttp.PrivateKey,
	}
)

// FromSecret reads credentials from a Secret's OS_ variables, or from an entry of its key clouds.yaml. It opens no file that the
// Secret names.
func FromSecret(data map[string][]byte, cloud string) (Credentials, error) {
	c := Credentials{}
	if text, found := data[cloudsFile]; found {
		var err error
		if c, err = entryOf(cloud, document{cloudsFile, text}, document{secureFile, data[secureFile]}, document{}); err != nil {
			return nil, err
		}
	}
	maps.Copy(c, data)
	if ca := data["cacert"]; len(c[safehttp.CAKey]) == 0 && len(ca) > 0 { // as Cluster API names it
		c[safehttp.CAKey] = ca
	}
	return c.validated()
}

// validated drops the empty and unknown variables, and checks that the others are enough to log in.
func (c Credentials) validated() (Credentials, error) {
	maps.DeleteFunc(c, func(name string, value []byte) bool {
		return len(value) == 0 || !slices.Contains(projectVariables, name) && !slices.Contains(loginVariables, name)
	})
	_, err := c.authOptions()
	if err == nil {
		_, err = safehttp.Transport(c)
	}
	return c, err
}

// get returns the value of the first of the OS_ variables that is set. It trims the newline that ends a value written with echo.
func (c Credentials) get(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, strings.TrimRight(string(c["OS_"+name]), "\r\n"))
	}
	return value
}

// Digest returns a hash of the credentials. The hash must not be shown, since a password could be guessed from it.
func (c Credentials) Digest() string {
	data, _ := json.Marshal(c)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// ProjectDigest returns a short hash of the variables that name the project. No secret goes into it.
func (c Credentials) ProjectDigest() string {
	named := Credentials{}
	for _, name := range projectVariables {
		named[name] = c[name]
	}
	return named.Digest()[:8]
}

func (c Credentials) insecure() bool {
	is := func(name string, words ...string) bool { return slices.Contains(words, strings.ToLower(c.get(name))) }
	return is("INSECURE", "true", "yes", "1") || is("VERIFY", "false", "no", "0")
}

// domain returns the id or the name of the USER's or the PROJECT's domain, never both. If neither is set, it returns Keystone's
// default domain.
func (c Credentials) domain(of string) (id, name string) {
	for _, prefix := range []string{of + "_", ""} {
		if id := c.get(prefix + "DOMAIN_ID"); id != "" {
			return id, ""
		}
		if name := c.get(prefix + "DOMAIN_NAME"); name != "" {
			return "", name
		}
	}
	return cmp.Or(c.get("DEFAULT_DOMAIN"), "default"), ""
}

func (c Credentials) authOptions() (*gophercloud.AuthOptions, error) {
	missing := func(what string) error {
		return errs.New(errs.MissingKey, "the cloud's credentials lack %s; add that, as a variable or to clouds.yaml", what)
	}
	o := &gophercloud.AuthOptions{IdentityEndpoint: c.get("AUTH_URL"), UserID: c.get("USER_ID"), AllowReauth: true, Scope: &gophercloud.AuthScope{}}
	if o.IdentityEndpoint == "" {
		return nil, missing("OS_AUTH_URL")
	}
	address, err := url.Parse(o.IdentityEndpoint)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errs.New(errs.Invalid, "OS_AUTH_URL is not a server's address; write it like https://host:5000/v3")
	}
	if o.UserID == "" {
		o.Username = c.get("USERNAME")
		o.DomainID, o.DomainName = c.domain("USER")
	}
	kind := strings.TrimPrefix(strings.ToLower(c.get("AUTH_TYPE")), "v3")
	if kind == "applicationcredential" || kind == "" && c.get("APPLICATION_CREDENTIAL_SECRET") != "" {
		// An application credential implies its project, and Keystone refuses a scope beside it.
		o.ApplicationCredentialID, o.ApplicationCredentialName = c.get("APPLICATION_CREDENTIAL_ID"), c.get("APPLICATION_CREDENTIAL_NAME")
		o.ApplicationCredentialSecret = c.get("APPLICATION_CREDENTIAL_SECRET")
		if o.ApplicationCredentialSecret == "" {
			return nil, missing("OS_APPLICATION_CREDENTIAL_SECRET")
		}
		if o.ApplicationCredentialID == "" && (o.ApplicationCredentialName == "" || o.UserID+o.Username == "") {
			return nil, missing("OS_APPLICATION_CREDENTIAL_ID")
		}
		return o, nil
	}
	o.Password = c.get("PASSWORD")
	switch {
	case kind != "" && kind != "password":
		return nil, errs.New(errs.Invalid,
			"a login of the type %.40q cannot be renewed unattended; make an application credential with `openstack application credential create`",
			c.get("AUTH_TYPE"))
	case o.UserID+o.Username == "":
		return nil, missing("OS_USERNAME")
	case o.Password == "":
		return nil, missing("OS_PASSWORD")
	case c.get("TRUST_ID") != "":
		o.Scope.TrustID = c.get("TRUST_ID")
	case c.get("PROJECT_ID", "TENANT_ID") != "":
		o.Scope.ProjectID = c.get("PROJECT_ID", "TENANT_ID")
	case c.get("PROJECT_NAME", "TENANT_NAME") != "":
		o.Scope.ProjectName = c.get("PROJECT_NAME", "TENANT_NAME")
		o.Scope.DomainID, o.Scope.DomainName = c.domain("PROJECT")
		if c.get("PROJECT_DOMAIN_ID", "PROJECT_DOMAIN_NAME") == "" {
			o.Scope.DomainID, o.Scope.DomainName = c.domain("USER")
		}
	default:
		return nil, missing("OS_PROJECT_NAME or OS_PROJECT_ID")
	}
	return o, nil
}

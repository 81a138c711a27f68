// Package objectstore keeps plain objects in S3, GCS and Azure, laid out as Kanister lays them out.
// An upload is staged first, and becomes an object only when it is published.
package objectstore

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// Provider is a Profile's location type.
type Provider string

// The providers.
const (
	S3    Provider = "s3Compliant"
	GCS   Provider = "gcs"
	Azure Provider = "azure"
)

const (
	kopia   = "kopia"
	gcsHost = "storage.googleapis.com"
)

// Profile is a bucket and the keys to it.
type Profile struct {
	Provider Provider `json:"provider"`
	Bucket   string   `json:"bucket"`
	// Endpoint has a scheme and no final slash. It is empty for the provider's own.
	Endpoint      string `json:"endpoint,omitempty"`
	Prefix        string `json:"prefix,omitempty"`
	Region        string `json:"region,omitempty"`
	SkipSSLVerify bool   `json:"skipSSLVerify,omitempty"`
	// BucketLookup is restic's option of that name for S3: dns, path, or else automatic.
	BucketLookup string `json:"bucketLookup,omitempty"`

	// ID and Secret are S3's key ID and key, GCS's project and service account JSON, or Azure's account and key.
	ID           string `json:"id,omitempty"`
	Secret       string `json:"secret,omitempty"`
	SessionToken string `json:"sessionToken,omitempty"`
	// Role is an AWS role to assume.
	Role string `json:"role,omitempty"`
	// AzureSuffix is the domain of the account's Azure cloud.
	AzureSuffix string `json:"azureSuffix,omitempty"`
}

// wireProfile is what `toJson .Profile` renders.
type wireProfile struct {
	Location   struct{ Type, Bucket, Endpoint, Prefix, Region string }
	Credential struct {
		Type    string
		KeyPair struct{ ID, Secret string }
		Secret  struct{ Data map[string][]byte }
	}
	SkipSSLVerify bool
}

var azureSuffixes = map[string]string{
	"":                       "core.windows.net",
	"azurecloud":             "core.windows.net",
	"azurepubliccloud":       "core.windows.net",
	"azurechinacloud":        "core.chinacloudapi.cn",
	"azuregermancloud":       "core.cloudapi.de",
	"azureusgovernment":      "core.usgovcloudapi.net",
	"azureusgovernmentcloud": "core.usgovcloudapi.net",
}

// ParseProfile reads what `toJson .Profile` renders. The caller decides whether keys may be missing.
func ParseProfile(text []byte) (Profile, error) {
	var wire *wireProfile
	if json.Unmarshal(text, &wire) != nil {
		// The parser's error could repeat a key.
		return Profile{}, errs.New(errs.Invalid, "the profile is not a Profile in JSON; write --profile '{{ toJson .Profile }}', with the quotes")
	}
	if wire == nil {
		return Profile{}, errs.New(errs.Invalid, "the action has no Profile; name one in the ActionSet, or with --profile")
	}
	at := wire.Location
	p := Profile{Provider: Provider(at.Type), Bucket: at.Bucket, Prefix: at.Prefix, Region: at.Region, SkipSSLVerify: wire.SkipSSLVerify}
	switch {
	case at.Type == kopia || wire.Credential.Type == kopia:
		return Profile{}, errs.New(errs.Invalid,
			"Belay does not talk to a Kopia server; use a Profile of type s3Compliant, gcs or azure, or a Repository with `kando backup-stream`")
	case p.Provider != S3 && p.Provider != GCS && p.Provider != Azure:
		return Profile{}, errs.New(errs.Invalid, "the Profile's location has the type %q; use s3Compliant, gcs or azure", at.Type)
	case p.Bucket == "":
		return Profile{}, errs.New(errs.Invalid, "the Profile names no bucket; set location.bucket")
	}
	var err error
	if p.Endpoint, err = parseEndpoint(at.Endpoint); err != nil {
		return Profile{}, err
	}
	if err := p.takeKeys(wire); err != nil {
		return Profile{}, err
	}
	return p, nil
}

func parseEndpoint(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errs.New(errs.Invalid, "the Profile's endpoint is not a server's address; write it like https://host:port, with no keys in it")
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

func (p *Profile) takeKeys(wire *wireProfile) error {
	// A Secret that was made with echo ends in a newline, which no key has.
	field := func(name string) string { return strings.TrimSpace(string(wire.Credential.Secret.Data[name])) }
	switch kind := wire.Credential.Type; {
	case kind == "keyPair" || kind == "":
		p.ID, p.Secret = strings.TrimSpace(wire.Credential.KeyPair.ID), strings.TrimSpace(wire.Credential.KeyPair.Secret)
	case kind != "secret":
		return errs.New(errs.Invalid, "the Profile's credential has the type %q; use keyPair or secret", kind)
	case p.Provider == S3:
		p.ID, p.Secret, p.Role = field("aws_access_key_id"), field("aws_secret_access_key"), field("role")
		p.SessionToken = cmp.Or(field("aws_session_token"), field("session_token"))
	case p.Provider == GCS:
		p.ID, p.Secret = field("gcp_project_id"), cmp.Or(field("gcp_service_key"), field("service-account.json"))
	default:
		p.ID, p.Secret = field("azure_storage_account_id"), field("azure_storage_key")
	}
	if decoded, err := base64.StdEncoding.DecodeString(p.Secret); p.Provider == GCS && err == nil && json.Valid(decoded) {
		p.Secret = string(decoded)
	}
	if p.Provider != Azure {
		return nil
	}
	cloud := field("azure_storage_environment")
	if p.AzureSuffix = azureSuffixes[strings.ToLower(cloud)]; p.AzureSuffix == "" {
		return errs.New(errs.Invalid, "azure_storage_environment is %q; use AzurePublicCloud, AzureChinaCloud or AzureUSGovernmentCloud", cloud)
	}
	return nil
}

// host is the endpoint's name, without its port.
func (p Profile) host() string {
	parsed, err := url.Parse(p.Endpoint)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

// awsDomain returns the domain of the AWS partition that the region belongs to.
func (p Profile) awsDomain() string {
	if strings.HasPrefix(p.Region, "cn-") {
		return "amazonaws.com.cn"
	}
	return "amazonaws.com"
}

// s3Endpoint returns the Profile's endpoint or, if it has none, an AWS endpoint from which a client finds the bucket's region.
func (p Profile) s3Endpoint() string {
	if p.Endpoint == "" && (strings.HasPrefix(p.Region, "cn-") || strings.HasPrefix(p.Region, "us-gov-")) {
		return "https://s3." + p.Region + "." + p.awsDomain()
	}
	return cmp.Or(p.Endpoint, "https://s3.amazonaws.com")
}

// stsEndpoint is where the role is assumed. Keys to another server are never shown to AWS.
func (p Profile) stsEndpoint() string {
	if p.Endpoint != "" && !strings.HasSuffix(p.host(), "."+p.awsDomain()) {
		return p.Endpoint
	}
	return "https://sts." + p.signingRegion() + "." + p.awsDomain()
}

func (p Profile) signingRegion() string { return cmp.Or(p.Region, "us-east-1") }

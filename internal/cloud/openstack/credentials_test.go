package openstack

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func describe(c Credentials, err error) string {
	if err != nil {
		return fmt.Sprint(errs.From(err).Reason, ": ", err)
	}
	o, _ := c.authOptions()
	return fmt.Sprintf("url=%s region=%s user=%s%s@%s%s password=%s project=%s%s@%s%s app=%s/%s insecure=%t", o.IdentityEndpoint, c.get("REGION_NAME"), o.Username, o.UserID, o.DomainID, o.DomainName, o.Password,
		o.Scope.ProjectID, o.Scope.ProjectName, o.Scope.DomainID, o.Scope.DomainName, o.ApplicationCredentialID, o.ApplicationCredentialSecret, c.insecure())
}

func TestCloudsAsPeopleWriteThem(t *testing.T) {
	const auth = "auth_url: 'https://k', username: me, project_name: p, password: canary"
	for text, want := range map[string]string{
		"clouds: {a: {auth: {" + auth + "}}}": "url=https://k region= user=me@default password=canary project=p@default",
		"\ufeffclouds:\r\n  a:\r\n    verify: False\r\n    regions: [one, two]\r\n    auth: {auth_url: 'https://{region_name}.k', username: 7, project_id: 00012, project_name: p, password: 0123, user_domain_name: D}\r\n": "url=https://one.k region=one user=7@D password=0123 project=00012@ app=/ insecure=true",
		"base: &b {" + auth + "}\nclouds: {a: {auth: {<<: *b, user_domain_name: D, project_name: q}, regions: [{name: r}]}}":                                                                                                 "region=r user=me@D password=canary project=q@D",
		"clouds: {a: {auth_type: v3applicationcredential, auth: {" + auth + ", application_credential_id: i, application_credential_secret: s}}}":                                                                            "password= project=@ app=i/s",
		"clouds: {a: {cacert: /no/such/file, auth: {" + auth + "}}}":                                                                                                                                                         "url=https://k",
		"clouds: {a: {auth_type: v3oidcpassword, auth: {" + auth + "}}}":                                                                                                                                                     "application credential create",
		"clouds: {a: {auth: {auth_url: 'https://k', username: me, project_name: p}}}":                                                                                                                                        "MissingKey:*OS_PASSWORD",
		"clouds: {a: {auth: {auth_url: 'k:5000'}}}":                                                                                                                                                                          "Invalid:*OS_AUTH_URL",
		"clouds: {a: }":          "MissingKey:*OS_AUTH_URL",
		"clouds: {a: {}, b: {}}": "Ambiguous:*clouds.yaml*a, b",
		"clouds:\n  a: canary":   "Invalid:*clouds.yaml*line 2",
		"":                       "NotFound",
	} {
		got := describe(FromSecret(map[string][]byte{cloudsFile: []byte(text)}, ""))
		if testkit.Names(t, got, want); !strings.HasPrefix(got, "url=") && strings.Contains(got, "canary") {
			t.Error("an error shows the password:", got)
		}
	}
}

func TestLocalFilesAndVariables(t *testing.T) {
	home := t.TempDir()
	t.Chdir(t.TempDir())
	directory := filepath.Join(home, ".config", "openstack")
	testkit.Must(t, os.MkdirAll(directory, 0o700))
	testkit.Write(t, filepath.Join(directory, "clouds.yml"), "clouds: {a: {profile: vendor, auth: {username: me, project_name: p}}, b: {cacert: ~/none.pem}, c: {profile: vendor, auth: {user_id: u, project_id: i}}}")
	testkit.Write(t, filepath.Join(directory, secureFile), "clouds: {a: {auth: {password: sealed}}}")
	testkit.Write(t, filepath.Join(directory, publicFile), "public-clouds: {vendor: {region_name: r, auth: {auth_url: 'https://vendor'}}}")
	environ := []string{"HOME=" + home, "OS_AUTH_URL=https://other", "OS_USERNAME=you", "OS_PASSWORD=typed", "OS_TENANT_NAME=t"}
	for cloud, want := range map[string]string{
		"a": "url=https://vendor region=r user=me@default password=sealed", "b": home + "/none.pem", "c": "user=u@ password=typed project=i@",
		"": "url=https://other region= user=you@default password=typed project=t@default",
	} {
		testkit.Contains(t, describe(Local(cloud, environ)), want)
	}
}

func TestAnswersAreJudged(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		status           int
		body, retryAfter string
		want             string
	}{
		{503, "<html>private</html>", now.Add(time.Minute).Format(http.TimeFormat), "false false 1m0s*do*Service Unavailable (503)"},
		{413, `{"overLimit": {"message": "Slow down."}}`, "7", "false true 7s*do*Slow down (413 overLimit)"},
		{404, `{"token": "private"}`, "", "false true 0s*do*Not Found (404)"},
		{409, `{"NeutronError": {"type": "IpAddressGenerationFailure", "message": "No more IP addresses"}}`, "", "true true 0s*do*No more IP addresses (409 IpAddressGenerationFailure)"},
	} {
		err := ErrorOf(classify("do", gophercloud.ErrUnexpectedResponseCode{Actual: c.status, Body: []byte(c.body), ResponseHeader: http.Header{"Retry-After": {c.retryAfter}}}))
		testkit.Names(t, fmt.Sprint(err.Permanent, err.Declined, max(err.NotBefore(now).Sub(now), 0), err), c.want)
		testkit.Equal(t, strings.Contains(err.Error(), "private"), false)
	}
}

package objectstore_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

const keyPair = `{"Type":"keyPair","KeyPair":{"ID":"id","Secret":"canary\n"},"Secret":null,"KopiaServerSecret":null}`

func wire(kind, more, credential string) string {
	return fmt.Sprintf(`{"Location":{"type":%q,"bucket":"b"%s},"Credential":%s,"SkipSSLVerify":false}`, kind, more, credential)
}

func typedSecret(pairs ...string) string {
	var data []string
	for i := 0; i < len(pairs); i += 2 {
		data = append(data, fmt.Sprintf("%q:%q", pairs[i], base64.StdEncoding.EncodeToString([]byte(pairs[i+1]))))
	}
	return `{"Type":"secret","KeyPair":null,"Secret":{"metadata":{"name":"keys"},"data":{` + strings.Join(data, ",") + `}}}`
}

func TestProfilesOpenKanistersRepositories(t *testing.T) {
	type env = map[string]string
	for name, c := range map[string]struct {
		profile string
		want    restic.Repository
	}{
		"AWS": {
			wire("s3Compliant", `,"region":"eu-west-1"`, keyPair),
			restic.Repository{URL: "s3:https://s3.amazonaws.com/b/pre/repo", Env: env{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "canary"}},
		},
		"an endpoint without a scheme, and no keys": {
			strings.Replace(wire("s3Compliant", `,"endpoint":"minio:9000/"`, "{}"), "false", "true", 1),
			restic.Repository{URL: "s3:https://minio:9000/b/pre/repo", Env: env{}, InsecureTLS: true},
		},
		"a role in China": {
			wire("s3Compliant", `,"region":"cn-north-1"`, typedSecret("aws_access_key_id", "id", "aws_secret_access_key", "key", "aws_session_token", "token", "role", "arn")),
			restic.Repository{URL: "s3:https://s3.cn-north-1.amazonaws.com.cn/b/pre/repo", Env: env{
				"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": "token",
				"RESTIC_AWS_ASSUME_ROLE_ARN": "arn", "RESTIC_AWS_ASSUME_ROLE_SESSION_NAME": "belay",
				"RESTIC_AWS_ASSUME_ROLE_REGION": "cn-north-1", "RESTIC_AWS_ASSUME_ROLE_STS_ENDPOINT": "https://sts.cn-north-1.amazonaws.com.cn",
			}},
		},
		"GCS with its key in base64": {
			wire("gcs", "", typedSecret("gcp_project_id", "shop", "gcp_service_key", "e30=")),
			restic.Repository{URL: "gs:b:/pre/repo", Env: env{"GOOGLE_PROJECT_ID": "shop", "GOOGLE_APPLICATION_CREDENTIALS": "{}"}},
		},
		"another Azure cloud": {
			wire("azure", "", typedSecret("azure_storage_account_id", "id", "azure_storage_key", "key", "azure_storage_environment", "AZURECHINACLOUD")),
			restic.Repository{URL: "azure:b:/pre/repo", Env: env{"AZURE_ACCOUNT_NAME": "id", "AZURE_ACCOUNT_KEY": "key", "AZURE_ENDPOINT_SUFFIX": "core.chinacloudapi.cn"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			profile, err := objectstore.ParseProfile([]byte(c.profile))
			testkit.Must(t, err)
			got, err := restic.OfProfile(profile, "b/pre/repo/")
			testkit.Must(t, err)
			testkit.Equal(t, got, c.want)
		})
	}
}

func TestUnusableProfilesAreExplained(t *testing.T) {
	for says, text := range map[string]string{
		"'{{ toJson .Profile }}'": `{Credential:{KeyPair:{Secret:canary}}}`,
		"ActionSet":               "null",
		"kando backup-stream":     wire("kopia", "", `{"Type":"kopia"}`),
		`"s3"`:                    wire("s3", "", keyPair),
		"location.bucket":         `{"Location":{"type":"gcs"}}`,
		"https://host:port":       wire("s3Compliant", `,"endpoint":"https://id:canary@host"`, keyPair),
		"prefix":                  wire("s3Compliant", `,"endpoint":"http://127.0.0.1/b"`, keyPair),
		"service account":         wire("gcs", "", keyPair),
		"base64":                  wire("azure", "", keyPair),
		"AzurePublicCloud":        wire("azure", "", typedSecret("azure_storage_environment", "Mars")),
	} {
		profile, err := objectstore.ParseProfile([]byte(text))
		if err == nil {
			_, err = objectstore.Open(profile, hasty)
		}
		wantReason(t, err, errs.Invalid, says)
		testkit.Equal(t, strings.Contains(err.Error(), "canary"), false)
	}
}

func TestMissingKeyIsAnError(t *testing.T) {
	for _, provider := range []objectstore.Provider{objectstore.S3, objectstore.GCS, objectstore.Azure} {
		_, err := objectstore.Open(objectstore.Profile{Provider: provider, Bucket: "b", Endpoint: "http://127.0.0.1:1", ID: "id"}, hasty)
		wantReason(t, err, errs.MissingKey)
	}
}

// restic would ignore the endpoint, and go to the public cloud.
func TestResticRefusesAnEndpointThatItCannotUse(t *testing.T) {
	for _, provider := range []objectstore.Provider{objectstore.GCS, objectstore.Azure} {
		_, err := restic.OfProfile(objectstore.Profile{Provider: provider, Bucket: "b", Endpoint: "http://127.0.0.1:1"}, "b/repo")
		wantReason(t, err, errs.Invalid, "endpoint")
	}
}

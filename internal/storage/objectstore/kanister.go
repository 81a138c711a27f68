package objectstore

import (
	"maps"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

const roleSession = "belay"

// ResticLocation returns the URL and the variables with which restic reaches a path, which starts with the bucket.
func (p Profile) ResticLocation(path string) (url string, env map[string]string, _ error) {
	path = strings.Trim(path, "/")
	bucket, directory, _ := strings.Cut(path, "/")
	if bucket == "" {
		return "", nil, errs.New(errs.Invalid, "the repository has no path; give one that starts with the bucket")
	}
	switch p.Provider {
	case S3:
		url = "s3:" + p.s3Endpoint() + "/" + path
		env = p.resticS3Env()
	case GCS:
		if p.Endpoint != "" && p.host() != gcsHost {
			return "", nil, errs.New(errs.Invalid, "restic reaches GCS only at %s; use a Profile with no endpoint", gcsHost)
		}
		url = "gs:" + bucket + ":/" + directory
		env = map[string]string{"GOOGLE_PROJECT_ID": p.ID, "GOOGLE_APPLICATION_CREDENTIALS": p.Secret}
	default:
		suffix, fits := p.AzureSuffix, true
		if p.Endpoint != "" {
			suffix, fits = strings.CutPrefix(p.Endpoint, "https://"+p.ID+".blob.")
		}
		if !fits {
			return "", nil, errs.New(errs.Invalid,
				"restic reaches Azure only at https://ACCOUNT.blob.DOMAIN; give the Profile such an endpoint, or none")
		}
		url = "azure:" + bucket + ":/" + directory
		env = map[string]string{"AZURE_ACCOUNT_NAME": p.ID, "AZURE_ACCOUNT_KEY": p.Secret, "AZURE_ENDPOINT_SUFFIX": suffix}
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return url, env, nil
}

// resticS3Env leaves the region out, as Kanister does: restic asks the bucket, and the Profile's may be wrong.
func (p Profile) resticS3Env() map[string]string {
	env := map[string]string{"AWS_ACCESS_KEY_ID": p.ID, "AWS_SECRET_ACCESS_KEY": p.Secret, "AWS_SESSION_TOKEN": p.SessionToken}
	if p.Role != "" {
		env["RESTIC_AWS_ASSUME_ROLE_ARN"], env["RESTIC_AWS_ASSUME_ROLE_SESSION_NAME"] = p.Role, roleSession
		env["RESTIC_AWS_ASSUME_ROLE_STS_ENDPOINT"], env["RESTIC_AWS_ASSUME_ROLE_REGION"] = p.stsEndpoint(), p.signingRegion()
	}
	return env
}

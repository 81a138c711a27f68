package objectstore

import (
	"maps"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

const roleSession = "belay"

// Restic is the repository that Kanister's restic functions keep at path, which starts with the bucket.
// The caller adds the password.
func (p Profile) Restic(path string) (restic.Repository, error) {
	path = strings.Trim(path, "/")
	bucket, directory, _ := strings.Cut(path, "/")
	if bucket == "" {
		return restic.Repository{}, errs.New(errs.Invalid, "the repository has no path; give one that starts with the bucket")
	}
	repository := restic.Repository{InsecureTLS: p.SkipSSLVerify}
	switch p.Provider {
	case S3:
		repository.URL = "s3:" + p.s3Endpoint() + "/" + path
		repository.Env = p.resticS3Env()
	case GCS:
		if p.Endpoint != "" && p.host() != gcsHost {
			return restic.Repository{}, errs.New(errs.Invalid, "restic reaches GCS only at %s; use a Profile with no endpoint", gcsHost)
		}
		repository.URL = "gs:" + bucket + ":/" + directory
		repository.Env = map[string]string{"GOOGLE_PROJECT_ID": p.ID, "GOOGLE_APPLICATION_CREDENTIALS": p.Secret}
	default:
		suffix, fits := p.AzureSuffix, true
		if p.Endpoint != "" {
			suffix, fits = strings.CutPrefix(p.Endpoint, "https://"+p.ID+".blob.")
		}
		if !fits {
			return restic.Repository{}, errs.New(errs.Invalid,
				"restic reaches Azure only at https://ACCOUNT.blob.DOMAIN; give the Profile such an endpoint, or none")
		}
		repository.URL = "azure:" + bucket + ":/" + directory
		repository.Env = map[string]string{"AZURE_ACCOUNT_NAME": p.ID, "AZURE_ACCOUNT_KEY": p.Secret, "AZURE_ENDPOINT_SUFFIX": suffix}
	}
	maps.DeleteFunc(repository.Env, func(_, value string) bool { return value == "" })
	return repository, nil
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

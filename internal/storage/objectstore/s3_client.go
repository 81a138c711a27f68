package objectstore

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"belay.dev/belay/internal/base/errs"
)

// s3Client signs for the bucket's own region. As in Kanister, the profile's is only a first guess.
type s3Client struct {
	host string

	mu      sync.Mutex
	options minio.Options
	current *minio.Core
}

func newS3Client(profile Profile, client *http.Client) (*s3Client, error) {
	endpoint, err := url.Parse(profile.s3Endpoint())
	if err != nil || endpoint.Path != "" {
		return nil, errs.New(errs.Invalid, "an S3 endpoint cannot have a path; move it to the Profile's bucket and prefix")
	}
	c := &s3Client{host: endpoint.Host, options: minio.Options{
		Creds: s3Keys(profile, client), Secure: endpoint.Scheme == "https", Transport: client.Transport,
		BucketLookup: map[string]minio.BucketLookupType{"dns": minio.BucketLookupDNS, "path": minio.BucketLookupPath}[profile.BucketLookup],
		MaxRetries:   1, // that is, one try
	}}
	if err := c.connect(profile.Region); err != nil {
		return nil, errs.New(errs.Invalid, "the Profile's endpoint is not usable (%v); write it like https://host:port", err)
	}
	return c, nil
}

func (c *s3Client) connect(region string) error {
	c.options.Region = region
	core, err := minio.NewCore(c.host, &c.options)
	if err == nil {
		// Private networks route only the plain names.
		core.SetS3EnableDualstack(false)
		c.current = core
	}
	return err
}

func (c *s3Client) core() *minio.Core {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// switchRegion reconnects to a region, and reports whether the region has changed.
func (c *s3Client) switchRegion(region string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return region != "" && region != c.options.Region && c.connect(region) == nil
}

var retryableS3Codes = []string{"RequestTimeout", "InternalError", "SlowDown", "BadDigest", "IncompleteBody", "OperationAborted"}

func (c *s3Client) translate(err error) error {
	if sts, ok := errors.AsType[credentials.ErrorResponse](err); ok {
		return &responseError{
			status: http.StatusForbidden, code: sts.STSError.Code, message: "assuming the role: " + sts.STSError.Message,
			retryable: sts.STSError.Type == "Receiver" || sts.STSError.Code == "Throttling",
		}
	}
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return err
	}
	misdirected := answer.StatusCode >= http.StatusMovedPermanently && answer.StatusCode <= http.StatusBadRequest && c.switchRegion(answer.Region)
	return &responseError{
		status: cmp.Or(answer.StatusCode, http.StatusBadRequest), code: answer.Code, message: answer.Message,
		retryable: misdirected || slices.Contains(retryableS3Codes, answer.Code),
	}
}

// s3Keys returns the profile's credentials. Only a profile that may use the machine's identity comes here without a secret key.
func s3Keys(profile Profile, client *http.Client) *credentials.Credentials {
	keys := credentials.NewStaticV4(profile.ID, profile.Secret, profile.SessionToken)
	if profile.Secret == "" {
		keys = credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.IAM{Client: client, Region: profile.Region}})
	}
	if profile.Role == "" {
		return keys
	}
	return credentials.New(&assumedRole{base: keys, STSAssumeRole: credentials.STSAssumeRole{
		Client: client, STSEndpoint: profile.stsEndpoint(),
		Options: credentials.STSAssumeRoleOptions{
			RoleARN: profile.Role, RoleSessionName: roleSession, Location: profile.signingRegion(), DurationSeconds: 3600,
		},
	}})
}

// assumedRole is renewed before it expires, with base keys that may expire too.
type assumedRole struct {
	credentials.STSAssumeRole
	base *credentials.Credentials
}

func (r *assumedRole) RetrieveWithCredContext(context *credentials.CredContext) (credentials.Value, error) {
	keys, err := r.base.GetWithContext(context)
	if err != nil {
		return keys, err
	}
	r.Options.AccessKey, r.Options.SecretKey, r.Options.SessionToken = keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken
	return r.STSAssumeRole.RetrieveWithCredContext(context)
}

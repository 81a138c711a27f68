package amazon

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/storage/restic"
)

var awsRegion = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// awsVariable returns the caller's value of an environment variable, since one standalone daemon serves many, or else the operator's.
func awsVariable(c function.Call, name string) string {
	if caller := c.Set.Spec.Local; caller != nil && !c.Cluster && caller.Env[name] != "" {
		return caller.Env[name]
	}
	return os.Getenv(name)
}

func (a rdsArgs) account(call function.Call) (rds.Account, error) {
	account, err := a.identity(call)
	if err != nil {
		return account, err
	}
	account.Region = cmp.Or(a.Region, account.Region, awsVariable(call, "AWS_REGION"))
	if call.Profile != nil {
		account.Region = cmp.Or(account.Region, call.Profile.Location.Region)
	}
	if !awsRegion.MatchString(account.Region) {
		return account, errs.New(errs.Invalid, "the region is %q; give one such as eu-west-1, as the argument region or in the Profile", account.Region)
	}
	everything := awsVariable(call, "AWS_ENDPOINT_URL")
	account.Endpoint = cmp.Or(awsVariable(call, "AWS_ENDPOINT_URL_RDS"), everything)
	account.STSEndpoint = cmp.Or(awsVariable(call, "AWS_ENDPOINT_URL_STS"), everything)
	for _, endpoint := range []string{account.Endpoint, account.STSEndpoint} {
		if parsed, err := url.Parse(endpoint); endpoint != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
			return account, errs.New(errs.Invalid,
				"AWS_ENDPOINT_URL, or its form for RDS or STS, is %q; give a URL such as https://rds.eu-west-1.amazonaws.com", endpoint)
		}
	}
	return account, nil
}

func (a rdsArgs) identity(call function.Call) (rds.Account, error) {
	switch a.CredentialsSource {
	case "", "profile":
		return profileAccount(call)
	case "secret":
		secret, found := call.Secrets[a.CredentialsSecret]
		if !found {
			return rds.Account{}, errs.New(errs.MissingKey,
				"credentialsSecret is %q, which names no Secret among the phase's objects or the action's secrets; %s",
				a.CredentialsSecret, errs.Suggest(a.CredentialsSecret, slices.Collect(maps.Keys(call.Secrets))))
		}
		return secretAccount(&secret)
	case "eks_service_account":
		return ambientAccount(call)
	}
	return rds.Account{}, errs.New(errs.Invalid, "credentialsSource is %q; use profile, secret or eks_service_account", a.CredentialsSource)
}

func profileAccount(call function.Call) (account rds.Account, err error) {
	const cure = "or use credentialsSource: secret"
	if call.Profile == nil {
		return account, errs.New(errs.MissingKey, "there is no Profile to take AWS keys from; give one with --profile, %s", cure)
	}
	switch given, kind := call.Profile.Credential, call.Profile.Location.Type; {
	case kind != v1alpha1.LocationS3:
		err = errs.New(errs.MissingKey, "the Profile is for %s, so its keys are not AWS's; give one for S3, %s", kind, cure)
	case given.Secret != nil:
		account, err = secretAccount(given.Secret)
	case given.KeyPair != nil && given.KeyPair.ID != "" && given.KeyPair.Secret != "":
		account.KeyID = strings.TrimSpace(given.KeyPair.ID)
		account.Secret = strings.TrimSpace(given.KeyPair.Secret)
	default:
		err = errs.New(errs.MissingKey, "the Profile has no AWS keys; add them, %s", cure)
	}
	account.Region = call.Profile.Location.Region
	return account, err
}

func secretAccount(secret *corev1.Secret) (rds.Account, error) {
	value := func(key string) string { return strings.TrimSpace(string(secret.Data[key])) }
	account := rds.Account{
		KeyID: value("aws_access_key_id"), Secret: value("aws_secret_access_key"), SessionToken: value("aws_session_token"), Role: value("role"),
	}
	if account.KeyID == "" || account.Secret == "" {
		return account, errs.New(errs.MissingKey, "the Secret %s lacks aws_access_key_id or aws_secret_access_key; add both", secret.Name)
	}
	return account, nil
}

// ambientAccount is what EKS has given the operator's own pod.
func ambientAccount(call function.Call) (rds.Account, error) {
	role := rds.Account{Role: os.Getenv("AWS_ROLE_ARN"), TokenFile: os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")}
	pod := rds.Account{Agent: os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"), TokenFile: os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")}
	switch {
	case !call.Ambient:
		return rds.Account{}, errs.New(errs.Forbidden,
			"eks_service_account would lend the operator's own AWS identity; have an administrator set %s=true for it, "+
				"or use a Profile or a Secret", restic.AmbientVariable)
	case role.Role != "" && role.TokenFile != "":
		return role, nil
	case pod.Agent != "" && pod.TokenFile != "":
		return pod, nil
	}
	return rds.Account{}, errs.New(errs.MissingKey, "EKS has given the operator no identity; associate an IAM role with its service account, and restart it")
}

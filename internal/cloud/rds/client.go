// Package rds talks to Amazon RDS about instances and Aurora clusters alike.
package rds

import (
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	sdk "github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Setting reports whether name is one of the AWS environment variables that say where requests go. None of those holds a secret.
func Setting(name string) bool {
	return slices.Contains([]string{"AWS_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_RDS", "AWS_ENDPOINT_URL_STS"}, name)
}

// Account says where requests go, and as whom. Nothing else is consulted, least of all instance metadata.
type Account struct {
	Region string
	// Endpoint and STSEndpoint replace AWS's own.
	Endpoint, STSEndpoint string

	KeyID, Secret, SessionToken string
	// Role is assumed with the keys or, if there is a TokenFile, with the token.
	Role string
	// TokenFile holds the token of an EKS ServiceAccount. If Agent is set, the token is traded for keys at that URL.
	TokenFile, Agent string
}

// Client sends each request once, because the rules decide when to try again.
type Client struct{ api *sdk.Client }

func (a Account) client() Client {
	return Client{sdk.New(sdk.Options{
		Region: a.Region, BaseEndpoint: optional(a.Endpoint), Credentials: aws.NewCredentialsCache(a.identity()), Retryer: aws.NopRetryer{},
	})}
}

func (a Account) identity() aws.CredentialsProvider {
	const sessionName = "belay"
	keys := credentials.NewStaticCredentialsProvider(a.KeyID, a.Secret, a.SessionToken)
	tokens := sts.Options{Region: a.Region, BaseEndpoint: optional(a.STSEndpoint), Retryer: aws.NopRetryer{}}
	switch {
	case a.Agent != "":
		return endpointcreds.New(a.Agent, func(o *endpointcreds.Options) {
			o.AuthorizationTokenProvider = endpointcreds.TokenProviderFunc(func() (string, error) {
				token, err := os.ReadFile(a.TokenFile)
				return strings.TrimSpace(string(token)), err
			})
		})
	case a.TokenFile != "":
		return stscreds.NewWebIdentityRoleProvider(sts.New(tokens), a.Role, stscreds.IdentityTokenFile(a.TokenFile),
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = sessionName })
	case a.Role != "":
		tokens.Credentials = keys
		return stscreds.NewAssumeRoleProvider(sts.New(tokens), a.Role, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = sessionName })
	}
	return keys
}

// optional leaves a zero value out of a request, so that AWS chooses.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

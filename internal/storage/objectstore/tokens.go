package objectstore

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"belay.dev/belay/internal/base/errs"
)

// tokenLimit bounds a request for a token, which the libraries send without the caller's context.
const tokenLimit = 30 * time.Second

// fromToken turns the refusal of a token into the store's kind of error, and returns any other error unchanged.
func fromToken(err error) error {
	var answer *http.Response
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		answer = refusal.Response
	} else if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		answer = refusal.RawResponse
	}
	if answer == nil {
		return err
	}
	status := answer.StatusCode
	if status == http.StatusBadRequest || status == http.StatusNotFound {
		status = http.StatusUnauthorized
	}
	return &responseError{status: status, message: "no token was granted: " + strings.Join(strings.Fields(err.Error()), " ")}
}

// googleTokens come from the profile's service account or, if it has none, from the machine.
func googleTokens(profile Profile, client *http.Client) (oauth2.TokenSource, error) {
	if profile.Secret == "" {
		return google.ComputeTokenSource(""), nil
	}
	config, err := google.JWTConfigFromJSON([]byte(profile.Secret), "https://www.googleapis.com/auth/devstorage.read_write")
	if err != nil || config.Email == "" || !strings.Contains(string(config.PrivateKey), "PRIVATE KEY-----") {
		return nil, errs.New(errs.Invalid, "the Profile's key is not that of a service account; put the whole JSON file in its Secret")
	}
	client = &http.Client{Transport: client.Transport, Timeout: tokenLimit}
	return config.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client)), nil
}

// azureIdentity trades the pod's federated token for one to storage. It asks only the authority that the pod's variables name.
func azureIdentity(options azcore.ClientOptions) (azcore.TokenCredential, error) {
	identity, err := azidentity.NewWorkloadIdentityCredential(
		&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	if err != nil {
		return nil, errs.New(errs.MissingKey, "the Profile has no storage key, and the pod no workload identity (%v); give it one of the two", err)
	}
	return identity, nil
}

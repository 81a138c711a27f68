package objectstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/jwt"

	"belay.dev/belay/internal/base/errs"
)

// tokenLimit bounds a request for a token, which the libraries send without the caller's context.
const tokenLimit = 30 * time.Second

func fromOAuth(err error) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	status := answer.Response.StatusCode
	if status == http.StatusBadRequest || status == http.StatusNotFound {
		status = http.StatusUnauthorized
	}
	return &responseError{status: status, message: "no token was granted: " + strings.Join(strings.Fields(string(answer.Body)), " ")}
}

// googleTokens come from the profile's service account or, if it has none, from the machine.
func googleTokens(profile Profile, client *http.Client) (oauth2.TokenSource, error) {
	client = &http.Client{Transport: client.Transport, Timeout: tokenLimit}
	if profile.Secret == "" {
		return oauth2.ReuseTokenSource(nil, googleMetadata{}), nil
	}
	var account struct {
		Email    string `json:"client_email"`
		Key      string `json:"private_key"`
		KeyID    string `json:"private_key_id"`
		TokenURL string `json:"token_uri"`
	}
	if json.Unmarshal([]byte(profile.Secret), &account) != nil || account.Email == "" || !strings.Contains(account.Key, "PRIVATE KEY-----") {
		return nil, errs.New(errs.Invalid, "the Profile's key is not that of a service account; put the whole JSON file in its Secret")
	}
	config := jwt.Config{
		Email: account.Email, PrivateKey: []byte(account.Key), PrivateKeyID: account.KeyID,
		TokenURL: cmp.Or(account.TokenURL, "https://oauth2.googleapis.com/token"),
		Scopes:   []string{"https://www.googleapis.com/auth/devstorage.read_write"},
	}
	return config.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client)), nil
}

type googleMetadata struct{}

func (googleMetadata) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tokenLimit)
	defer cancel()
	address := "http://" + cmp.Or(os.Getenv("GCE_METADATA_HOST"), "metadata.google.internal") + "/computeMetadata/v1/instance/service-accounts/default/token"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Metadata-Flavor", "Google")
	// No proxy can reach it.
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	var token oauth2.Token
	if answer.StatusCode != http.StatusOK || json.NewDecoder(answer.Body).Decode(&token) != nil {
		return nil, &oauth2.RetrieveError{Response: answer, Body: []byte("the metadata server answered " + answer.Status)}
	}
	token.Expiry = time.Now().Add(time.Duration(token.ExpiresIn) * time.Second)
	return &token, nil
}

// azureIdentity trades the pod's federated token for one to storage.
type azureIdentity struct {
	client    *http.Client
	config    clientcredentials.Config
	tokenFile string
}

func newAzureIdentity(client *http.Client) (azureIdentity, error) {
	tenant, app, tokenFile := os.Getenv("AZURE_TENANT_ID"), os.Getenv("AZURE_CLIENT_ID"), os.Getenv("AZURE_FEDERATED_TOKEN_FILE")
	if tenant == "" || app == "" || tokenFile == "" {
		return azureIdentity{}, errs.New(errs.MissingKey, "the Profile has no storage key, and the pod no workload identity; give it one of the two")
	}
	authority := strings.TrimRight(cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), "/")
	config := clientcredentials.Config{ClientID: app, TokenURL: authority + "/" + tenant + "/oauth2/v2.0/token", AuthStyle: oauth2.AuthStyleInParams}
	return azureIdentity{client: client, config: config, tokenFile: tokenFile}, nil
}

func (a azureIdentity) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	assertion, err := os.ReadFile(a.tokenFile)
	if err != nil {
		return azcore.AccessToken{}, errs.New(errs.MissingKey, "the workload identity's token cannot be read (%v); check the pod's service account", err)
	}
	a.config.Scopes = request.Scopes
	a.config.EndpointParams = url.Values{
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {string(assertion)},
	}
	token, err := a.config.Token(context.WithValue(ctx, oauth2.HTTPClient, a.client))
	if err != nil {
		return azcore.AccessToken{}, err
	}
	return azcore.AccessToken{Token: token.AccessToken, ExpiresOn: token.Expiry}, nil
}

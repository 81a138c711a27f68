package objectstore_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/testkit"
)

func grantToken(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"access_token":"granted","token_type":"Bearer","expires_in":3600}`)
}

func TestAmbientTokensReachTheStore(t *testing.T) {
	cloud := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Metadata-Flavor") == "Google", r.URL.Path == "/tenant/oauth2/v2.0/token" && r.FormValue("client_assertion") == "federated":
			grantToken(w, r)
		case r.URL.Path == "/tenant/v2.0/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer":"%s/v2.0","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/oauth2/v2.0/token"}`, "https://"+r.Host+"/tenant")
		case r.Header.Get("Authorization") == "Bearer granted":
			fmt.Fprint(w, `{"size":"13"}`) // Azure takes the size from this text's length
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	plain, secure := httptest.NewServer(cloud), httptest.NewTLSServer(cloud)
	defer plain.Close()
	defer secure.Close()
	tokenFile := filepath.Join(t.TempDir(), "token")
	testkit.Write(t, tokenFile, "federated")
	t.Setenv("GCE_METADATA_HOST", plain.Listener.Addr().String())
	t.Setenv("AZURE_AUTHORITY_HOST", secure.URL)
	t.Setenv("AZURE_TENANT_ID", "tenant")
	t.Setenv("AZURE_CLIENT_ID", "app")
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", tokenFile)

	for _, provider := range []objectstore.Provider{objectstore.GCS, objectstore.Azure} {
		profile := objectstore.Profile{Provider: provider, Bucket: "b", Endpoint: secure.URL, SkipSSLVerify: true, ID: "account"}
		store, err := objectstore.Open(profile, objectstore.Options{Ambient: true})
		testkit.Must(t, err)
		object, err := store.Find(t.Context(), "x", nil)
		testkit.Must(t, err)
		testkit.Equal(t, object.Size, 13)
	}

	testkit.Write(t, tokenFile, "expired")
	profile := objectstore.Profile{Provider: objectstore.Azure, Bucket: "b", Endpoint: secure.URL, SkipSSLVerify: true, ID: "account"}
	store, err := objectstore.Open(profile, objectstore.Options{Ambient: true})
	testkit.Must(t, err)
	_, err = store.Find(t.Context(), "x", nil)
	testkit.Equal(t, errs.From(err).Reason, errs.Forbidden)
}

//go:build e2e

package objectstore_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/testkit"
)

func tool(path string) string { return filepath.Join(testkit.Root(), "bin", "tools", path) }

func proxyTo(address string) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

func bucketName() string { return strings.ToLower(rand.Text()) }

func TestGCS(t *testing.T) {
	t.Parallel()
	port := testkit.FreePort(t)
	address := testkit.Serve(t, port, exec.Command(tool("fake-gcs-server"), "-scheme", "http", "-host", "127.0.0.1", "-port", port, "-backend", "memory"))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	tokens := httptest.NewServer(http.HandlerFunc(grantToken))
	t.Cleanup(tokens.Close)
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "belay@example.com", "token_uri": tokens.URL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	testkit.Must(t, err)

	suite(t, func(t *testing.T) (http.Handler, objectstore.Profile) {
		name, store := bucketName(), proxyTo(address)
		created, err := http.Post("http://"+address+"/storage/v1/b", "application/json", strings.NewReader(`{"name":"`+name+`"}`))
		testkit.Must(t, err)
		testkit.Must(t, created.Body.Close())
		// The emulator checks no token.
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer granted" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			store.ServeHTTP(w, r)
		}), objectstore.Profile{Provider: objectstore.GCS, Bucket: name, Secret: string(account)}
	})
}

func TestAzure(t *testing.T) {
	t.Parallel()
	const account = "belay"
	port, key := testkit.FreePort(t), base64.StdEncoding.EncodeToString([]byte("dummy"))
	azurite := exec.Command(tool("azurite/node_modules/.bin/azurite-blob"),
		"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	azurite.Dir, azurite.Env = t.TempDir(), append(azurite.Environ(), "AZURITE_ACCOUNTS="+account+":"+key)
	address := testkit.Serve(t, port, azurite)

	suite(t, func(t *testing.T) (http.Handler, objectstore.Profile) {
		name := bucketName()
		shared, err := container.NewSharedKeyCredential(account, key)
		testkit.Must(t, err)
		client, err := container.NewClientWithSharedKeyCredential("http://"+address+"/"+account+"/"+name, shared, nil)
		testkit.Must(t, err)
		_, err = client.Create(t.Context(), nil)
		testkit.Must(t, err)
		return proxyTo(address), objectstore.Profile{Provider: objectstore.Azure, Bucket: name, Endpoint: "/" + account, ID: account, Secret: key}
	})
}

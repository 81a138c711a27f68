package rds

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/fakerds"
)

func TestEKSTokenIsTradedForKeys(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	testkit.Write(t, token, "dummy-token\n")
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": "for-%s", "SecretAccessKey": "dummy"}`, r.Header.Get("Authorization"))
	}))
	defer agent.Close()
	aws := fakerds.New(t, time.Now)
	for key, account := range map[string]Account{
		"assumed":         {Role: "arn:aws:iam::123456789012:role/belay"},
		"for-dummy-token": {Agent: agent.URL},
	} {
		account.Region, account.Endpoint, account.STSEndpoint, account.TokenFile = "eu-west-1", aws.URL, aws.URL, token
		_, err := account.client().describe(t.Context(), Query{Database: "shop"})
		testkit.Must(t, err)
		testkit.Equal(t, aws.Signer(), key+"/eu-west-1")
	}
}

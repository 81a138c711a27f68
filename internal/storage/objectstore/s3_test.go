package objectstore_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/testkit"
)

func fakeS3(t *testing.T) (http.Handler, objectstore.Profile) {
	backend := s3mem.New()
	testkit.Must(t, backend.CreateBucket("bucket"))
	return gofakes3.New(backend).Server(), objectstore.Profile{Provider: objectstore.S3, Bucket: "bucket", ID: "dummy", Secret: "dummy-secret"}
}

func TestS3(t *testing.T) { suite(t, fakeS3) }

// requireKey refuses requests that were not signed with that key and token.
func requireKey(id, token string) fault {
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential="+id+"/") || r.Header.Get("X-Amz-Security-Token") != token {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		store.ServeHTTP(w, r)
	}
}

func TestS3AssumesTheRole(t *testing.T) {
	b := newBucket(t, fakeS3)
	sts := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const space = ` xmlns="https://sts.amazonaws.com/doc/2011-06-15/"`
		if r.FormValue("RoleArn") != "arn:backup" {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `<ErrorResponse%s><Error><Code>AccessDenied</Code><Message>not for you</Message></Error></ErrorResponse>`, space)
			return
		}
		fmt.Fprintf(w, `<AssumeRoleResponse%s><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>lent</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`, space, time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	b.inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.URL.Path == "/" {
			requireKey("dummy", "own")(w, r, sts)
			return
		}
		requireKey("assumed", "lent")(w, r, store)
	})
	b.profile.Role, b.profile.SessionToken = "arn:backup", "own"
	b.reopen(b.profile, hasty)
	b.put("x", "data")
	b.want("x", "data")

	b.profile.Role = "arn:other"
	b.reopen(b.profile, hasty)
	_, err := b.get("x")
	wantReason(t, err, errs.Forbidden, "role", "not for you")
}

func TestS3UsesAmbientKeysOnlyWhenAllowed(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "machine")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "machine-secret")
	t.Setenv("AWS_SESSION_TOKEN", "")
	b := newBucket(t, fakeS3)
	b.put("x", "data")
	b.inject(requireKey("machine", ""))
	_, err := b.get("x")
	wantReason(t, err, errs.Forbidden)

	b.profile.ID, b.profile.Secret = "", ""
	_, err = objectstore.Open(b.profile, hasty)
	wantReason(t, err, errs.MissingKey)
	b.reopen(b.profile, objectstore.Options{Ambient: true})
	b.want("x", "data")
}

func TestS3FindsTheBucketsRegion(t *testing.T) {
	b := newBucket(t, fakeS3)
	b.inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			w.WriteHeader(http.StatusMovedPermanently)
			return
		}
		store.ServeHTTP(w, r)
	})
	b.profile.Region = "us-west-2"
	b.reopen(b.profile, hasty)
	b.put("x", "data")
	b.want("x", "data")
}

func TestS3ErrorsShowNoKey(t *testing.T) {
	b := newBucket(t, fakeS3)
	b.inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "<Error><Code>InvalidArgument</Code><Message>what is dummy-secret?</Message></Error>")
	})
	_, err := b.Begin(t.Context(), "x")
	wantReason(t, err, errs.Failed, "what is")
	testkit.Equal(t, strings.Contains(err.Error(), "dummy-secret"), false)
}

func TestPublisherTrustsWhatThePushTrusted(t *testing.T) {
	store, profile := fakeS3(t)
	server := httptest.NewUnstartedServer(store)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	profile.Endpoint = server.URL
	b := &bucket{t: t}
	b.reopen(profile, hasty)
	_, err := b.Begin(t.Context(), "x")
	wantReason(t, err, errs.Unreachable, "skipSSLVerify")

	roots := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Write(t, roots, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	b.reopen(profile, objectstore.Options{Roots: []string{roots}})
	b.put("x", "data")

	profile.SkipSSLVerify = true
	b.reopen(profile, hasty)
	b.want("x", "data")
}

func TestS3PushNeedsOnlyTheRightToPut(t *testing.T) {
	b := newBucket(t, fakeS3)
	b.inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method != http.MethodPut && r.Method != http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		store.ServeHTTP(w, r)
	})
	data := testkit.Noise(1, partSize+5)
	b.put("x", data)
	b.fault.Store(nil)
	b.want("x", data)
}

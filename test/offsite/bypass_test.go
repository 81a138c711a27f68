//go:build e2e

package offsite_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/miniokit"
)

func TestKeysThatMayBypassTheLockAreReported(t *testing.T) {
	m, store := start(t)
	// The proxy withdraws the right to bypass, and refuses as S3 then does.
	var withdrawn atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: store.Address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if withdrawn.Load() && r.Header.Get("X-Amz-Bypass-Governance-Retention") != "" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	locked := func() string {
		condition := overview.Condition(new(repository(m).CommonStatus), v1alpha1.ConditionLocked)
		return fmt.Sprint(condition.Status, " ", condition.Reason)
	}
	m.StartBelay("serve").AwaitServing()
	m.Belay("repository", "create", "main", "--url", "s3:"+proxy.URL+"/"+miniokit.Locked+"/main", "--lock", "80s").OK("delete a locked file")
	testkit.Equal(t, locked(), "False Bypassable")
	m.Belay("status", "--check").Exits(1, "bypass")

	t.Log("backups go on, and are locked")
	backUp(m, 1)
	pack := store.Versions(miniokit.Locked, "main/data/")[0]
	testkit.Equal(t, store.RemoveObject(t.Context(), miniokit.Locked, pack.Key, minio.RemoveObjectOptions{VersionID: pack.VersionID}) != nil, true)

	withdrawn.Store(true)
	testkit.Eventually(t, "keys without that right are accepted", func() bool { return locked() == "True Extended" })
	withdrawn.Store(false)
	testkit.Eventually(t, "the right is noticed again", func() bool { return locked() == "False Bypassable" })
}

// MinIO refuses such keys the deletion, but lets any keys that may set a lock shorten it.
func TestStoreThatLetsLimitedKeysShortenALockIsReported(t *testing.T) {
	m, store := start(t)
	m = m.With(store.LimitedEnv()...)
	m.Belay("repository", "create", "main", "--url", store.URL(miniokit.Locked, "main"), "--lock", "1d").OK("shorten a lock", "compliance")
	m.Belay("repository", "create", "strict", "--url", store.URL(miniokit.Locked, "strict"), "--lock", "1d", "--lock-mode", "compliance").OK("keeps every file")

	t.Log("the probe's lock has really become shorter")
	var lasts []float64
	for _, prefix := range []string{"main/belay-lock-probe", "strict/belay-lock-probe"} {
		probe := store.Versions(miniokit.Locked, prefix)[1]
		_, until, err := store.GetObjectRetention(t.Context(), miniokit.Locked, probe.Key, probe.VersionID)
		testkit.Must(t, err)
		lasts = append(lasts, until.Sub(probe.LastModified).Round(time.Minute).Minutes())
	}
	testkit.Equal(t, lasts, []float64{19, 20})
}

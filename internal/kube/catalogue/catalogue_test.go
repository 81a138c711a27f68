package catalogue

import (
	"crypto/sha512"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestKeepsTheLaterListingAndItsOwnBackups(t *testing.T) {
	api, repository := fake.NewClientBuilder().Build(), &metav1.ObjectMeta{Namespace: "shop", UID: "uid"}
	large := backup.Listed{Time: time.Unix(200, 0)}
	for i := range 20000 {
		run := backup.Run{ID: fmt.Sprintf("%x", sha512.Sum512(fmt.Append(nil, i))), Host: "other"}
		if i < 100 {
			run.Host = "shop"
		}
		large.Backups = append(large.Backups, backup.Backup{Run: run})
	}
	newest := large.Backups[len(large.Backups)-1].ID
	testkit.Must(t, Store(t.Context(), api, repository, large))
	testkit.Must(t, Store(t.Context(), api, repository, backup.Listed{Time: time.Unix(100, 0)}))
	got, err := Read(t.Context(), api, repository)
	testkit.Must(t, err)
	if got.Omitted == 0 || got.Omitted+len(got.Backups) != 20000 || got.Backups[99].Host != "shop" || got.Backups[len(got.Backups)-1].ID != newest {
		t.Errorf("%d are kept and %d omitted", len(got.Backups), got.Omitted)
	}
}

// Package cluster gives tests a cluster with Belay installed from its chart, an S3 server, and namespaces of their own.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/testkit"
)

// What hack/on-cluster and its caller say of the cluster.
var (
	// Address is where pods reach this machine.
	Address        = os.Getenv("E2E_ADDRESS")
	Image          = os.Getenv("E2E_IMAGE")
	ShellImage     = cmp.Or(os.Getenv("E2E_SHELL_IMAGE"), "lab/busybox:1")
	DatabasesImage = cmp.Or(os.Getenv("E2E_DATABASES_IMAGE"), "lab/databases:1")
	// DiskClass is a storage class whose volumes are attached to one node at a time. SnapshotClass takes their snapshots.
	DiskClass     = cmp.Or(os.Getenv("E2E_DISK_CLASS"), "lab-disk")
	SnapshotClass = cmp.Or(os.Getenv("E2E_SNAPSHOT_CLASS"), "lab-disk")
	// ForcedClass is a storage class that gives every file one owner, and refuses chown.
	ForcedClass = cmp.Or(os.Getenv("E2E_FORCED_CLASS"), "lab-forced")
)

// These are set by Main or Connect.
var (
	Config *rest.Config
	API    client.WithWatch
	S3     *Store
)

// FromCache starts a watch without waiting for the API server's cache to prove that it is current, which with an old etcd times out.
func FromCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

// Main installs Belay, runs the tests, and checks that they have left no lock in the repository.
func Main(m *testing.M) {
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

// Connect is for a test that installs Belay itself, and so does not use Main.
func Connect(t testing.TB) {
	t.Helper()
	testkit.Must(t, connect())
	t.Cleanup(S3.stop)
}

// connect sets Config, API and S3.
func connect() (err error) {
	ctrllog.SetLogger(logr.Discard())
	if Address == "" || Image == "" {
		return errors.New("these tests need a cluster; run them with `make e2e`, `make e2e-upgrade` or `make bench`")
	}
	if Config, err = config.GetConfig(); err != nil {
		return err
	}
	if err := batchv1.AddToScheme(scheme.Scheme()); err != nil {
		return err
	}
	if API, err = client.NewWithWatch(Config, client.Options{Scheme: scheme.Scheme()}); err != nil {
		return err
	}
	S3, err = startStore()
	return err
}

func run(m *testing.M) error {
	if err := connect(); err != nil {
		return err
	}
	defer S3.stop()
	if err := install(); err != nil {
		return err
	}
	m.Run()
	if locks, err := S3.restic("list", "locks", "--no-lock"); err != nil || locks != "" {
		return errors.Join(err, fmt.Errorf("restic locks are left: %s", locks))
	}
	return nil
}

func install() error {
	if manifest := os.Getenv("E2E_MANIFEST"); manifest != "" {
		return errors.Join(
			execute("kubectl", "apply", "--server-side", "-f", manifest),
			execute("kubectl", "rollout", "status", "deployment", "-n", installation.Namespace, "--timeout=5m"))
	}
	namespace := namespaceOf(installation.Namespace, Restricted)
	if err := API.Create(context.Background(), namespace); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	// The annotation replaces an operator that runs an earlier image of the same name.
	return execute(filepath.Join(testkit.Root(), "bin", "belay"), "install", "--image", Image, "--set", "replicas=1", "--set", fmt.Sprintf("podAnnotations.suite=run-%d", os.Getpid()))
}

func execute(program string, args ...string) error {
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, args[0], err, out)
	}
	return nil
}

package daemon

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// workersOf returns the workers of a state directory, which store their listings in the daemon's API server.
func workersOf(home standalone.Home, config *rest.Config) (worker.Runner, error) {
	api, err := client.New(config, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	workers := home.Workers()
	workers.StoreListing = func(ctx context.Context, repository metav1.Object, listed backup.Listed) error {
		return catalogue.ShareFrom(ctx, api, repository, listed)
	}
	return workers, err
}

// Package localapi gives a test the API of a machine's daemon, for what no command does.
package localapi

import (
	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/testkit"
)

func init() { ctrllog.SetLogger(logr.Discard()) }

// Of works for as long as that daemon runs.
func Of(m *testkit.Machine) client.Client {
	m.T.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(m.Belay("kubeconfig", "--static").OK().Out))
	testkit.Must(m.T, err)
	config.QPS = -1
	api, err := client.New(config, client.Options{Scheme: scheme.Scheme()})
	testkit.Must(m.T, err)
	return api
}

//go:build e2e

package e2e

import (
	"net"
	"net/http"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
	"belay.dev/belay/internal/testkit/cloudkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestModuleImportsAServersAddress(t *testing.T) {
	u, fake := tenant(t, cluster.Restricted), cloudkit.NewFake()
	listener, err := net.Listen("tcp", net.JoinHostPort(cluster.Address, "0"))
	testkit.Must(t, err)
	server := &http.Server{Handler: fake}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	cloud := cloudkit.At(t, "http://"+listener.Addr().String()+"/identity/v3", fake)
	u.Write("clouds.yaml", cloud.CloudsYAML())

	charts := chartkit.Serve(t, cluster.Address)
	u.Module("app", publish(charts, "1.0.0", "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {host: '{{ .Values.host }}'}}")+
		", dependsOn: [{kind: Server, name: db, imports: [{export: address, targetPath: host}]}]")
	u.AwaitModule("app", processing, "Server db")
	u.Belay("server", "create", "db", "--cloud", "lab", "--image", "lab-image", "--flavor", "lab-small", "--network", "private").OK()
	u.AwaitModule("app", v1alpha1.ManifestReady)
	testkit.Equal(t, u.Kubectl("get", "configmap", "db", "-o", "jsonpath={.data.host}").OK().Out, cloud.Addresses()[0].IP)
	u.Kubectl("get", "secret", "server-db", "-o", "json").OK("adminPassword", "consoleURL")
	listed := testkit.Decode[[]struct{ Ours bool }](u.JSON("server", "list", "--cloud", "lab").OK())
	testkit.Equal(t, listed, []struct{ Ours bool }{{true}})

	u.Kubectl("delete", "server", "db").OK()
	cloud.Want(0, 0)
}

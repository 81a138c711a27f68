// Command csi is kube-lab's CSI driver. Its volumes behave as cloud disks do: each is a
// sparse file, attached to one node at a time as a loop device, and a snapshot is a reflink.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"os"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const driver = "disk.kube-lab"

func main() {
	socket := flag.String("socket", "", "where to listen")
	nodeName := flag.String("node", "", "serve this node's kubelet, instead of being the controller")
	folder := flag.String("pool", "", "the controller's folder, on a file system that has reflinks")
	flag.Parse()

	server := grpc.NewServer()
	csi.RegisterIdentityServer(server, identity{})
	if *nodeName != "" {
		csi.RegisterNodeServer(server, node{name: *nodeName})
		registration.RegisterRegistrationServer(server, node{})
	} else {
		c := startController(pool(*folder))
		csi.RegisterControllerServer(server, c)
		csi.RegisterGroupControllerServer(server, c)
	}
	_ = os.Remove(*socket) // A node that was stopped leaves it behind.
	log.Fatal(server.Serve(must(net.Listen("unix", *socket))))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type identity struct {
	csi.UnimplementedIdentityServer
}

func (identity) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: driver, VendorVersion: "1"}, nil
}

func (identity) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}

// Command testapi starts the embedded API server, runs a command, and stops the server.
// The controllers' tests find the server through a variable, so all their packages can share one.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/app/standalone/apiserver"
	"belay.dev/belay/internal/testkit/apitest"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: testapi COMMAND [ARGUMENT...]")
	}
	debug.SetGCPercent(400) // the API server makes much garbage, and the tests are bound by the processor
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	if err := serveDuring(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func serveDuring(program string, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "belay-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	listener, listenErr := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	credentials, err := apiserver.NewCredentials()
	if err := errors.Join(listenErr, err); err != nil {
		return err
	}
	server, err := apiserver.Start(ctx, apiserver.Options{Throwaway: true, Dir: dir, Listener: listener, Credentials: credentials})
	if err != nil {
		return err
	}
	defer server.Close()
	endpoint, err := json.Marshal(apitest.Endpoint{Host: server.Config.Host, Token: server.Config.BearerToken, Certificate: credentials.Certificate})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), apitest.Variable+"="+string(endpoint)), os.Stdout, os.Stderr
	return cmd.Run()
}

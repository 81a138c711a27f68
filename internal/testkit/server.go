package testkit

import (
	"net"
	"os/exec"
	"strconv"
	"testing"
)

// FreePort is one on loopback that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Serve runs a server until the test ends, and returns its address once it listens on the port.
func Serve(t testing.TB, port string, server *exec.Cmd) string {
	t.Helper()
	var output buffer
	server.Stdout, server.Stderr = &output, &output
	Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	address := net.JoinHostPort("127.0.0.1", port)
	Eventually(t, server.Path+" listens", func() bool {
		if !Alive(server.Process.Pid) {
			t.Fatalf("%s has ended:\n%s", server.Path, output.String())
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

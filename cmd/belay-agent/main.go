// Command belay-agent runs one job for Belay. Called as kando, it serves that job's scripts.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/agent"
	"belay.dev/belay/internal/agent/gateway"
	"belay.dev/belay/internal/agent/kando"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/safepipe"
)

func main() {
	args := os.Args[1:]
	switch {
	case len(args) == 1 && args[0] == safepipe.KeeperCommand:
		safepipe.Keep()
	case filepath.Base(os.Args[0]) == "kando":
		os.Exit(kando.Main(args))
	case len(args) == 2 && args[0] == "run":
		exitOn(run(protocol.Dir(args[1])))
	case len(args) == 1 && args[0] == protocol.PodCommand:
		exitOn(agent.RunInPod())
	case len(args) == 2 && args[0] == protocol.SideCommand:
		exitOn(agent.RunSide(args[1]))
	case len(args) == 1 && args[0] == protocol.InjectCommand:
		exitOn(agent.Inject())
	case len(args) == 1 && args[0] == protocol.LookCommand:
		exitOn(agent.RelayLook(os.Stdin, os.Stdout))
	case len(args) == 1 && args[0] == gateway.Command:
		exitOn(gateway.RunInPod())
	default:
		os.Exit(kando.Main(args))
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "belay-agent:", err)
		os.Exit(1)
	}
}

// run runs the job. The process has the worker's lock as its standard input, and reports its start by closing standard error.
func run(dir protocol.Dir) error {
	return agent.Run(dir, func() { _ = unix.Dup2(unix.Stdout, unix.Stderr) })
}

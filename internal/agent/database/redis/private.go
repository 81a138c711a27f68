package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"belay.dev/belay/internal/agent/database"
)

const (
	// officialModules is where the official image keeps the modules for JSON and the like.
	officialModules = "/usr/local/lib/redis/modules/*.so"
	// unknownDatabases is the number of databases to configure if the backup does not say how many its server had.
	unknownDatabases = "4096"
)

// startPrivate starts a server that has no port, with the source's settings.
// The server loads the named snapshot from the scratch directory, if that file exists.
func startPrivate(ctx context.Context, run *database.Run, source database.Manifest, snapshot string) (*server, error) {
	programs := []string{"redis-server", "valkey-server"}
	if strings.HasPrefix(source.Version, "Valkey") {
		slices.Reverse(programs)
	}
	program, err := database.FindTool(programs...)
	if err != nil {
		return nil, err
	}
	// A socket's path has to be short, so the worker changes into the directory and uses a relative path.
	if err := os.Chdir(run.Scratch); err != nil {
		return nil, err
	}
	socket := rand.Text() + ".sock"
	args := append(PrivateArgs(socket, snapshot, source), run.Options.ServerArgs...)
	start := func(args []string) (started *server, err error) {
		process, err := database.StartPrivate(ctx, database.NewTool(ctx, program, args...), func() (err error) {
			started, err = open(ctx, run, endpoint{network: "unix", address: socket})
			return err
		})
		if err != nil {
			return nil, err
		}
		started.private = process
		return started, nil
	}
	if modules := ModuleArgs(); len(modules) > 0 && !slices.Contains(args, "--loadmodule") {
		if started, err := start(slices.Concat(args, modules)); err == nil {
			return started, nil
		}
	}
	return start(args)
}

// PrivateArgs returns the arguments of a server that has no port, saves nothing, and loads the named snapshot from its working directory.
func PrivateArgs(socket, snapshot string, source database.Manifest) []string {
	args := []string{"--port", "0", "--unixsocket", socket, "--dir", ".", "--dbfilename", snapshot, "--save", "", "--appendonly", "no"}
	return append(args, settingArgs(source)...)
}

// PingPrivate succeeds once a temporary server has loaded its data.
func PingPrivate(ctx context.Context, socket string) error {
	c, err := endpoint{network: "unix", address: socket}.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	return c.exec("PING")
}

// settingArgs turns the recorded settings into arguments. It takes only known names, so a manifest cannot make the server do anything else.
func settingArgs(source database.Manifest) []string {
	args := []string{"--" + settingDatabases, cmp.Or(source.Settings[settingDatabases], unknownDatabases)}
	for _, name := range drilledSettings {
		if value := source.Settings[name]; value != "" && name != settingDatabases {
			args = append(args, "--"+name, value)
		}
	}
	return args
}

// ModuleArgs returns the arguments that load the modules of the official image, if they are installed.
func ModuleArgs() (args []string) {
	modules, _ := filepath.Glob(officialModules) // the pattern is valid
	for _, module := range modules {
		args = append(args, "--loadmodule", module)
	}
	return args
}

func (s *server) stopPrivate() { s.private.Stop(syscall.SIGKILL) }

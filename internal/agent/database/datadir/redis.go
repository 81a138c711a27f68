package datadir

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/redis"
)

var (
	redisNeedless = regexp.MustCompile(`\.(conf|log|sock|pid)$`)
	// redisError matches the warnings that are about loading, and not those about the machine's settings.
	redisError = regexp.MustCompile(`(?m)^\d+:\w .*? # (.*(?i:RDB|AOF|append.only|loading|signature|fatal|corrupt).*)`)
	redisUnfit = regexp.MustCompile(`(?i)can't handle RDB format|module|unknown command`)
)

// redis passes if the server loads the files, which checks their checksums and the structure of each value.
func (c *check) redis(ctx context.Context) error {
	args, first, err := c.stageRedis()
	if err != nil {
		return err
	}
	args = slices.Concat(redis.PrivateArgs(c.socket, "dump.rdb", database.Manifest{}), args, []string{"--sanitize-dump-payload", "yes"})
	args = append(args, strings.Fields(c.ServerArgs)...)
	programs := []string{"redis-server", "valkey-server"}
	if string(readAt(first, 0, len("VALKEY"))) == "VALKEY" { // Redis would take this signature for damage
		programs = programs[1:]
	}
	program, err := c.find(programs...)
	if err != nil {
		return err
	}
	if modules := redis.ModuleArgs(); len(modules) > 0 && !slices.Contains(args, "--loadmodule") {
		err := c.load(ctx, program, slices.Concat(args, modules))
		if _, damaged := errors.AsType[damage](err); err == nil || damaged {
			return err
		}
	}
	return c.load(ctx, program, args)
}

// stageRedis links the copy into the scratch directory, since the server creates files beside those that it loads.
// It returns the arguments that load the copy, and the file that is read first.
func (c *check) stageRedis() (args []string, first string, err error) {
	name, first := "dump.rdb", c.Path
	switch manifests := matching(c.Path, "*.manifest"); {
	case len(manifests) > 0:
		// The server may have been writing the next manifest.
		manifests = slices.DeleteFunc(manifests, func(path string) bool { return strings.HasPrefix(filepath.Base(path), "temp-") })
		if len(manifests) != 1 {
			return nil, "", errors.New("it does not have exactly one manifest; give each server a directory of its own")
		}
		name, first = "appendonlydir", append(matching(c.Path, "*.base.*"), "")[0]
		args = []string{"--appendonly", "yes", "--appenddirname", name, "--appendfilename", strings.TrimSuffix(filepath.Base(manifests[0]), ".manifest")}
	case filepath.Ext(c.Path) == ".aof":
		name, args = "appendonly.aof", []string{"--appendonly", "yes"}
	}
	if err := c.confine(linkRules{needless: redisNeedless, locate: c.inCopy}); err != nil {
		return nil, "", err
	}
	return args, first, os.Symlink(c.Path, filepath.Join(c.Scratch, name))
}

func (c *check) load(ctx context.Context, program string, args []string) error {
	tool := c.tool(ctx, program, append(slices.Clip(args), "--auto-aof-rewrite-percentage", "0")...)
	server, err := database.StartPrivate(ctx, tool, func() error { return redis.PingPrivate(ctx, c.socket) })
	if err != nil {
		return cmp.Or(judge(linesOf(tool.Messages(), redisError), redisUnfit), err)
	}
	server.Stop(syscall.SIGKILL)
	return nil
}

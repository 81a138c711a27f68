// Command demo backs up the Go toolchain's source, restores it, and compares the copy with the original.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"belay.dev/belay/internal/testkit/tree"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	goroot, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("finding Go's source: %w", err)
	}
	source, err := filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	if err != nil {
		return err
	}
	// A fixed place, so that there is something to look at afterwards and runs do not pile up.
	dir, err := filepath.Abs(filepath.Join("bin", "demo"))
	if err != nil {
		return err
	}
	d := demo{dir: dir, belay: filepath.Join(filepath.Dir(dir), "belay"), password: rand.Text()}
	if err := d.reset(ctx); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"backup", source, "--repository", "./repository"},
		{"backups", "--repository", "./repository"},
		{"restore", "latest", "--source", source, "--repository", "./repository", "--to", "./copy"},
		{"status"},
	} {
		fmt.Printf("\n$ belay --local %s\n", strings.Join(args, " "))
		cmd := d.command(ctx, args...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("belay %s: %w", args[0], err)
		}
	}
	if err := compare(source, filepath.Join(dir, "copy")); err != nil {
		return err
	}
	fmt.Println("\nTo see it all in a browser, run this and open the URL that it prints:\n\n  BELAY_HOME=bin/demo/state bin/belay --local dashboard")
	return remove(ctx, filepath.Join(dir, "copy"))
}

type demo struct{ dir, belay, password string }

func (d demo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.belay, append([]string{"--local"}, args...)...)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "BELAY_HOME="+filepath.Join(d.dir, "state"),
		"RESTIC_PASSWORD="+d.password, "RESTIC_PASSWORD_FILE=", "RESTIC_PASSWORD_COMMAND=")
	return cmd
}

// reset clears what an earlier demo left. Its daemon may still be up, so the state is emptied through that.
func (d demo) reset(ctx context.Context) error {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	for _, kind := range []string{"actionsets", "repositories"} {
		if out, err := d.command(ctx, "delete", kind, "--all").CombinedOutput(); err != nil {
			return fmt.Errorf("clearing the last demo: %w\n%s", err, out)
		}
	}
	return errors.Join(remove(ctx, filepath.Join(d.dir, "repository")), remove(ctx, filepath.Join(d.dir, "copy")))
}

// remove copes with a toolchain from the module cache, whose folders are read-only.
func remove(ctx context.Context, path string) error {
	_ = exec.CommandContext(ctx, "chmod", "-R", "u+w", path).Run()
	return os.RemoveAll(path)
}

func compare(source, restored string) error {
	original, err := tree.Describe(source)
	if err != nil {
		return err
	}
	copied, err := tree.Describe(restored)
	if err != nil {
		return err
	}
	for name, description := range original {
		if copied[name] != description {
			return fmt.Errorf("%s differs: %q became %q", name, description, copied[name])
		}
	}
	if len(copied) != len(original) {
		return fmt.Errorf("the copy has %d entries, and the original %d", len(copied), len(original))
	}
	fmt.Printf("\nThe copy is identical: all %d files and folders match in content (SHA-256), mode and time.\n", len(original))
	return nil
}

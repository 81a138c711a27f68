package repo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
)

// PasswordGiven reports whether the environment has a password for restic.
func PasswordGiven() bool {
	return os.Getenv("RESTIC_PASSWORD")+os.Getenv("RESTIC_PASSWORD_FILE")+os.Getenv("RESTIC_PASSWORD_COMMAND") != ""
}

// PasswordInFile reads a password. If the file does not exist, it writes a random one there, and has a user at a terminal confirm that it is saved.
func PasswordInFile(ctx context.Context, e *env.Env, file string) (string, error) {
	path, err := cmdline.AbsolutePath(file)
	if err != nil {
		return "", err
	}
	if data, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		e.Infof("The password is read from %s.", path)
		return passwordFrom(path, data, err)
	}
	password := rand.Text()
	if err := atomicfile.Write(path, []byte(password+"\n"), atomicfile.Durable); err != nil {
		return "", fmt.Errorf("cannot save a new password (%w); run this in a directory that you may write to, or name another file", err)
	}
	e.Infof("A new password is in %s. Save it where it outlives this machine and the cluster: nothing opens the backups without it.", path)
	if !e.Interactive() {
		return password, nil
	}
	return password, e.Confirm(ctx, "Have you saved it?", errors.New("nothing was changed; save the password, and run this again"))
}

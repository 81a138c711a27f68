package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/restic"
)

// AmbientAllowed reports whether the environment lets restic use this machine's cloud identity.
func AmbientAllowed() bool {
	on, _ := strconv.ParseBool(os.Getenv(restic.AmbientVariable))
	return on
}

// NewResticClient returns a client with no repository yet. In a cluster the client only carries settings, and cannot run restic.
func NewResticClient(ctx context.Context, e *env.Env) (*restic.Client, error) {
	if err := e.ResolveMode(); err != nil || e.InCluster() {
		return &restic.Client{}, err
	}
	home, err := e.OpenHome()
	if err != nil {
		return nil, err
	}
	binary, err := programs.Find(programs.Restic, os.Getenv("PATH"))
	if err != nil {
		return nil, err
	}
	reader := &restic.Client{Binary: binary, CacheDir: home.Workers().Cache, BaseEnv: programs.Environ(programs.PlainEnv(os.Environ()))}
	return reader, restic.CheckVersion(ctx, binary)
}

// FromEnv completes a URL with what restic itself would read from the environment.
func FromEnv(e *env.Env, url, caFile string) (restic.Repository, error) {
	dir, _ := os.Getwd()
	location, err := restic.ParseLocation(cmdline.ExpandHome(url), dir)
	if err != nil {
		return restic.Repository{}, err
	}
	if err := access.CheckHome(location.String(), e.InCluster()); err != nil {
		return restic.Repository{}, err
	}
	// In a cluster the operator decides on cloud identity, and this machine's proxy and paths are of no use.
	wanted := func(name string) bool {
		ofThisMachine := strings.HasSuffix(strings.ToUpper(name), "_PROXY") || name == "AWS_CA_BUNDLE"
		return location.Uses(name) && (!e.InCluster() || !ofThisMachine)
	}
	repository := restic.Repository{
		URL: location.String(), Env: cmdline.Merged(programs.PickEnv(os.Environ(), wanted), location.Env),
		Ambient: AmbientAllowed() || e.InCluster(),
	}
	for _, name := range restic.FileVariables {
		if path := repository.Env[name]; path != "" {
			if repository.Env[name], err = fileForWorker(e, path); err != nil {
				return repository, err
			}
		}
	}
	for file := range strings.SplitSeq(cmp.Or(caFile, os.Getenv("RESTIC_CACERT")), ",") {
		if file == "" || location.Backend == restic.Local {
			continue
		}
		certificate, err := os.ReadFile(file)
		if err != nil {
			return repository, fmt.Errorf("cannot read the CA certificate (%w); check its path", err)
		}
		repository.CA += string(certificate) + "\n"
	}
	return repository, nil
}

// fileForWorker returns a file in the form that a worker can use: its absolute path standalone, and its content in a cluster.
func fileForWorker(e *env.Env, path string) (string, error) {
	if !e.InCluster() {
		return cmdline.AbsolutePath(path)
	}
	content, err := os.ReadFile(cmdline.ExpandHome(path))
	return string(content), err
}

// readPassword returns the repository's password. It follows restic's own precedence, so that both programs open the same repository.
func readPassword(ctx context.Context, e *env.Env, client *restic.Client, mayCreate bool) (string, error) {
	file, command, plain := os.Getenv("RESTIC_PASSWORD_FILE"), os.Getenv("RESTIC_PASSWORD_COMMAND"), os.Getenv("RESTIC_PASSWORD")
	switch {
	case file != "":
		data, err := os.ReadFile(file)
		return passwordFrom("RESTIC_PASSWORD_FILE", data, err)
	case command != "":
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Stdin, cmd.Stderr = e.In, e.RawErrOut
		data, err := cmd.Output()
		return passwordFrom("RESTIC_PASSWORD_COMMAND", data, err)
	case strings.ContainsAny(plain[max(len(plain)-1, 0):], "\r\n"):
		return "", errs.New(errs.MissingKey,
			"RESTIC_PASSWORD ends in a line break, which nobody could type at a prompt; remove that, or use RESTIC_PASSWORD_FILE")
	case plain != "":
		return plain, nil
	case !e.Interactive():
		return "", errs.New(errs.MissingKey, "there is no password for the repository %s; set RESTIC_PASSWORD or RESTIC_PASSWORD_FILE", client.Repository.URL)
	}
	return promptPassword(ctx, e, *client, mayCreate)
}

func passwordFrom(variable string, data []byte, err error) (string, error) {
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", errs.New(errs.MissingKey, "cannot get the password (%v); check %s", err, variable)
	}
	if password := strings.TrimSpace(string(data)); password != "" {
		return password, nil
	}
	return "", errs.New(errs.MissingKey, "%s yields an empty password; give the repository's password", variable)
}

// promptPassword asks for the password. For a new repository it asks twice, since a typo would lose every backup.
func promptPassword(ctx context.Context, e *env.Env, client restic.Client, mayCreate bool) (string, error) {
	password, err := e.AskPassword(ctx, "Password for "+client.Repository.URL+": ")
	if err == nil && password == "" {
		err = errs.New(errs.MissingKey, "the password is empty; give one")
	}
	if err != nil || !mayCreate {
		return password, err
	}
	client.Repository.Password = password
	question := "The same password again: "
	if !e.InCluster() {
		if _, err := client.Open(ctx); !errs.Is(err, errs.RepositoryMissing) {
			return password, err
		}
		question = "There is no repository there yet. " + question
	}
	again, err := e.AskPassword(ctx, question)
	if err == nil && again != password {
		err = errors.New("the two passwords differ, so nothing was created; try again")
	}
	return password, err
}

package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/storage/restic"
)

// Inject copies the agent, restic and the CA certificates from Belay's image into the volume that the worker's other containers mount.
func Inject() error {
	for _, source := range []string{filepath.Join(protocol.ImageBin, programs.Agent), filepath.Join(protocol.ImageBin, programs.Restic), protocol.ImageRoots} {
		if err := copyProgram(source, filepath.Join(protocol.PodTools, filepath.Base(source))); err != nil {
			return err
		}
	}
	return nil
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func readPodJob() (*protocol.Job, error) {
	spec, err := atomicfile.ReadJSON[protocol.Job](protocol.PodJob)
	if err != nil || spec == nil {
		return nil, errors.Join(err, fmt.Errorf("cannot read %s; only Belay starts this command", protocol.PodJob))
	}
	return spec, nil
}

// RunInPod does the job of a worker pod. The pod fails if the job does.
func RunInPod() error {
	spec, err := readPodJob()
	if err != nil {
		return err
	}
	dir := protocol.Dir(filepath.Join(protocol.PodWork, "worker"))
	if err := os.Mkdir(string(dir), 0o700); err != nil {
		return err
	}
	if err := errors.Join(localize(spec, dir), dir.WriteJob(*spec)); err != nil {
		return err
	}
	if len(spec.Clients()) > 0 && spec.Operation != protocol.Unlock {
		skipLowProcessIDs()
	}
	relay := startRelay(dir, os.Stdout)
	err = Run(dir, func() {})
	relay.stop()
	result, readErr := dir.ReadResult()
	if result == nil {
		return errors.Join(err, readErr)
	}
	overwriting, _ := dir.Has(protocol.Overwriting)
	report(protocol.Ending{Result: *result, Overwriting: overwriting})
	if result.Error != nil {
		os.Exit(1) // nothing may follow the result in the log
	}
	return nil
}

// report leaves the ending in the log and, if it fits, in the pod's status, which outlasts the node.
func report(ending protocol.Ending) {
	const longestMessage = 4096
	full := ending.Frame()
	ending.Result.Catalogue, ending.Result.LastLines = nil, nil
	if brief := ending.Frame(); len(brief) <= longestMessage {
		_ = os.WriteFile(protocol.PodResult, brief, 0o600)
	}
	_, _ = os.Stdout.Write(full)
}

// localize adds to a job what depends on this container.
func localize(spec *protocol.Job, dir protocol.Dir) error {
	spec.InheritEnv = true
	self, err := os.Executable()
	for _, client := range spec.Clients() {
		if client != spec.Source {
			err = cmp.Or(err, localizeClient(client, self, protocol.PodRepository, dir.Path("")+"/"))
		}
	}
	if spec.Source != nil {
		mount := protocol.PodSource
		if source, _ := restic.PVCOf(spec.Source.Repository.URL); strings.HasPrefix(spec.Restic.Repository.URL+"/", restic.OnPVC+":"+source+"/") {
			mount = protocol.PodRepository
		}
		err = cmp.Or(err, localizeClient(spec.Source, self, mount, dir.Path("source-")))
		spec.Source.CacheDir += "-source"
	}
	return err
}

// localizeClient is given where the repository's PVC would be mounted, and the beginning of the paths of the files that hold its keys.
func localizeClient(client *restic.Client, self, mount, keyFiles string) (err error) {
	client.Binary = filepath.Join(filepath.Dir(self), programs.Restic)
	client.CacheDir = filepath.Join(protocol.PodScratch, "restic-cache")
	if pvc, directory := restic.PVCOf(client.Repository.URL); pvc != "" {
		client.Mounted = filepath.Join(mount, directory)
	}
	// Of the container's variables, which may be an application's keys for another store, restic gets few.
	location, _ := restic.ParseLocation(client.Repository.URL, "/")
	env := programs.PickEnv(os.Environ(), func(name string) bool {
		return name == "PATH" || strings.HasSuffix(strings.ToUpper(name), "_PROXY") || client.Repository.Ambient && location.Uses(name)
	})
	env["HOME"], env["TMPDIR"] = protocol.PodScratch, protocol.PodScratch
	if filepath.Dir(self) == protocol.PodTools {
		env["SSL_CERT_FILE"] = filepath.Join(protocol.PodTools, filepath.Base(protocol.ImageRoots))
	}
	for name, value := range client.Repository.Env {
		env[name] = value
		if slices.Contains(restic.FileVariables, name) && !filepath.IsAbs(value) {
			env[name] = keyFiles + name
			err = errors.Join(err, os.WriteFile(env[name], []byte(value), 0o600))
		}
	}
	client.Repository.Env = env
	return err
}

// skipLowProcessIDs keeps this pod's restic from having an id that a later pod's processes have.
// A later pod clears the lock of a killed restic, and a lock counts as live while its process id is in use.
func skipLowProcessIDs() {
	for range 200 {
		done := make(chan struct{})
		go func() {
			runtime.LockOSThread() // so the thread ends with the goroutine
			close(done)
		}()
		<-done
	}
}

//go:build linux

package main

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"belay.dev/belay/internal/testkit"
)

// fakePrograms are the shell, with another machine in its header.
func fakePrograms(t *testing.T, machine elf.Machine) string {
	bin, shell := t.TempDir(), []byte(testkit.Read("/bin/sh"))
	binary.LittleEndian.PutUint16(shell[18:], uint16(machine))
	for _, program := range []string{"belay", "belay-agent", "restic"} {
		testkit.Write(t, filepath.Join(bin, program), string(shell))
	}
	return bin
}

func serveRegistry(t *testing.T) name.Tag {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	tag, err := name.NewTag(server.Listener.Addr().String() + "/belay:test")
	testkit.Must(t, err)
	return tag
}

func TestEachNodePullsItsOwnArchitecture(t *testing.T) {
	bins, tag := []string{fakePrograms(t, elf.EM_X86_64), fakePrograms(t, elf.EM_AARCH64)}, serveRegistry(t)
	testkit.Must(t, run(tag.String(), "", bins...))
	for _, architecture := range []string{"amd64", "arm64"} {
		pulled, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		testkit.Must(t, err)
		testkit.Must(t, validate.Image(pulled))
		config, _ := pulled.ConfigFile()
		testkit.Equal(t, config.Architecture, architecture)
	}
	testkit.Contains(t, run(tag.String(), filepath.Join(bins[0], "image.tar"), bins...).Error(), "PUSH=1")
}

func TestFileAndRegistryGetTheSameImage(t *testing.T) {
	bin, tag := fakePrograms(t, elf.EM_X86_64), serveRegistry(t)
	testkit.Must(t, run(tag.String(), "", bin))
	testkit.Must(t, run(tag.String(), filepath.Join(bin, "image.tar"), bin))

	pushed, err := remote.Image(tag)
	testkit.Must(t, err)
	testkit.Must(t, validate.Image(pushed))
	written, err := tarball.ImageFromPath(filepath.Join(bin, "image.tar"), &tag)
	testkit.Must(t, err)
	first, _ := pushed.ConfigName()
	second, _ := written.ConfigName()
	if config, _ := pushed.ConfigFile(); first != second || config.Config.User != "65532:65532" {
		t.Error(first, second, config)
	}
}

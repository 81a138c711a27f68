// Command image packs the built programs into an image, with no daemon and no base image.
// Each argument is a folder with the programs for Linux on one architecture.
package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/programs"
)

func main() {
	reference := flag.String("name", "belay:devel", "the image's name")
	file := flag.String("file", "", "the archive to write (default: push to the name's registry)")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*reference, *file, flag.Args()...); err != nil {
		log.Fatal("image: ", err)
	}
}

func run(reference, file string, bins ...string) error {
	tag, err := name.NewTag(reference)
	switch {
	case err != nil:
		return fmt.Errorf("%w; write it as REGISTRY/NAME:TAG", err)
	case file == "" && path.Dir(reference) == ".":
		return fmt.Errorf("%s names no registry to push to; write it as REGISTRY/NAME:TAG", reference)
	case len(bins) == 0 || file != "" && len(bins) > 1:
		return errors.New("an archive holds one architecture; name one, or push several with PUSH=1")
	}
	images := make([]v1.Image, len(bins))
	for i, bin := range bins {
		if images[i], err = build(bin); err != nil {
			return err
		}
	}
	whole, err := combine(images)
	if err != nil {
		return err
	}
	if file != "" {
		err = writeArchive(file, tag, images[0])
	} else {
		err = remote.Push(tag, whole, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	digest, digestErr := whole.Digest()
	if err = errors.Join(err, digestErr); err == nil {
		fmt.Println(reference, digest, file)
	}
	return err
}

// artifact is an image, or an index of them.
type artifact interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}

// combine lets each node pull the image for its own architecture.
func combine(images []v1.Image) (artifact, error) {
	if len(images) == 1 {
		return images[0], nil
	}
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

// entry is a file or, with no content, a folder.
type entry struct {
	name    string
	mode    int64
	content []byte
}

// build puts what changes least first. Nothing in the image has a time, so equal programs give an equal digest.
func build(bin string) (v1.Image, error) {
	var roots []byte
	for root := range bundle.Roots() {
		// A root that is trusted only with a constraint cannot be written as PEM.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	layers := [][]entry{{
		{name: "tmp/", mode: 0o1777}, {name: "etc/", mode: 0o755}, {name: "etc/ssl/", mode: 0o755}, {name: "etc/ssl/certs/", mode: 0o755},
		{name: "usr/", mode: 0o755}, {name: "usr/local/", mode: 0o755}, {name: "usr/local/bin/", mode: 0o755},
		{protocol.ImageRoots[1:], 0o644, roots},
		{"etc/passwd", 0o644, fmt.Appendf(nil, "root:x:0:0::/:\nbelay:x:%d:%[1]d::/:\n", protocol.Nobody)},
		{"etc/group", 0o644, fmt.Appendf(nil, "root:x:0:\nbelay:x:%d:\n", protocol.Nobody)},
	}}
	config := &v1.ConfigFile{OS: "linux", RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{path.Join(protocol.ImageBin, "belay")}, Env: []string{"PATH=" + protocol.ImageBin}, User: fmt.Sprintf("%d:%[1]d", protocol.Nobody),
	}}
	for _, program := range []string{programs.Restic, programs.Agent, "belay"} {
		content, err := os.ReadFile(filepath.Join(bin, program))
		if err != nil {
			return nil, err
		}
		header, err := elf.NewFile(bytes.NewReader(content))
		if err != nil {
			return nil, fmt.Errorf("%s is not built for Linux; use `make image`", program)
		}
		architecture := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[header.Machine]
		if architecture == "" || config.Architecture != "" && config.Architecture != architecture {
			return nil, fmt.Errorf("%s is built for %s; build all three programs for amd64, or for arm64", program, header.Machine)
		}
		config.Architecture = architecture
		layers = append(layers, []entry{{path.Join(protocol.ImageBin[1:], program), 0o755, content}})
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
	for _, entries := range layers {
		if err == nil {
			image, err = appendLayer(image, entries)
		}
	}
	return image, err
}

func appendLayer(image v1.Image, entries []entry) (v1.Image, error) {
	var archive bytes.Buffer
	if err := writeTar(&archive, entries); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func writeTar(out io.Writer, entries []entry) error {
	writer := tar.NewWriter(out)
	for _, e := range entries {
		if err := writer.WriteHeader(&tar.Header{Name: e.name, Mode: e.mode, Size: int64(len(e.content))}); err != nil {
			return err
		}
		if _, err := writer.Write(e.content); err != nil {
			return err
		}
	}
	return writer.Close()
}

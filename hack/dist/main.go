// Command dist packs what `make dist` has built: an archive for each platform, the chart, install.yaml, and checksums.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"

	"belay.dev/belay/internal/base/programs"
)

const out = "dist"

func main() {
	version := flag.String("version", "devel", "the release's version")
	image := flag.String("image", "", "the image that the chart and install.yaml name")
	restic := flag.String("restic", "", "the folder of restic's source, for its licence")
	flag.Parse()
	log.SetFlags(0)
	err := writeChart(*version, *image)
	for _, platform := range flag.Args() {
		err = errors.Join(err, writeArchive(*version, platform, *restic))
	}
	if err = errors.Join(err, writeChecksums()); err != nil {
		log.Fatal("dist: ", err)
	}
}

// writeArchive gives no file a time or an owner, so that equal programs give an equal archive.
func writeArchive(version, platform, restic string) error {
	name, bin := "belay-"+version+"-"+platform, filepath.Join("bin", platform)
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, file := range []struct {
		name, source string
		mode         int64
	}{
		{"belay", filepath.Join(bin, "belay"), 0o755}, {programs.Agent, filepath.Join(bin, programs.Agent), 0o755}, {programs.Restic, filepath.Join(bin, programs.Restic), 0o755},
		{"LICENSE", "LICENSE", 0o644}, {"LICENSE.restic", filepath.Join(restic, "LICENSE"), 0o644}, {"belay.service", "examples/belay.service", 0o644},
	} {
		content, err := os.ReadFile(file.source)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: path.Join(name, file.name), Mode: file.mode, Size: int64(len(content))})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		if err != nil {
			return err
		}
	}
	plugin := &tar.Header{Typeflag: tar.TypeSymlink, Name: path.Join(name, "kubectl-belay"), Linkname: "belay", Mode: 0o777}
	if err := errors.Join(archive.WriteHeader(plugin), archive.Close(), compressor.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, name+".tar.gz"), packed.Bytes(), 0o644)
}

func writeChecksums() error {
	entries, err := os.ReadDir(out)
	var sums []byte
	for _, entry := range entries {
		content, readErr := os.ReadFile(filepath.Join(out, entry.Name()))
		sums, err = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), entry.Name()), errors.Join(err, readErr)
	}
	return errors.Join(err, os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644))
}

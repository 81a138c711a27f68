package postgres

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

const controlFile = "global/pg_control"

// listDataDirectory leaves out what pg_basebackup does: the files that a server makes anew at its start, and the WAL apart from its history.
const listDataDirectory = `WITH RECURSIVE tree (path, size, isdir) AS (
		SELECT ''::text, 0::bigint, true
		UNION ALL
		SELECT tree.path || name || CASE WHEN file.isdir THEN '/' ELSE '' END, file.size, file.isdir
		FROM tree, pg_ls_dir('./' || tree.path, true, false) name, pg_stat_file(tree.path || name, true) file
		WHERE tree.isdir AND file.isdir IS NOT NULL AND tree.path !~ '^pg_(dynshmem|notify|replslot|serial|snapshots|stat_tmp|subtrans|wal/\w+)/$'
			AND (tree.path <> 'pg_wal/' OR file.isdir AND name ~ '^(archive_status|summaries)$' OR name ~ '\.history$')
			AND name !~ '^(pgsql_tmp|pg_internal\.init|\.s\.PGSQL|\.belay-|lost\+found$)'
			AND tree.path || name !~ '^(postmaster\.(pid|opts)|backup_(label|manifest)|tablespace_map|[^/]*\.(tmp|signal)|global/pg_control)$')
	SELECT path, size FROM tree WHERE path <> '' ORDER BY path COLLATE "C"`

// dataFile is a file or, if its path ends in a slash, a directory.
type dataFile struct {
	path string
	size int64
}

func (c conn) listFiles(ctx context.Context) (files []dataFile, _ error) {
	rows, err := c.query(ctx, listDataDirectory)
	if err != nil {
		return nil, fmt.Errorf("listing the data directory: %w", err)
	}
	for _, row := range rows {
		size, err := strconv.ParseInt(row[1], 10, 64)
		if err != nil {
			return nil, err
		}
		files = append(files, dataFile{row[0], size})
	}
	return files, nil
}

func hasUnlogged(files []dataFile) bool {
	return slices.ContainsFunc(files, func(file dataFile) bool {
		return strings.HasPrefix(file.path, "base/") && strings.HasSuffix(file.path, "_init")
	})
}

// leastShare is worth a run of restic of its own.
const leastShare = 64 << 20

// divideFiles cuts the files into shares of about the same size. It keeps their order, so that the next backup repeats most chunks.
func divideFiles(files []dataFile, most int) [][]dataFile {
	var total, done int64
	for _, file := range files {
		total += file.size
	}
	shares := make([][]dataFile, min(int64(most), total/leastShare+1))
	for _, file := range files {
		i := (done + file.size/2) * int64(len(shares)) / (total + 1)
		shares[i] = append(shares[i], file)
		done += file.size
	}
	return slices.DeleteFunc(shares, func(share []dataFile) bool { return len(share) == 0 })
}

// fileHeader has no time, so that a file which has not changed gives the same bytes.
func fileHeader(name string, size int64) *tar.Header {
	if strings.HasSuffix(name, "/") {
		return &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o700}
	}
	return &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600}
}

func (c conn) writeFiles(ctx context.Context, out io.Writer, files []dataFile) error {
	archive := tar.NewWriter(out)
	for _, file := range files {
		if err := c.writeFile(ctx, archive, file); err != nil {
			return fmt.Errorf("reading %s: %w", file.path, err)
		}
	}
	return archive.Close()
}

// writeFile writes as many bytes as the file had when it was listed. The WAL repeats whatever has grown, shrunk or removed it since.
func (c conn) writeFile(ctx context.Context, archive *tar.Writer, file dataFile) error {
	if strings.HasSuffix(file.path, "/") || file.size == 0 {
		return archive.WriteHeader(fileHeader(file.path, 0))
	}
	if !isRelation(file.path) && file.size < readChunk {
		// No WAL repairs a configuration file, so it is stored with the size that it has now.
		return c.readFile(ctx, file.path, 0, readChunk, func(data []byte) error { return writeEntry(archive, file.path, data) })
	}
	for offset := int64(0); offset < file.size; offset += readChunk {
		missing, exists := min(file.size-offset, readChunk), false
		err := c.readFile(ctx, file.path, offset, missing, func(data []byte) error {
			missing, exists = missing-int64(len(data)), true
			if offset == 0 {
				if err := archive.WriteHeader(fileHeader(file.path, file.size)); err != nil {
					return err
				}
			}
			_, err := archive.Write(data)
			return err
		})
		if err != nil || offset == 0 && !exists {
			return err
		}
		if _, err := archive.Write(make([]byte, missing)); err != nil {
			return err
		}
	}
	return nil
}

func writeEntry(archive *tar.Writer, name string, data []byte) error {
	if err := archive.WriteHeader(fileHeader(name, int64(len(data)))); err != nil {
		return err
	}
	_, err := archive.Write(data)
	return err
}

func isRelation(name string) bool {
	return strings.HasPrefix(name, "base/") || strings.HasPrefix(name, "global/")
}

// extract unpacks one stream of a base backup. What is in pg_wal goes into a directory of its own.
func extract(in io.Reader, data, segments *os.Root) error {
	archive, buffer := tar.NewReader(in), make([]byte, 1<<20)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, in)
			return err
		}
		if err != nil {
			return err
		}
		root := data
		name, isWAL := strings.CutPrefix(header.Name, "pg_wal/")
		if isWAL {
			root, name = segments, "./"+name
		}
		if err := root.MkdirAll(path.Dir(name), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{archive}, buffer)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
}

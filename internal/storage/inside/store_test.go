package inside_test

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/inside"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

// store is a repository, into which tests put backups as a cluster's workers would.
type store struct {
	*testkit.Machine
	client *restic.Client
}

func newStore(t *testing.T) store {
	m := testkit.NewMachine(t)
	m.PlantRepository("repo")
	return store{m, &restic.Client{Binary: filepath.Join(m.Bin, "restic"), Repository: restic.Repository{URL: m.Path("repo"), Password: testkit.Password}}}
}

// piece is a part to store, with its files by name. A part that is one file has it under the empty name.
type piece struct {
	backup.Part
	files map[string]string
}

func volume(pvc string, files map[string]string) piece {
	return piece{backup.Part{Kind: backup.Directory, Name: backup.VolumePath(pvc)}, files}
}

func stream(name, content string) piece {
	return piece{backup.Part{Kind: backup.Stream, Name: name}, map[string]string{"": content}}
}

func device(pvc, content string) piece {
	return piece{backup.Part{Kind: backup.File, Name: backup.VolumePath(pvc), PVC: &backup.PVCShape{Block: true}}, map[string]string{"": content}}
}

func sqlite(pvc, name, content string) piece {
	copies := []backup.Copy{{Path: name, Bytes: int64(len(content))}}
	return piece{backup.Part{Kind: backup.SQLite, Name: backup.SQLiteName(backup.VolumePath(pvc)), Copies: copies}, map[string]string{name: content}}
}

func objects(items ...string) piece {
	return stream(backup.ObjectsFile, `{"kind": "List", "apiVersion": "v1", "items": [`+strings.Join(items, ",")+`]}`)
}

func (s store) put(run backup.Run, pieces ...piece) {
	s.T.Helper()
	run.Host, run.StartTime = "shop", time.Now()
	record := backup.Record{Run: run}
	for i, each := range pieces {
		request := restic.Backup{Host: run.Host, Tags: run.PartTags(each.Part)}
		if content, single := each.files[""]; single {
			request.Stream, request.Stdin = each.Name, strings.NewReader(content)
		} else {
			request.Path = s.Path(fmt.Sprintf("%s-%d", run.ID, i))
			for name, content := range each.files {
				testkit.Write(s.T, filepath.Join(request.Path, name), content)
			}
		}
		summary, err := s.client.Backup(s.T.Context(), request)
		testkit.Must(s.T, err)
		each.Snapshot, each.Bytes, each.Files = summary.SnapshotID, summary.Bytes, summary.Files
		record.Parts = append(record.Parts, each.Part)
	}
	_, err := record.Write(s.T.Context(), s.client)
	testkit.Must(s.T, err)
}

// ask puts a request over a connection, as to a worker, and returns the answer with a line for each entry, change and field.
func (s store) ask(request inside.Request) (string, error) {
	near, far := net.Pipe()
	served := make(chan error)
	go func() { served <- inside.Serve(s.T.Context(), far, s.client, func(text string) string { return text }) }()
	var text strings.Builder
	err := request.Ask(near, near, func(message inside.Message) error {
		text.Write(message.Data)
		text.Write(message.Object)
		if entry := message.Entry; entry != nil {
			fmt.Fprintln(&text, entry.Type, entry.Path)
		}
		if change := message.Change; change != nil {
			fmt.Fprintln(&text, change.Change, change.Path)
			for _, field := range change.Fields {
				fmt.Fprintln(&text, strings.TrimRight(fmt.Sprint(" ", field.Change, " ", field.Path, " ", field.From, " ", field.To), " "))
			}
		}
		return nil
	})
	testkit.Must(s.T, near.Close())
	testkit.Must(s.T, <-served)
	return text.String(), err
}

func (s store) want(request inside.Request, lines ...string) {
	s.T.Helper()
	got, err := s.ask(request)
	testkit.Must(s.T, err)
	testkit.Equal(s.T, strings.TrimSuffix(got, "\n"), strings.Join(lines, "\n"))
}

func ls(id, path string, recursive bool) inside.Request {
	return inside.Request{Verb: inside.List, Backups: []backup.Query{{ID: id}}, Path: path, Recursive: recursive}
}

func cat(id, path string) inside.Request {
	return inside.Request{Verb: inside.Cat, Backups: []backup.Query{{ID: id}}, Path: path}
}

func diff(from, to string) inside.Request {
	return inside.Request{Verb: inside.Diff, Backups: []backup.Query{{ID: from}, {ID: to}}}
}

package dashboard

import (
	"errors"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/inside"
)

// maxFiles is how many entries of a directory a page shows.
const maxFiles = 2000

var errEnoughFiles = errors.New("the page is full")

// filesView is one directory or file of a backup. Listing it runs restic, so its page does not update itself.
type filesView struct {
	*backupView
	directory
	Path string
	// Above are the directories that lead to Path, beginning with the top.
	Above []fileRow
	// Failure says why the files could not be listed.
	Failure string
	// listCommand and printCommand show the path in a terminal.
	listCommand, printCommand string
}

// directory is the listing of a path. At is zero until the path has been listed.
type directory struct {
	Entries []fileRow
	// Cut means that the directory has more entries than the page shows.
	Cut bool
	At  time.Time
}

type fileRow struct {
	inside.Entry
	Name      string
	Directory bool
}

// filesPage never starts a worker. In a cluster it shows a listing that listInWorker has made, or else a button that asks for one.
func (s *server) filesPage(r *http.Request) (*filesView, error) {
	view, err := s.findFiles(r)
	if err != nil {
		return nil, err
	}
	if s.Workers != nil {
		s.browsing.recall(view)
		return view, nil
	}
	view.fill(func(request inside.Request, receive inside.Receiver) error {
		reader, err := s.Open(r.Context(), view.listing.repository)
		if err != nil {
			return err
		}
		return request.Answer(r.Context(), reader, view.listing.listed.Catalogue, receive)
	})
	return view, nil
}

// findFiles returns the view that a request names, with no listing yet.
func (s *server) findFiles(r *http.Request) (*filesView, error) {
	found, err := s.awaitBackup(r)
	if err != nil {
		return nil, err
	}
	if !found.CanBrowse {
		return nil, errNoPage
	}
	view := &filesView{backupView: found, Path: path.Clean("/" + r.URL.Query().Get("path"))}
	for at := view.Path; at != "/"; {
		at = path.Dir(at)
		view.Above = append([]fileRow{rowOf(inside.Entry{Path: at})}, view.Above...)
	}
	view.listCommand, view.printCommand = s.lookCommand(found, "ls", view.Path), s.lookCommand(found, "cat", view.Path)
	return view, nil
}

// awaitBackup waits for the listing that has a backup, since a page that does not update itself cannot show it later.
func (s *server) awaitBackup(r *http.Request) (*backupView, error) {
	for {
		view, err := s.backupPage(r)
		if err != nil || view.Listed || !view.Reading {
			return view, err
		}
		select {
		case <-r.Context().Done():
			return nil, r.Context().Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// fill lists the view's path with ask, or sets Failure.
func (v *filesView) fill(ask func(inside.Request, inside.Receiver) error) {
	request := inside.Request{Verb: inside.List, Path: v.Path, Backups: []backup.Query{{ID: v.ID, AllowIncomplete: true}}}
	err := ask(request, func(message inside.Message) error {
		switch {
		case message.Entry == nil:
		case len(v.Entries) == maxFiles:
			v.Cut = true
			return errEnoughFiles
		default:
			v.Entries = append(v.Entries, rowOf(*message.Entry))
		}
		return nil
	})
	if err != nil && !v.Cut {
		v.Failure = err.Error()
		return
	}
	v.At = time.Now()
}

// IsFile reports whether the path is that of a file or a saved object, and not of a directory.
func (v *filesView) IsFile() bool { return len(v.Entries) == 1 && v.Entries[0].Path == v.Path }

// Command lists the same in a terminal, or prints the file.
func (v *filesView) Command() string {
	if v.IsFile() {
		return v.printCommand
	}
	return v.listCommand
}

// Name returns the last element of the path that the page shows.
func (v *filesView) Name() string { return rowOf(inside.Entry{Path: v.Path}).Name }

// rowOf puts a name into quotes, with escapes, if it has anything that could hide or that HTML cannot hold.
func rowOf(entry inside.Entry) fileRow {
	entry.Path = path.Clean("/" + entry.Path) // the path of a saved object has no leading slash
	name := path.Base(entry.Path)
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		name = strconv.Quote(name)
	}
	return fileRow{Entry: entry, Name: name, Directory: entry.Type == inside.TypeDirectory || entry.Type == inside.TypeKind}
}

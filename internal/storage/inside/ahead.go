package inside

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Each run of restic first derives the key, which for a small backup is nearly all of its time. To list the repository and then read
// a backup would take twice as long as restic alone. So the reading begins at once, by the listing of the last look, and nothing
// is sent until a new listing has shown that the request means the same backups.

var errWrongGuess = errors.New("the request means other backups than it did")

// AnswerAhead lists the repository and answers a request, side by side if it can. requestFor makes the request from a catalogue.
func AnswerAhead(ctx context.Context, client *restic.Client, requestFor func(backup.Catalogue) Request, send Receiver) error {
	file := filepath.Join(client.CacheDir, fmt.Sprintf("listing-%.8x.json", sha256.Sum256([]byte(client.Repository.URL))))
	list := sync.OnceValues(func() (backup.Catalogue, error) {
		catalogue, err := backup.List(ctx, client)
		if err == nil {
			_ = atomicfile.WriteJSON(file, catalogue, atomicfile.Volatile) // without it, the next look is only slower
		}
		return catalogue, err
	})
	if remembered, _ := atomicfile.ReadJSON[backup.Catalogue](file); remembered != nil {
		request := requestFor(*remembered)
		if guess, err := request.choose(*remembered); err == nil {
			err := request.answerGuess(ctx, client, guess, send, func() ([]choice, error) {
				catalogue, err := list()
				if err != nil {
					return nil, err
				}
				return requestFor(catalogue).choose(catalogue)
			})
			if !errors.Is(err, errWrongGuess) {
				return err
			}
		}
	}
	catalogue, err := list()
	if err != nil {
		return err
	}
	return requestFor(catalogue).Answer(ctx, client, catalogue, send)
}

// answerGuess reads the backups of a guess. It holds the answer back until choose has confirmed them.
func (r Request) answerGuess(ctx context.Context, client *restic.Client, guess []choice, send Receiver, choose func() ([]choice, error)) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	confirm := sync.OnceValue(func() error {
		chosen, err := choose()
		if err == nil && !bytes.Equal(contentsOf(chosen), contentsOf(guess)) {
			err = errWrongGuess
		}
		if err != nil {
			giveUp()
			return err
		}
		return announce(chosen, send)
	})
	go func() { _ = confirm() }() // its result is taken below
	err := r.answer(ctx, client, guess, func(message Message) error {
		if err := confirm(); err != nil {
			return err
		}
		return send(message)
	})
	return cmp.Or(confirm(), err)
}

// contentsOf describes all of some backups that an answer depends on.
func contentsOf(chosen []choice) (described []byte) {
	for _, each := range chosen {
		described = fmt.Appendln(described, each.ID)
		for _, member := range each.members {
			described = append(described, encode([]any{member.ID, member.Source, member.State, member.Parts})...)
		}
	}
	return described
}

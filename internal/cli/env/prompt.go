package env

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Interactive reports whether standard input is a terminal, so that the user can be asked.
func (e *Env) Interactive() bool { return IsTerminal(e.In) }

// ask waits for an answer, and leaves the terminal as it was if the user gives up.
func (e *Env) ask(ctx context.Context, question string, read func() (string, error)) (string, error) {
	state, err := term.GetState(int(e.In.Fd()))
	if err != nil {
		return "", err
	}
	fmt.Fprint(e.ErrOut, Printable(question))
	var answer string
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		fmt.Fprintln(e.ErrOut)
		return "", errors.Join(errors.New("cancelled; nothing was changed"), term.Restore(int(e.In.Fd()), state))
	}
}

// AskPassword asks for a password without echoing it.
func (e *Env) AskPassword(ctx context.Context, question string) (string, error) {
	return e.ask(ctx, question, func() (string, error) {
		defer fmt.Fprintln(e.ErrOut)
		password, err := term.ReadPassword(int(e.In.Fd()))
		return string(password), err
	})
}

// Confirm asks a question, and returns refusal unless the user answers yes.
func (e *Env) Confirm(ctx context.Context, question string, refusal error) error {
	if !e.Interactive() {
		return refusal
	}
	answer, err := e.ask(ctx, question+" [y/N] ", func() (string, error) { return bufio.NewReader(e.In).ReadString('\n') })
	answer = strings.ToLower(strings.TrimSpace(answer))
	if err == nil && (answer == "y" || answer == "yes") {
		return nil
	}
	return refusal
}

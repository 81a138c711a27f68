package cli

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

// isTerminal reports whether a stream is a terminal.
func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// interactive reports whether standard input is a terminal, so that the user can be asked.
func (a *app) interactive() bool { return isTerminal(a.in) }

// ask waits for an answer, and leaves the terminal as it was if the user gives up.
func (a *app) ask(ctx context.Context, question string, read func() (string, error)) (string, error) {
	state, err := term.GetState(int(a.in.Fd()))
	if err != nil {
		return "", err
	}
	fmt.Fprint(a.errOut, printable(question))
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
		fmt.Fprintln(a.errOut)
		return "", errors.Join(errors.New("cancelled; nothing was changed"), term.Restore(int(a.in.Fd()), state))
	}
}

// askPassword asks for a password without echoing it.
func (a *app) askPassword(ctx context.Context, question string) (string, error) {
	return a.ask(ctx, question, func() (string, error) {
		defer fmt.Fprintln(a.errOut)
		password, err := term.ReadPassword(int(a.in.Fd()))
		return string(password), err
	})
}

// confirm asks a question, and returns refusal unless the user answers yes.
func (a *app) confirm(ctx context.Context, question string, refusal error) error {
	if !a.interactive() {
		return refusal
	}
	answer, err := a.ask(ctx, question+" [y/N] ", func() (string, error) { return bufio.NewReader(a.in).ReadString('\n') })
	answer = strings.ToLower(strings.TrimSpace(answer))
	if err == nil && (answer == "y" || answer == "yes") {
		return nil
	}
	return refusal
}

package redis

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"strings"

	redigo "github.com/gomodule/redigo/redis"

	"belay.dev/belay/internal/agent/database"
)

// clientName distinguishes Belay's connections from the application's in CLIENT LIST.
const clientName = "belay"

// endpoint is all that it takes to log in to one server.
type endpoint struct {
	network, address string
	login            database.Login
	tls              *tls.Config
}

// conn is one connection. It ends with the context that it was made with.
type conn struct {
	driver redigo.Conn
	// socket is for what the driver cannot do: to read a snapshot, and to send a value that is not in memory.
	socket net.Conn
	close  func()
	// selected is the number of the current database.
	selected int
}

func (e endpoint) dial(ctx context.Context) (*conn, error) {
	dial := (&net.Dialer{}).DialContext
	if e.tls != nil {
		dial = (&tls.Dialer{Config: e.tls}).DialContext
	}
	dialing, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	socket, err := dial(dialing, e.network, e.address)
	if err != nil {
		return nil, err
	}
	unwatch := context.AfterFunc(ctx, func() { _ = socket.Close() })
	c := &conn{driver: redigo.NewConn(socket, 0, 0), socket: socket, close: func() {
		unwatch()
		_ = socket.Close()
	}}
	if err := c.logIn(e.login); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *conn) logIn(login database.Login) (err error) {
	switch {
	case login.User != "":
		_, err = c.doBriefly("AUTH", login.User, login.Password)
	case login.Password != "":
		// An image may have the variable for a password, and a server that asks for none.
		if _, err = c.doBriefly("AUTH", login.Password); refusedWith(err, "without any password configured") {
			err = nil
		}
	}
	if refusedWith(err, "unknown command") { // the rest of that reply quotes the arguments
		return errors.New("the server does not know the command AUTH")
	}
	if err != nil {
		return err
	}
	_, err = c.doBriefly("CLIENT", "SETNAME", clientName)
	return unlessRefused(err)
}

func (c *conn) do(command string, args ...any) (any, error) { return c.driver.Do(command, args...) }

// exec runs a command, and discards its reply.
func (c *conn) exec(command string, args ...any) error {
	_, err := c.do(command, args...)
	return err
}

// doBriefly runs a command of the login with a timeout, so that a host which does not answer is skipped.
func (c *conn) doBriefly(command string, args ...any) (any, error) {
	return redigo.DoWithTimeout(c.driver, loginTimeout, command, args...)
}

// refused reports whether err is an error reply from the server, as opposed to a failure of the connection.
func refused(err error) bool {
	_, isReply := errors.AsType[redigo.Error](err)
	return isReply
}

func refusedWith(err error, text string) bool {
	return refused(err) && strings.Contains(err.Error(), text)
}

// unlessRefused returns err unless it is an error reply from the server. It is for commands that the server may lack or forbid.
func unlessRefused(err error) error {
	if refused(err) {
		return nil
	}
	return err
}

// request writes commands directly to the socket. A bufio.Writer keeps its first error, so only Flush has to be checked.
type request struct{ *bufio.Writer }

func (r request) head(kind byte, number int64) {
	_, _ = r.Write(append(strconv.AppendInt(append(r.AvailableBuffer(), kind), number, 10), "\r\n"...))
}

func (r request) begin(words int) { r.head('*', int64(words)) }

func (r request) endWord() { _, _ = r.WriteString("\r\n") }

func (r request) bytes(word []byte) {
	r.head('$', int64(len(word)))
	_, _ = r.Write(word)
	r.endWord()
}

func (r request) words(words ...string) {
	for _, word := range words {
		r.head('$', int64(len(word)))
		_, _ = r.WriteString(word)
		r.endWord()
	}
}

package restic

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
)

// Cursor reads the nodes of a snapshot in the order in which Diff visits them, with one run of restic.
// It uses `restic find`, since `restic ls` leaves out the targets of links.
type Cursor struct {
	snapshot string
	decoder  *json.Decoder
	begun    bool
	// Close ends restic.
	Close func()
}

// NewCursor starts to read a snapshot.
func (c *Client) NewCursor(ctx context.Context, snapshot string) *Cursor {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := c.run(ctx, call{args: []string{"find", "--no-lock", "--quiet", "--snapshot=" + snapshot, "--", "*"}, stdout: writer, impatient: true})
		writer.CloseWithError(err)
	}()
	return &Cursor{snapshot: snapshot, decoder: json.NewDecoder(reader), Close: func() {
		cancel()
		_ = reader.Close()
		<-ended
	}}
}

// Seek moves forward to the node at a path.
func (c *Cursor) Seek(path string) (Node, error) {
	var err error
	for err == nil && !c.begun { // the answer is [{"matches": [NODE, ...
		var token json.Token
		if token, err = c.decoder.Token(); token == "matches" {
			_, err = c.decoder.Token()
			c.begun = true
		}
	}
	for err == nil && c.decoder.More() {
		var text json.RawMessage
		var node Node
		err = c.decoder.Decode(&text)
		_ = json.Unmarshal(text, &node) // a time that does not parse must not hide the node
		if node.Path == path {
			return node, nil
		}
	}
	if err == nil {
		_, err = c.decoder.Token() // More hides a failure to read
	}
	return Node{}, fmt.Errorf("looking for %s in the snapshot %.8s: %w", path, c.snapshot, cmp.Or(err, io.ErrUnexpectedEOF))
}

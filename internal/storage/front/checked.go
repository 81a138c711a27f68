package front

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"sync/atomic"
)

// checkedReader withholds the last bytes of a body unless the whole has the right hash. A store then gets too few, and keeps nothing.
type checkedReader struct {
	body     io.Reader
	left     int64
	want     []byte
	hash     hash.Hash
	mismatch atomic.Bool
}

func newCheckedReader(body io.Reader, size int64, sum []byte) *checkedReader {
	return &checkedReader{body: io.LimitReader(body, size), left: size, want: sum, hash: sha256.New()}
}

// errCut is not io.ErrUnexpectedEOF, which a library that reads in blocks takes for the end of its input.
var errCut = errors.New("the upload was cut short")

func (r *checkedReader) Read(into []byte) (int, error) {
	n, err := r.body.Read(into)
	r.hash.Write(into[:n])
	r.left -= int64(n)
	switch {
	case r.left > 0 && err != nil:
		return 0, errCut
	case r.left == 0 && !bytes.Equal(r.hash.Sum(nil), r.want):
		r.mismatch.Store(true)
		return 0, errBadFile
	}
	return n, err
}

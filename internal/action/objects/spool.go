package objects

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// spool keeps objects out of memory, in a file that has no name. They include Secrets, so they are encrypted with a key that is never stored.
type spool struct {
	file   *os.File
	cipher cipher.AEAD
	size   int64
}

// extent is where the spool has an object.
type extent struct{ offset, length int64 }

func newSpool() (*spool, error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "belay-objects-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &spool{file: file, cipher: sealer}, nil
}

func (s *spool) put(o object) (extent, error) {
	data, err := o.MarshalJSON()
	if err != nil {
		return extent{}, err
	}
	written, err := s.file.Write(s.cipher.Seal(nil, nil, data, nil))
	at := extent{s.size, int64(written)}
	s.size += at.length
	return at, err
}

// get may be called by several goroutines at once.
func (s *spool) get(at extent) (object, error) {
	sealed := make([]byte, at.length)
	if _, err := s.file.ReadAt(sealed, at.offset); err != nil {
		return nil, err
	}
	data, err := s.cipher.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, err
	}
	o := &unstructured.Unstructured{}
	return o, o.UnmarshalJSON(data)
}

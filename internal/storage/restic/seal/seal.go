// Package seal encrypts a file as restic does, by the section "Keys, Encryption and MAC" of restic's design.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/crypto/poly1305" //nolint:staticcheck // restic's format needs the bare function.
	"golang.org/x/crypto/scrypt"
)

// Key has the form that `restic cat masterkey` prints.
type Key struct {
	Encrypt []byte `json:"encrypt"`
	MAC     struct {
		K []byte `json:"k"`
		R []byte `json:"r"`
	} `json:"mac"`
}

// Seal returns a nonce, the text under AES-256 in counter mode, and its Poly1305-AES tag.
func (k Key) Seal(plain []byte) ([]byte, error) {
	encrypt, err := aes.NewCipher(k.Encrypt)
	if err != nil {
		return nil, err
	}
	authenticate, err := aes.NewCipher(k.MAC.K)
	if err != nil {
		return nil, err
	}
	nonce, text := random(aes.BlockSize), make([]byte, len(plain))
	cipher.NewCTR(encrypt, nonce).XORKeyStream(text, plain)
	var oneTimeKey [32]byte
	copy(oneTimeKey[:aes.BlockSize], k.MAC.R)
	authenticate.Encrypt(oneTimeKey[aes.BlockSize:], nonce)
	var tag [poly1305.TagSize]byte
	poly1305.Sum(&tag, text, &oneTimeKey)
	return slices.Concat(nonce, text, tag[:]), nil
}

// KeyFile is a file of a repository's directory keys. It holds the master key under a password.
type KeyFile struct {
	KDF  string `json:"kdf"`
	N    int    `json:"N"`
	R    int    `json:"r"`
	P    int    `json:"p"`
	Salt []byte `json:"salt"`
	Data []byte `json:"data"`
}

// Work is proportional to the time that it takes to try a password on the file.
func (f KeyFile) Work() int { return f.N * f.R * f.P }

// QuickKeyFile returns a key file that opens at once, and its password.
// A slow derivation only protects a password that could be guessed, and this one has 256 random bits.
func QuickKeyFile(master Key) (content []byte, password string, _ error) {
	password = fmt.Sprintf("%x", random(32))
	file := KeyFile{KDF: "scrypt", N: 2, R: 1, P: 1, Salt: random(64)}
	derived, err := scrypt.Key([]byte(password), file.Salt, file.N, file.R, file.P, 64)
	if err != nil {
		return nil, "", err
	}
	user := Key{Encrypt: derived[:32]}
	user.MAC.K, user.MAC.R = derived[32:48], derived[48:]
	plain, err := json.Marshal(master)
	if err != nil {
		return nil, "", err
	}
	if file.Data, err = user.Seal(plain); err != nil {
		return nil, "", err
	}
	content, err = json.Marshal(file)
	return content, password, err
}

// Name returns the name under which a repository stores a file.
func Name(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // never fails
	return data
}

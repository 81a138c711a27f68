package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"belay.dev/belay/internal/testkit"
)

// These are replies of real servers to DUMP: a type, a value, the version and the checksum.
const (
	hashOfRedis7        = "\x10\x11\x11\x00\x00\x00\x04\x00\x81a\x02\x01\x01\x81b\x02\x02\x01\xff\n\x00>@cl\x8f]v\x9a"
	expiringHashRedis8  = "\x190\x12\xca\xd0\xa2\x01\x00\x00\x1d\x1d\x00\x00\x00\x06\x00\x81a\x02\x01\x01\xf40\x12\xca\xd0\xa2\x01\x00\x00\t\x81b\x02\x02\x01\x00\x01\xff\x0e\x00\x80L\x8a\x0f\ro\xf0\x80"
	expiringHashValkey9 = "\x16\x02\x01a\xc0\x01\xdc\x14\xca\xd0\xa2\x01\x00\x00\x01b\xc0\x02\xff\xff\xff\xff\xff\xff\xff\xffP\x00\xdfEFy\xddr\xcd^"
)

func snapshot(parts ...string) string {
	data := []byte(strings.Join(parts, "") + "\xff")
	return string(binary.LittleEndian.AppendUint64(data, update(0, data)))
}

// describe reads every key, and one byte at a time, so that each item lies across the end of a buffer.
func describe(data string) (keys []string, err error) {
	reader := NewReader(iotest.OneByteReader(strings.NewReader(data)))
	for {
		key, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return keys, nil
		} else if err != nil {
			return keys, err
		}
		keys = append(keys, fmt.Sprintf("%d %s %d %d %d", key.Database, key.Name, key.Expiry, key.Idle, key.Frequency))
	}
}

const (
	start  = "REDIS0010\xfa\x01a\xc0\x07\xf5\x04code"
	first  = "\xfb\x02\x01\xfc\x00\x01\x00\x00\x00\x00\x00\x00\xf8\x41\x00\x00\x01k\x01v\x00\xc1\x00\x80\xc0\x01"
	second = "\xf9\x05\x00\xc3\x08\x0f\x01ab\xe0\x03\x01\x00c\x00"
)

var sample = snapshot(start, "\xfe\x00", first, "\xfe\x41\x01", second)

func TestKeysWithTheirAttributes(t *testing.T) {
	keys, err := describe(sample)
	testkit.Must(t, err)
	testkit.Equal(t, keys, []string{"0 k 256 256 -1", "0 -32768 0 -1 -1", "257 abababababababc 0 -1 5"})
}

func TestValueIsWhatDumpGives(t *testing.T) {
	for header, dump := range map[string]string{"REDIS0010": hashOfRedis7, "REDIS0014": expiringHashRedis8, "VALKEY080": expiringHashValkey9} {
		reader := NewReader(iotest.OneByteReader(strings.NewReader(snapshot(header, dump[:1], "\x01k", dump[1:len(dump)-10]))))
		key, err := reader.Next()
		testkit.Must(t, err)
		testkit.Equal(t, key.ExpiringFields, dump != hashOfRedis7)
		var value bytes.Buffer
		size, err := reader.Value(&value)
		testkit.Must(t, err)
		testkit.Equal(t, value.String(), dump)
		testkit.Equal(t, size.Payload, int64(len(dump)))
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	for i := range sample {
		flipped := []byte(sample)
		flipped[i] ^= 0x81
		for _, damaged := range []string{sample[:i], string(flipped)} {
			if _, err := describe(damaged); err == nil || errors.Is(err, ErrUnknown) {
				t.Errorf("%q: %v", damaged, err)
			}
		}
	}
}

func TestNewerFormatIsNotDamage(t *testing.T) {
	for _, unknown := range []string{"\x1c\x01k\x00", "\xf3\x00", "\x16\x01k\x00"} {
		if _, err := describe(snapshot("REDIS0099", unknown)); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: %v", unknown, err)
		}
	}
}

func TestSnapshotWithoutAChecksum(t *testing.T) {
	keys, err := describe(sample[:len(sample)-checksumSize] + strings.Repeat("\x00", checksumSize))
	testkit.Must(t, err)
	testkit.Equal(t, len(keys), 3)
}

func TestFilterKeepsAllButTheKeysOfADatabase(t *testing.T) {
	for dropped, want := range map[int]string{
		9:   sample,
		0:   snapshot(start, "\xfe\x00\xfe\x41\x01", second),
		257: snapshot(start, "\xfe\x00", first, "\xfe\x41\x01"),
	} {
		var out bytes.Buffer
		testkit.Must(t, Filter(&out, strings.NewReader(sample), func(database int) bool { return database != dropped }))
		testkit.Equal(t, out.String(), want)
	}
	// A new checksum must not vouch for what the old one did not.
	err := Filter(io.Discard, strings.NewReader(strings.Replace(sample, "code", "mode", 1)), func(int) bool { return true })
	testkit.Equal(t, errors.Is(err, ErrChecksum), true)
}

func FuzzReader(f *testing.F) {
	f.Add(first + second)
	f.Fuzz(func(t *testing.T, items string) {
		if _, err := describe(snapshot("REDIS0014", items)); err != nil && !errors.Is(err, ErrUnknown) {
			t.Fatal(err)
		}
	})
}

package objectstore_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/testkit"
)

func plainFiles(t *testing.T, b *bucket) {
	content := testkit.Noise(1, 5<<20)
	sum := sha256.Sum256([]byte(content))
	create := func(name string, body io.Reader) error {
		return b.Create(t.Context(), name, body, int64(len(content)), sum[:], nil)
	}
	testkit.Must(t, create("shop/data/a", strings.NewReader(content)))
	testkit.Must(t, create("shop-2/config", strings.NewReader(content)))
	if create("shop/data/cut", io.MultiReader(strings.NewReader(content[:len(content)-1]), iotest.ErrReader(errors.New("cut")))) == nil {
		t.Fatal("a body that failed was stored")
	}

	var files []string
	testkit.Must(t, b.Walk(t.Context(), "shop", func(file objectstore.File) {
		files = append(files, fmt.Sprint(file.Name, " ", file.Size, " ", time.Since(file.Time).Abs() < time.Hour))
	}))
	directories, err := b.Directories(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, [][]string{files, slices.Sorted(slices.Values(directories))}, [][]string{{"shop/data/a 5242880 true"}, {"shop", "shop-2"}})

	body, size, err := b.Read(t.Context(), "shop/data/a", 3, 4)
	testkit.Must(t, err)
	part, err := io.ReadAll(body)
	testkit.Must(t, errors.Join(err, body.Close()))
	testkit.Equal(t, []any{size, string(part)}, []any{int64(4), content[3:7]})

	testkit.Must(t, b.Remove(t.Context(), "shop/data/a"))
	_, err = b.Stat(t.Context(), "shop/data/a")
	testkit.Equal(t, errors.Is(err, fs.ErrNotExist), true)
}

// Package atomicfile writes private files that a reader sees whole or not at all.
package atomicfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Durability says what a write has to survive.
type Durability bool

const (
	// Volatile survives the crash of a process.
	Volatile Durability = false
	// Durable survives a power cut too.
	Durable Durability = true
)

// Write replaces the file at path, with mode 0600.
func Write(path string, data []byte, durability Durability) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil && durability == Durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	if durability == Volatile {
		return nil
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WriteJSON replaces the file at path with value.
func WriteJSON[T any](path string, value T, durability Durability) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(path, data, durability)
}

// ReadJSON returns the value at path, or nil if there is no such file.
func ReadJSON[T any](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return &value, nil
}

package shim

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// maxFileBytes is far more than any of the node's own files holds.
const maxFileBytes = 16 << 20

// FormatError says that a file was written by a later release.
type FormatError struct {
	Source string
	Format int
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("%s has format %d, and this muster reads up to %d: run the newer muster that wrote it", e.Source, e.Format, Format)
}

// ReadBytes reads one of the node's files. It does not wait on a pipe or a device that has taken its place.
func ReadBytes(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is damaged: it is not a file that the node wrote", path)
	}
	return os.ReadFile(path)
}

// ReadFile decodes one of the node's JSON files, unless its format is too new.
func ReadFile[T any](path string) (T, error) {
	var none, value T
	data, err := ReadBytes(path)
	if err != nil {
		return none, err
	}
	var head struct {
		Format int `json:"format"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil || head.Format < 1:
		return none, fmt.Errorf("%s is damaged: it is not JSON with a format", path)
	case head.Format > Format:
		return none, &FormatError{path, head.Format}
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return none, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}

// WriteBytes replaces one of the node's files, whole and synced, readable by its owner alone.
func WriteBytes(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // The rename fails if it is still there.
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
}

// WriteFile is WriteBytes for one of the node's JSON files.
func WriteFile[T any](path string, value T) error { return WriteBytes(path, encode(value)) }

// encode is for the node's own types, which always encode. wire.JSON is faster once it is warm, but what it builds
// on first use would be a quarter of a shim's memory.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

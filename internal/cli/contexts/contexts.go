// Package contexts remembers how to reach servers: the named contexts that a
// user saved, and each `muster dev` that is running. Both hold tokens, so their
// files are for their owner alone.
package contexts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/BurntSushi/toml"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/text/textfile"
)

// Context is a way to reach one workspace.
type Context struct {
	// URL is one server, or several separated by commas.
	URL    string `toml:"url"`
	Token  string `toml:"token"`
	CAFile string `toml:"ca_file,omitempty"`
}

// Saved is the file of named contexts.
type Saved struct {
	Current  string             `toml:"current,omitempty"`
	Contexts map[string]Context `toml:"context"`
}

// Dir is the directory that holds the files.
type Dir string

// File is the path of the file of named contexts.
func (d Dir) File() string { return filepath.Join(string(d), "contexts.toml") }

// Load reads the named contexts. With no file there are none.
func (d Dir) Load() (Saved, error) {
	saved := Saved{Contexts: map[string]Context{}}
	text, err := textfile.Read(d.File())
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	} else if err != nil {
		return saved, err
	}
	meta, err := toml.Decode(text, &saved)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok { // its message may quote a token
		return saved, fmt.Errorf("%s: line %d is not TOML", d.File(), syntax.Position.Line)
	} else if err != nil {
		return saved, fmt.Errorf("%s: %w", d.File(), err)
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return saved, fmt.Errorf("%s: unknown key %s; a context has url, token and ca_file", d.File(), unknown[0])
	}
	return saved, nil
}

// Update changes the named contexts atomically. Updates from several processes take turns.
func (d Dir) Update(change func(*Saved) error) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	lock := flock.New(d.File() + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	saved, err := d.Load()
	if err != nil {
		return err
	}
	if err := change(&saved); err != nil {
		return err
	}
	return writePrivate(d.File(), saved)
}

// ReplaceToken gives a new token to every named context that has the old one.
func (d Dir) ReplaceToken(old, token string) error {
	return d.Update(func(saved *Saved) error {
		for name, c := range saved.Contexts {
			if c.Token == old {
				c.Token = token
				saved.Contexts[name] = c
			}
		}
		return nil
	})
}

func writePrivate(path string, v any) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it only removes what a failure left
	enc := toml.NewEncoder(file)
	enc.Indent = ""
	if err := enc.Encode(v); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

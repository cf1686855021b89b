package contexts

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/BurntSushi/toml"
	"github.com/gofrs/flock"
	"github.com/oklog/ulid/v2"
)

const devSuffix = ".toml"

func (d Dir) devDir() string { return filepath.Join(string(d), "dev") }

// Announce makes a running `muster dev` known until withdraw is called. The
// process holds a lock on its file, so one that is killed is known to be gone.
func (d Dir) Announce(c Context) (withdraw func(), err error) {
	if err := os.MkdirAll(d.devDir(), 0o700); err != nil {
		return nil, err
	}
	// The file gets its suffix last, so that no reader finds it unlocked.
	path := filepath.Join(d.devDir(), ulid.Make().String())
	if err := writePrivate(path, c); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	withdraw = func() {
		os.Remove(path + devSuffix)
		lock.Close()
	}
	if err := os.Rename(path, path+devSuffix); err != nil {
		withdraw()
		return nil, err
	}
	return withdraw, nil
}

// ReplaceDevToken gives a new token to the running `muster dev` that has the old one. It writes the file in place,
// because one that was renamed over it would not have that process's lock.
func (d Dir) ReplaceDevToken(old, token string) error {
	entries, _ := os.ReadDir(d.devDir()) // With no directory there are none.
	for _, entry := range entries {
		path := filepath.Join(d.devDir(), entry.Name())
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(old)) { // It may have just withdrawn.
			return os.WriteFile(path, bytes.ReplaceAll(text, []byte(old), []byte(token)), 0o600)
		}
	}
	return nil
}

// Devs returns each `muster dev` that is running, oldest first, and clears
// away the files of those that were killed.
func (d Dir) Devs() (running []Context) {
	entries, _ := os.ReadDir(d.devDir()) // sorted by name, and so by age; no directory means none
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != devSuffix {
			continue
		}
		path := filepath.Join(d.devDir(), entry.Name())
		lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := lock.TryRLock(); abandoned {
			os.Remove(path)
			lock.Close()
			continue
		}
		var c Context
		if _, err := toml.DecodeFile(path, &c); err == nil { // it may have just withdrawn
			running = append(running, c)
		}
	}
	return running
}

package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/node/shim"
)

// ErrLocked says that another daemon has the data directory.
var ErrLocked = errors.New("another node is running with the data directory")

// probeBytes is about what a launch's first files need.
const probeBytes = 16 << 10

// Folder is the data directory, which other programs may change at any time. Any goroutine may use it.
type Folder struct {
	dir string

	mu   sync.Mutex
	lock *flock.Flock
	// kept has what each file that must not be lost should hold, by name.
	kept map[string][]byte
}

// Path returns the absolute path of something in the directory.
func (f *Folder) Path(names ...string) string { return filepath.Join(f.dir, filepath.Join(names...)) }

// Keep writes a file, and remembers it so that [Folder.Mend] can restore it if it is lost or changed.
func (f *Folder) Keep(name string, data []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept[name] = data
	return restore(f.Path(name), data)
}

func restore(path string, data []byte) error {
	if found, err := shim.ReadBytes(path); err == nil && bytes.Equal(found, data) {
		return nil
	}
	return shim.WriteBytes(path, data)
}

// Mend makes whatever is missing of the directories, the lock and the kept files.
func (f *Folder) Mend() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := os.MkdirAll(f.dir, 0o700)
	if err == nil {
		err = f.holdLock()
	}
	if errors.Is(err, ErrLocked) {
		return err
	}
	if err == nil {
		err = errors.Join(makeDir(f.Path(agentsDir)), makeDir(f.Path(logsDir)))
	}
	for name, data := range f.kept {
		if err == nil {
			err = restore(f.Path(name), data)
		}
	}
	if err != nil {
		return fmt.Errorf("data directory: %w", err)
	}
	return nil
}

// makeDir makes one of the node's own directories, in place of any file of its name.
func makeDir(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	_ = os.Remove(path) // As a rule there is none.
	return os.Mkdir(path, 0o700)
}

// holdLock takes the lock again if its file was removed or replaced, because a lock on the old file keeps nobody
// out.
func (f *Folder) holdLock() error {
	path := f.Path("lock")
	named, err := os.Stat(path)
	if err == nil && f.lock != nil {
		if held, err := f.lock.Stat(); err == nil && os.SameFile(held, named) {
			return nil
		}
	}
	if err != nil || !named.Mode().IsRegular() {
		if _, err := os.Lstat(path); err == nil {
			_ = os.RemoveAll(path) // Locking fails if it is still there.
		}
	}
	lock := flock.New(path)
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("%w %s: give each node its own", ErrLocked, f.dir)
	}
	if f.lock != nil {
		f.lock.Close()
	}
	f.lock = lock
	return nil
}

// Probe writes real bytes where a launch would, as nothing else shows a full disk or a quota.
func (f *Folder) Probe() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, dir := range []string{agentsDir, logsDir} {
		path := f.Path(dir, ".probe")
		err := os.WriteFile(path, make([]byte, probeBytes), 0o600)
		_ = os.RemoveAll(path) // The next probe writes over it.
		if err != nil {
			return fmt.Errorf("data directory: %w", err)
		}
	}
	return nil
}

func (f *Folder) unlock() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock != nil {
		f.lock.Close()
	}
}

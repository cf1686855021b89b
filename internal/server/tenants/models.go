package tenants

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// damagedPrefix and a workspace's id name the folder of its last read models that were found damaged.
const damagedPrefix = "damaged-"

// errRefolding ends a run of the workspace after its damaged read models have been set aside.
var errRefolding = fault.New(fault.Unavailable, "the workspace's read models were damaged, and are being folded again from its log")

func (t *tenant) dir() string { return filepath.Join(t.cfg.Dir, t.entry.ID) }

// openModels opens the read models. It puts empty ones in the place of any that are damaged.
func (t *tenant) openModels() (store *projections.Store, _ error) {
	open := func() (err error) {
		store, err = projections.Open(projections.Options{Dir: t.dir(), Cache: t.cache, Logger: pebbleLog{t.log}})
		return err
	}
	err := contain.Panic(open)
	// An error of the system's, such as a denied permission or too many open files, says nothing about the data.
	_, ofSystem := errors.AsType[syscall.Errno](err)
	if err == nil || errors.Is(err, fault.NotSupported) || ofSystem && !errors.Is(err, fs.ErrNotExist) {
		return store, err
	}
	t.log.Error().Err(err).Msg("the read models cannot be opened")
	if err = t.setModelsAside(); err == nil {
		err = open()
	}
	return store, err
}

// setModelsAside moves damaged read models, which must be closed, to another folder. They are kept because, if the
// log turns out to be damaged too, they are all that is left of what it held.
func (t *tenant) setModelsAside() error {
	aside := filepath.Join(t.cfg.Dir, damagedPrefix+t.entry.ID)
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(t.dir(), aside), os.Mkdir(t.dir(), 0o700)); err != nil {
		return err
	}
	t.log.Error().Str("kept_in", aside).Msg("the read models are damaged; folding them again from the log")
	if err := os.Rename(filepath.Join(aside, journal.MarkFile), filepath.Join(t.dir(), journal.MarkFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// pebbleLog passes Pebble's errors to the server's log.
type pebbleLog struct{ log zerolog.Logger }

func (pebbleLog) Infof(string, ...any) {}

func (p pebbleLog) Errorf(format string, args ...any) { p.log.Error().Msgf(format, args...) }

// Fatalf must not return. Pebble calls it when its disk refuses a write, which is the whole server's failure.
func (p pebbleLog) Fatalf(format string, args ...any) { p.log.Fatal().Msgf(format, args...) }

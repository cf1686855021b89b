package projections

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/fault"
)

// Damaged is closed once Pebble has found one of the Store's files to be damaged. Reads
// that need the file fail with fault.Unavailable. The cure is to fold the log into a new Store.
func (s *Store) Damaged() <-chan struct{} { return s.damaged }

// noticeDamage replaces Pebble's own listener, which ends the process.
func (s *Store) noticeDamage(options *pebble.Options) {
	s.damaged = make(chan struct{})
	options.EventListener = &pebble.EventListener{DataCorruption: func(found pebble.DataCorruptionInfo) {
		s.damageOnce.Do(func() {
			options.Logger.Errorf("%s is damaged: %v", found.Path, found.Details)
			close(s.damaged)
		})
	}}
}

// explain turns the error of a read that met damage into one that asks the caller to try again.
func explain[T any](found T, err error) (T, error) {
	if pebble.IsCorruptionError(err) {
		err = fault.New(fault.Unavailable, "the workspace's read models are damaged, and are being folded again from its log")
	}
	return found, err
}

// Pebble's checksums do not reveal a lost file or a manifest that was cut short. Pebble may then open with later
// batches and the checkpoint, but without earlier batches. To detect that, the batches form a chain. Each deletes
// the previous batch's link key and sets its own, and the first also sets a link that is never deleted. A whole
// store has exactly two links, and a missing batch leaves a different set.

const linkPrefix = "link\x00"

func linkKey(sequence uint64) []byte { return []byte(linkPrefix + padded(sequence)) }

// link adds the chain's keys to a batch that takes the Store from one sequence to another.
func (b *batch) link(from, to uint64) error {
	if from == 0 {
		return errors.Join(b.Set(linkKey(from), nil, nil), b.Set(linkKey(to), nil, nil))
	}
	return errors.Join(b.Delete(linkKey(from), nil), b.Set(linkKey(to), nil, nil))
}

// checkChain returns an error unless Pebble has every batch up to a checkpoint.
func checkChain(db pebble.Reader, checkpoint uint64) error {
	it, err := db.NewIter(prefixBounds([]byte(linkPrefix)))
	if err != nil {
		return err
	}
	var links, want []string
	for ok := it.First(); ok; ok = it.Next() {
		links = append(links, string(it.Key()))
	}
	if checkpoint > 0 {
		want = []string{string(linkKey(0)), string(linkKey(checkpoint))}
	}
	if err := it.Close(); err != nil || slices.Equal(links, want) {
		return err
	}
	return fmt.Errorf("the read models lack some of what was written to them before event %d", checkpoint)
}

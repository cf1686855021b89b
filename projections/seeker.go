package projections

import (
	"cmp"
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// seeker finds single keys in Pebble. Most are new names and idempotency keys,
// which are not there. Pebble's Get would read a block of the lowest level for
// each, as it skips that level's filters, and a new iterator costs more than its
// seek. So one iterator serves until Pebble next changes.
type seeker struct {
	mu sync.Mutex
	it *pebble.Iterator
}

// get is as Pebble's Get. No other can begin until its closer is closed.
func (s *seeker) get(db *pebble.DB, key []byte) (value []byte, _ io.Closer, err error) {
	s.mu.Lock()
	if s.it == nil {
		s.it, err = db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	}
	switch {
	case err != nil:
	case s.it.SeekPrefixGE(key): // a key's prefix is all of it
		value, err = s.it.ValueAndErr()
	default:
		err = cmp.Or(s.it.Error(), pebble.ErrNotFound)
	}
	if err != nil {
		s.mu.Unlock()
	}
	return value, s, err
}

// Close ends a get that succeeded.
func (s *seeker) Close() error {
	s.mu.Unlock()
	return nil
}

// forget has the next get see Pebble as it is then.
func (s *seeker) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.it != nil {
		_ = s.it.Close() // it repeats an error that get has returned
		s.it = nil
	}
}

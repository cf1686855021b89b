package projections

import (
	"cmp"
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// seeker finds single keys with one iterator, which serves until Pebble next changes.
// Pebble's Get sets up an iterator each time, which costs more than its seek. It also
// skips the lowest level's filters, and so would read a block for each new name and idempotency key.
type seeker struct {
	db pebble.Reader
	mu sync.Mutex
	it *pebble.Iterator
}

// Get is as Pebble's Get. No other can begin until its closer is closed.
func (s *seeker) Get(key []byte) (value []byte, _ io.Closer, err error) {
	s.mu.Lock()
	if s.it == nil {
		s.it, err = s.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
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

// Close ends a Get that succeeded.
func (s *seeker) Close() error {
	s.mu.Unlock()
	return nil
}

// forget has the next Get see Pebble as it is then.
func (s *seeker) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.it != nil {
		_ = s.it.Close() // it repeats an error that Get has returned
		s.it = nil
	}
}

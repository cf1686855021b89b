package httpapi

import (
	"sync/atomic"

	"github.com/muster/muster/events"
)

// encodings has the JSON of recent events, so that subscribers who keep up share
// the work of encoding each. An event takes the place of an older one, of any workspace.
type encodings [8192]atomic.Pointer[encodedEvent]

type encodedEvent struct {
	workspace, id string
	withheld      bool
	json          []byte
}

// maxSharedBytes keeps all encodings together within 16 MiB.
const maxSharedBytes = 2 << 10

// of returns an event's JSON, which must not be changed. An event whose output
// is withheld has the same id as the whole one, so the caller says which it has.
func (all *encodings) of(e events.Event, withheld bool) []byte {
	place := &all[e.Sequence%uint64(len(all))]
	if known := place.Load(); known != nil && known.id == e.ID && known.workspace == e.Workspace && known.withheld == withheld {
		return known.json
	}
	encoded, err := e.MarshalJSON()
	if err != nil {
		panic(err) // it was encoded for the log
	}
	if len(encoded) <= maxSharedBytes {
		place.Store(&encodedEvent{e.Workspace, e.ID, withheld, encoded})
	}
	return encoded
}

package reconciler

import (
	"slices"
	"time"
)

// stopsOut lists the stops that a link has carried and its node has not answered.
//
// A broker stops whichever agent has the name when it comes to the request. So a repeat that is still in its queue,
// after the first has done the work, would stop an agent that it has meanwhile started of its own accord. A spawn
// from the server is safe, because it is behind the repeat in that queue.
type stopsOut []stopOut

type stopOut struct {
	id, name string
	// until is when the node is taken to have dropped it.
	until time.Duration
}

const stopOutFor = time.Minute

func (s *stopsOut) add(id, name string, now time.Duration) {
	for len(*s) > 0 && (*s)[0].until <= now {
		*s = (*s)[1:]
	}
	*s = append(*s, stopOut{id, name, now + stopOutFor})
}

// answered removes one entry, since a stop can be sent twice under one id.
func (s *stopsOut) answered(id string) {
	if i := slices.IndexFunc(*s, func(o stopOut) bool { return o.id == id }); i >= 0 {
		*s = slices.Delete(*s, i, i+1)
	}
}

func (s *stopsOut) has(name string, now time.Duration) bool {
	return slices.ContainsFunc(*s, func(o stopOut) bool { return o.name == name && now < o.until })
}

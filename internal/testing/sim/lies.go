package sim

import (
	"strings"
	"time"

	"github.com/muster/muster/internal/wire"
)

// lie is a way to mistreat dispatches, while heartbeats go on.
type lie string

const (
	ignoresAll      lie = "lie: ignores every dispatch"
	dropsSome       lie = "lie: drops some dispatches"
	startsLate      lie = "lie: swallows a spawn and starts it late"
	feignsSpawn     lie = "lie: says spawned with no registration"
	feignsRelease   lie = "lie: says released and keeps listing"
	refusesReleases lie = "lie: refuses to release"
)

// lies is how a host misbehaves at present.
type lies struct {
	lie        lie
	lyingUntil time.Duration
	// swallowed are the spawns that it sat on, and pending counts those that it has yet to start.
	swallowed map[string]bool
	pending   int
}

func init() {
	extend(func(w *world) {
		for _, l := range []lie{ignoresAll, dropsSome, startsLate, feignsSpawn, feignsRelease, refusesReleases} {
			w.sometimes(string(l), 3, func() { w.victim().tell(l, w.between(second, 40*second)) })
		}
	})
}

func (h *host) tell(l lie, lasting time.Duration) {
	// Nothing could ever show these to be lies, from a node that cannot be probed.
	if h.kind != blind || l != startsLate && l != feignsRelease {
		h.lie, h.lyingUntil = l, h.w.now+lasting
	}
}

// lieAbout mistreats a dispatch, if the host is so minded, and reports whether it did.
func (h *host) lieAbout(f *wire.Invoke) bool {
	w, spawn, release := h.w, strings.HasPrefix(f.Action, wire.CapSpawn), f.Action == wire.ActionRelease
	switch {
	case w.now >= h.lyingUntil:
		return false
	case h.lie == ignoresAll, h.lie == dropsSome && w.oneIn(2):
	case h.lie == startsLate && spawn:
		h.swallow(f)
	case h.lie == feignsSpawn && spawn:
		h.send(succeeded(f.InvocationID, wire.Spawned{Spawned: true}))
	case h.lie == feignsRelease && release:
		h.send(succeeded(f.InvocationID, wire.Released{Released: true}))
	case h.lie == refusesReleases && release:
		h.send(&wire.Result{InvocationID: f.InvocationID, Error: "handler_unavailable"})
	default:
		return false
	}
	w.reach(string(h.lie) + " (told)")
	return true
}

func (h *host) swallow(f *wire.Invoke) {
	if h.swallowed == nil {
		h.swallowed = map[string]bool{}
	}
	h.swallowed[f.InvocationID] = h.kind != exact // an exact node must ask first, however late it is
	h.pending++
	daemon := h.daemon
	h.w.after(h.w.between(second, 40*second), func() {
		if h.pending--; h.daemon == daemon && h.ready {
			daemon.invoke(f)
		}
	})
}

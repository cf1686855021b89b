package sim

import (
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/internal/wire"
)

func init() {
	extend(func(w *world) {
		linkFaults(w)
		hostFaults(w)
		serverFaults(w)
	})
}

// victim returns a host that is not the sheltered one.
func (w *world) victim() *host {
	h := pick(w, w.hosts[1:]...)
	w.tracef("  on %s", h.name)
	return h
}

// outageTime is how long something stays broken: less than it takes to go offline, more, or enough to be lost.
func (w *world) outageTime() time.Duration {
	return w.between(0, pick(w, 3*second, 15*second, 60*second))
}

func linkFaults(w *world) {
	onLink := func(name string, weight int, strike func(*link)) {
		w.sometimes(name, weight, func() {
			if l := w.victim().link; l != nil {
				strike(l)
			}
		})
	}
	onLink("link: cut", 6, (*link).cut)
	onLink("link: half dead", 4, func(l *link) { pick(w, &l.up, &l.down).dead = true })
	onLink("link: frames delayed", 6, func(l *link) {
		p := pick(w, &l.up, &l.down)
		p.busyUntil = max(p.busyUntil, w.now+w.between(second/2, 10*second))
	})
	onLink("link: node dials again with frames still on the old link", 4, func(l *link) {
		l.up.busyUntil = max(l.up.busyUntil, w.now+3*second)
		w.after(w.between(0, 2*second), l.hostSeesEnd)
	})
	// A cut at a random moment rarely falls inside a spawn's handshake.
	cutAtDispatch := w.odds(0.1)
	w.onFrame = append(w.onFrame, func(l *link, f wire.Frame) {
		if _, dispatch := f.(*wire.Invoke); dispatch && !l.host.sheltered && w.mishap(cutAtDispatch) {
			w.reach("link: cut during a dispatch")
			if w.oneIn(3) {
				l.up.dead = true // the node acts on it, and is not heard again
			} else {
				w.after(w.between(0, 3*w.netLatency+2*w.diskDelay), l.cut)
			}
		}
	})
}

// isolate takes a host off the network, with no word to either end of its link.
func (h *host) isolate(d time.Duration) {
	h.cutOffUntil = max(h.cutOffUntil, h.w.now+d)
	if l := h.link; l != nil {
		l.up.dead, l.down.dead = true, true
	}
}

func (h *host) crash(downFor time.Duration) {
	h.stopDaemon()
	h.w.after(downFor, h.startDaemon)
}

func hostFaults(w *world) {
	w.sometimes("node: partitioned", 4, func() { w.victim().isolate(w.outageTime()) })
	w.sometimes("node: daemon crashes", 4, func() { w.victim().crash(w.outageTime()) })
	w.sometimes("node: daemon leaves and returns", 2, func() {
		h := w.victim()
		h.send(&wire.Deregister{})
		h.crash(w.outageTime())
	})
	w.sometimes("node: reboots", 2, func() {
		h := w.victim()
		h.isolate(0)
		h.crash(w.outageTime())
		h.killAll()
		h.boot()
	})
	w.sometimes("node: destroyed for good", 1, func() { w.victim().scrap() })
	w.sometimes("node: loses its token", 2, func() {
		h := w.victim()
		h.token = ""
		h.isolate(0)
	})
	w.sometimes("fleet: mass outage", 2, func() {
		d := w.between(10*second, 90*second)
		for _, h := range w.hosts[1:] {
			if h.isolate(d); h.link != nil {
				h.link.cut()
			}
		}
	})
}

func serverFaults(w *world) {
	w.sometimes("server: wall clock steps", 3, func() {
		w.skew, w.skewedAt = w.skew+pick(w, -time.Hour, -3*second, 3*second, time.Hour), w.now
	})
	w.sometimes("log: slow for a while", 2, func() {
		w.log.lag = w.between(second/2, commitTimeout-second/2)
		w.after(w.between(second, 15*second), func() { w.log.lag = 0 })
	})
	w.sometimes("server: stalls", 2, func() { w.owner.pause(w.outageTime()) })
	w.sometimes("server: crashes and loses Pebble's unsynced tail", 1, func() { w.crashServer(w.owner.disk.CrashClone(vfs.CrashCloneCfg{}), w.outageTime()) })
	w.sometimes("server: crashes and loses its read models", 1, func() { w.crashServer(newDisk(), w.outageTime()) })
	w.sometimes("server: is taken over while paused", 1, func() {
		if stale := w.owner; stale.store != nil {
			asleep := w.between(0, 15*second)
			stale.pause(asleep)
			// It soon finds that its lease has run out, if a commit does not tell it first.
			stale.after(asleep+w.between(0, 3*second), stale.die)
			w.boot(newDisk())
		}
	})
}

// crashServer kills the owner, and starts the next on what is left of its disk.
func (w *world) crashServer(disk *vfs.MemFS, downFor time.Duration) {
	if w.owner.store != nil {
		w.owner.die()
		w.after(downFor, func() { w.boot(disk) })
	}
}

package sim

import (
	"regexp"
	"time"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

// link is a TCP connection between a node and a server.
type link struct {
	w                 *world
	id                decide.LinkID
	host              *host
	server            *server
	nodeID, tokenHash string
	up, down          pipe
}

// pipe is one direction of a link. What arrives is a prefix of what was sent.
type pipe struct {
	busyUntil time.Duration
	dead      bool
}

func (l *link) carry(p *pipe, arrive func()) {
	w := l.w
	p.busyUntil = max(p.busyUntil, w.now+w.between(0, w.netLatency))
	w.after(p.busyUntil-w.now, func() {
		if !p.dead {
			arrive()
		}
	})
}

// onWire returns a frame as the other end reads it.
func (l *link) onWire(f wire.Frame) wire.Frame {
	if !l.w.encodeFrames {
		return f
	}
	read, err := wire.Decode(wire.Encode(f))
	if err != nil {
		l.w.failf("a frame does not survive its encoding: %v", err)
	}
	return read
}

func (l *link) sendUp(f wire.Frame) {
	f, repeat := l.onWire(f), l.w.mishap(l.w.repeatedFrame)
	l.carry(&l.up, func() {
		l.server.run(func() {
			l.receive(f)
			if repeat {
				l.w.reach("link: frame repeated")
				l.receive(f)
			}
		})
	})
}

func (l *link) receive(f wire.Frame) {
	if l.server.links[l.id] != l {
		return
	}
	l.traceFrame("->", f)
	holder, step := l.server.machine.Link(l.nodeID), l.w.steps+1
	l.noteContact(step, false)
	l.server.step(machine.Received{Link: l.id, Frame: f})
	if holder != l.id && l.speaks() { // Its registration was granted.
		l.checkTakeover(holder)
		l.noteContact(step, false)
	}
}

func (l *link) sendDown(f wire.Frame) {
	for _, check := range l.w.onFrame {
		check(l, f)
	}
	// Only an exact node promises to take a dispatch twice without harm.
	f, repeat := l.onWire(f), l.host.kind == exact && l.w.mishap(l.w.repeatedFrame)
	l.carry(&l.down, func() {
		if l.host.link == l {
			l.traceFrame("<-", f)
			l.host.receive(f)
		}
		if repeat && l.host.link == l {
			l.host.receive(f)
		}
	})
}

func (l *link) closeAtServer(why string) {
	l.w.tracef("%s closes link %d of %s: %s", l.server.name, l.id, l.host.name, why)
	delete(l.server.links, l.id)
	l.carry(&l.down, l.hostSeesEnd)
}

func (l *link) closeAtHost() { l.carry(&l.up, l.serverSeesEnd) }

// cut resets the connection: what is in flight is lost, and each end finds out.
func (l *link) cut() {
	l.up.dead, l.down.dead = true, true
	l.w.after(l.w.between(0, l.w.netLatency), l.hostSeesEnd)
	l.w.after(l.w.between(0, l.w.netLatency), l.serverSeesEnd)
}

func (l *link) hostSeesEnd() {
	if l.host.link == l {
		l.host.relink()
	}
}

func (l *link) serverSeesEnd() {
	s := l.server
	s.run(func() {
		if s.links[l.id] == l {
			l.w.tracef("%s sees link %d of %s end", s.name, l.id, l.host.name)
			delete(s.links, l.id)
			l.noteContact(l.w.steps+1, true)
			s.step(machine.LinkClosed{Link: l.id})
		}
	})
}

// contact is a moment at which a server had a sign of a node.
type contact struct {
	at   time.Duration
	step int
	// ended says that the sign was the end of its link.
	ended bool
}

// speaks reports whether the server takes the link as its node's.
func (l *link) speaks() bool {
	return l.server.machine != nil && l.server.machine.Link(l.nodeID) == l.id
}

// noteContact records a step as a sign of the node, if the link speaks for it.
func (l *link) noteContact(step int, ended bool) {
	if h := l.host.family(); l.server == l.w.owner && l.speaks() {
		h.contacts = append(h.contacts, contact{l.w.now, step, ended})
	}
}

func (l *link) traceFrame(direction string, f wire.Frame) {
	if l.w.trace == nil {
		return
	}
	if reply, ok := f.(*wire.Reply); !ok || len(reply.Data) > len("{}") {
		l.w.tracef("%s %s link %d %s", l.host.name, direction, l.id, shorten(wire.Encode(f)))
	}
}

var (
	longID = regexp.MustCompile(`\b([a-z]+_)[0-9A-Z]{21}([0-9A-Z]{5})`)
	noise  = regexp.MustCompile(`"(v|token|token_hash|fingerprint|idempotency_key|created_at|status_since)":("[^"]*"|1),?|"capabilities":\[[^\]]*\],?|"`)
)

func show[T any](v T) string { return shorten(wire.JSON(v)) }

// shorten makes JSON fit a line of the trace.
func shorten(text []byte) string {
	return string(noise.ReplaceAll(longID.ReplaceAll(text, []byte("$1$2")), nil))
}

package sim

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/wire"
)

// kind is the software that a host runs.
type kind string

const (
	// exact is muster's own node.
	exact kind = "exact"
	// broker is Relay's, as the core sees it through the adapter: it can only be probed.
	broker kind = "broker"
	// blind is an old broker, which can prove nothing.
	blind kind = "blind"
)

const (
	harness          = "work"
	missedHeartbeats = 3
	maxRedial        = 4 * second
	inventoryEvery   = time.Minute
)

// daemon is the part of a node that differs by kind. It loses its memory when it crashes.
type daemon interface {
	// linked is called when the server has answered the link's Register, and unlinked when that link has ended.
	linked()
	unlinked()
	invoke(*wire.Invoke)
	// changed is called when something has happened to a process.
	changed(*process)
	sendInventory()
}

// host is a machine, with what every kind of node does: enrol, dial, register and beat.
type host struct {
	w         *world
	name      string
	kind      kind
	maxAgents int
	// sheltered says that no fault strikes it but those of the server.
	sheltered bool
	// scrapped says that it never comes back.
	scrapped bool
	// cutOffUntil is when it can next reach a server.
	cutOffUntil time.Duration
	lies
	installation

	nodeID, token string
	// enrolment is the hash of the single-use token of a machine that a pool made.
	enrolment string
	// processes are all that it ever ran.
	processes []*process
	contacts  []contact

	// daemon is nil while it is down.
	daemon daemon
	session
	// sessions counts them, so that the timers of an old one do nothing.
	sessions int
	redial   time.Duration
}

// session is one attempt to link, and the link that came of it.
type session struct {
	link *link
	// ready says that the Register was answered, and early has the frames that came before.
	ready      bool
	early      []wire.Frame
	lastID     int
	awaited    map[string]func(*wire.Reply)
	unanswered int
}

func (w *world) addHost(k kind, maxAgents int) *host {
	h := &host{w: w, name: fmt.Sprint(k, len(w.hosts)+1), kind: k, maxAgents: maxAgents}
	if k == exact && len(w.hosts)%4 != 3 { // The rest run an earlier release.
		h.install()
		h.boot()
	}
	w.hosts = append(w.hosts, h)
	h.startDaemon()
	return h
}

// hostOf returns the machine that is, or was, this node.
func (w *world) hostOf(nodeID string) *host {
	for _, h := range w.hosts {
		if n := w.ledger.nodes[nodeID]; n != nil && n.name == h.name {
			return h
		}
	}
	return nil
}

func (h *host) startDaemon() {
	if h.daemon != nil || h.scrapped {
		return
	}
	h.w.tracef("%s starts its daemon", h.name)
	if h.kind == exact {
		startExact(h)
	} else {
		h.daemon = &brokerDaemon{host: h}
	}
	h.relink()
}

// stopDaemon kills the daemon. An exact node's processes outlive it, and a broker's do not.
func (h *host) stopDaemon() {
	h.daemon = nil
	h.endSession()
	if h.kind != exact {
		h.killAll()
	}
}

func (h *host) endSession() {
	if h.link != nil {
		h.link.closeAtHost()
	}
	wasReady := h.ready
	h.session = session{awaited: map[string]func(*wire.Reply){}}
	h.sessions++
	if wasReady && h.daemon != nil {
		h.daemon.unlinked()
	}
}

// inSession returns do, made to do nothing once the present session has ended.
func (h *host) inSession(do func()) func() {
	session := h.sessions
	return func() {
		if h.sessions == session {
			do()
		}
	}
}

// relink drops any link, and dials again after a wait that grows.
func (h *host) relink() {
	h.endSession()
	h.redial = min(max(2*h.redial, 400*ms), maxRedial)
	h.w.after(h.w.between(h.redial/4, h.redial), h.inSession(h.dial))
}

func (h *host) dial() {
	w, s := h.w, h.w.owner
	if w.now < h.cutOffUntil || s.store == nil {
		h.relink()
		return
	}
	w.after(missedHeartbeats*w.heartbeat, h.inSession(func() {
		if !h.ready {
			h.relink()
		}
	}))
	if h.token == "" && h.original != nil {
		h.scrap()
		return
	}
	if h.token == "" {
		h.enrol()
		return
	}
	s.after(w.between(0, w.netLatency), h.inSession(func() {
		holder, err := s.store.Authenticate(token.Hash(h.token), w.wall())
		w.must(err)
		if holder == nil {
			h.token = ""
		}
		if holder == nil || !s.serving || w.now < h.cutOffUntil {
			h.relink()
		} else {
			h.connect(s)
		}
	}))
}

func (h *host) enrol() {
	if h.enrolment != "" {
		h.enrolOnce()
		return
	}
	node := api.NewNode{Name: h.name, MachineID: cmp.Or(h.witness.MachineID, h.name)}
	if h.kind != exact {
		node.NodeID = "node_" + h.name // a broker chooses its own, and so has it again after a removal
	}
	session := h.sessions
	h.w.request(dispatcher.EnrolNode{NewNode: node}, func(r machine.Reply) {
		if r.Refusal != nil && h.wiped {
			return // The link of its former self has yet to end. It tries again.
		}
		if r.Refusal != nil {
			h.w.failf("%s could not enrol under its own name: %v", h.name, r.Refusal)
		}
		if h.sessions == session {
			h.nodeID, h.token, h.redial = r.Outcome.ID, r.Outcome.Token, 0
			h.relink()
		}
	})
}

func (h *host) connect(s *server) {
	w := h.w
	w.lastLink++
	l := &link{w: w, id: w.lastLink, host: h, server: s, nodeID: h.nodeID, tokenHash: token.Hash(h.token)}
	h.link, s.links[l.id], w.linkHosts[l.id] = l, l, h
	if old := s.newest[l.nodeID]; old != nil && s.links[old.id] == old {
		w.reach("link: replaced while open")
	}
	s.newest[l.nodeID] = l
	s.step(machine.LinkOpened{Link: l.id, NodeID: l.nodeID, TokenHash: l.tokenHash})

	register := &wire.Register{Name: h.name, NodeID: h.nodeID, NodeProfile: h.profile()}
	h.ask(register, &register.Request, func(reply *wire.Reply) {
		if reply == nil && h.looks() { // Another link of its node is being tested, or has passed.
			w.reach("witness: a registration is refused")
			h.relink()
			return
		}
		if reply == nil {
			w.failf("the registration of %s was refused", h.name)
		}
		h.ready, h.redial = true, 0
		h.daemon.linked()
		for _, f := range h.early {
			h.receive(f)
		}
		h.every(w.heartbeat, h.beat)
		h.every(inventoryEvery, h.daemon.sendInventory)
	})
}

func (h *host) profile() events.NodeProfile {
	p := events.NodeProfile{Version: string(h.kind) + "/1.0.0", MaxAgents: h.maxAgents, Witness: h.witness}
	capabilities := []string{wire.CapSpawn + harness, wire.CapRelease}
	switch h.kind {
	case exact:
		p.Protocol, p.HeartbeatMs = wire.Protocol, h.w.heartbeat.Milliseconds()
		capabilities = append(capabilities, wire.CapAccept, wire.CapExits, wire.CapProbe, wire.CapResults, wire.CapSteer, wire.CapWorktrees, wire.CapRepo+repo)
	case broker:
		capabilities = append(capabilities, wire.CapProbe)
	}
	for _, name := range capabilities {
		p.Capabilities = append(p.Capabilities, events.Capability{Name: name})
	}
	return p
}

// every repeats do for as long as the session lasts.
func (h *host) every(period time.Duration, do func()) {
	h.w.after(period, h.inSession(func() {
		h.every(period, do)
		do()
	}))
}

// beat sends a heartbeat, unless the unanswered ones show that the link is half dead.
// For muster's node, one is enough.
func (h *host) beat() {
	if h.unanswered >= missedHeartbeats || h.unanswered > 0 && h.kind == exact {
		h.w.reach("link: found dead by the node")
		h.relink()
		return
	}
	h.unanswered++
	beat := &wire.Heartbeat{NodeID: h.nodeID}
	h.ask(beat, &beat.Request, nil)
}

// send sends a frame if there is a link to send it on.
func (h *host) send(f wire.Frame) {
	if h.ready {
		h.link.sendUp(f)
	}
}

// ask sends a frame that wants an answer. answer, which may be nil, is given nil for a refusal.
func (h *host) ask(f wire.Frame, embedded *wire.Request, answer func(*wire.Reply)) {
	h.lastID++
	embedded.ID = strconv.Itoa(h.lastID)
	if answer != nil {
		h.awaited[embedded.ID] = answer
	}
	h.link.sendUp(f)
}

func (h *host) receive(f wire.Frame) {
	switch f := f.(type) {
	case *wire.Reply:
		h.answered(f.ID, f)
	case *wire.Refusal:
		h.answered(f.ID, nil)
	case *wire.Invoke:
		if !h.ready {
			h.early = append(h.early, f)
		} else if !h.lieAbout(f) {
			h.daemon.invoke(f)
		}
	}
}

func (h *host) answered(id string, reply *wire.Reply) {
	h.unanswered = 0
	if answer := h.awaited[id]; answer != nil {
		delete(h.awaited, id)
		answer(reply)
	}
}

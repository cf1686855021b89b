package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// repo is the one repository, which every exact node lists.
const repo = "app"

var worktreeNames = []string{"t0", "t1", "t2"}

// checkout is a worktree that really exists on a machine.
type checkout struct {
	path string
	// unsaved says that it has work which no other place has.
	unsaved bool
	users   []*process
}

// worktrees has what exists on the machines, and what the log and the operator have said.
type worktrees struct {
	onDisk map[*host]map[string]*checkout
	// machines has the machine of each path. No path is used twice, so it tells a clone from its original.
	machines map[string]*host
	// homes are the machines on which the log says that each was made.
	homes map[string]*host
	// forced are the ids of the requests, and then of the invocations, for which the operator said force.
	forced map[string]bool
}

// Agents work in a few worktrees. The operator saves their work, and removes them with and without force.
func init() {
	extend(func(w *world) {
		w.worktrees = worktrees{onDisk: map[*host]map[string]*checkout{}, machines: map[string]*host{}, homes: map[string]*host{}, forced: map[string]bool{}}
		w.sometimes("worktree: agents work in one, and it is removed", 15, func() {
			name := pick(w, worktreeNames...)
			for range pick(w, 1, 1, 3) {
				w.spawnInto(name)
			}
			w.after(w.between(0, 20*second), func() { w.removeWorktree(name, w.oneIn(4)) })
		})
		w.onEvent = append(w.onEvent, w.checkWorktreeEvent, w.askAtABadMoment)
	})
}

// askAtABadMoment uses or removes the worktrees of a node that has just left, or returned as what may be a clone.
func (w *world) askAtABadMoment(e entry) {
	if e.Type() != events.TypeNodeOffline && e.Type() != events.TypeNodeOnline {
		return
	}
	for _, name := range worktreeNames {
		switch home := w.worktrees.homes[name]; {
		case home == nil || home.family() != w.hostOf(e.Refs().NodeID) || !w.mishap(0.7):
		case w.oneIn(2):
			w.spawnInto(name)
		default:
			w.removeWorktree(name, w.oneIn(4))
		}
	}
}

func (w *world) spawnInto(worktree string) {
	in := api.SpawnInput{
		Name: w.agentName(), Harness: harness, StableMs: new(pick[int64](w, 0, 500)), DeadlineMs: 12_000, Queue: w.oneIn(2),
		Worktree: &events.Worktree{Repo: repo, Name: worktree},
	}
	w.invoke(dispatcher.Invoke{Action: events.ActionSpawn, Input: wire.JSON(in)}, nil)
	w.after(w.between(second, 10*second), func() { w.release(api.ReleaseInput{Name: in.Name}) })
}

func (w *world) removeWorktree(name string, force bool) {
	if c := w.worktrees.onDisk[w.worktrees.homes[name]][name]; c != nil && w.oneIn(2) {
		c.unsaved = false
	}
	input := api.RemoveWorktreeInput{Repo: repo, Name: name, Force: force}
	w.worktrees.forced[w.invoke(dispatcher.Invoke{Action: events.ActionRemoveWorktree, Input: wire.JSON(input)}, nil)] = force
}

func (w *world) checkWorktreeEvent(e entry) {
	trees := &w.worktrees
	switch d := e.Data.(type) {
	case *events.InvocationRequested:
		if trees.forced[e.Cause.RequestID] {
			trees.forced[d.InvocationID] = true
		}
	case *events.WorktreeCreated:
		trees.homes[d.Name] = trees.machines[d.Path]
	case *events.WorktreeLost:
		w.reach("worktree: lost with its node")
	case *events.WorktreeRemoved:
		w.reach(fmt.Sprint("worktree: removed, confirmed ", d.Confirmed))
		if trees.onDisk[cmp.Or(trees.homes[d.Name], w.hostOf(d.NodeID))][d.Name] != nil && (d.Confirmed || !trees.forced[d.InvocationID]) {
			w.failf("the worktree %s is called removed, and still exists", d.Name)
		}
		delete(trees.homes, d.Name)
	}
}

// findCheckout returns the machine's worktree of this name, unless an order has another's mark. Its path serves as its mark.
func (d *exactDaemon) findCheckout(name, mark string) *checkout {
	c := d.w.worktrees.onDisk[d.host][name]
	if c != nil && mark != "" && mark != c.path {
		d.w.reach("worktree: another of its name is left alone")
		return nil
	}
	return c
}

// enterWorktree does for a process that has just been granted what its shim would.
func (d *exactDaemon) enterWorktree(p *process, in wire.Launch) {
	w, trees := d.w, &d.w.worktrees
	if in.Worktree == nil {
		return
	}
	name := in.Worktree.Name
	c, home := d.findCheckout(name, in.WorktreeMark), trees.homes[name]
	if w.ledger.agents[p.AgentID].exit == nil && home != nil && home != d.host {
		// A clone that has the link is sent its original's spawns. It must find nothing, and make nothing.
		if refuses := home.family() == d.family() && c == nil && in.WorktreeMark != ""; !refuses {
			w.failf("%s works in %s on %s, and that worktree is on %s", p, name, d.name, home.name)
		}
	}
	if trees.onDisk[d.host] == nil {
		trees.onDisk[d.host] = map[string]*checkout{}
	}
	if c == nil && (in.WorktreeMark != "" || w.mishap(w.badProgram/2)) {
		p.end(wire.Exit{Detail: "the process did not start: its worktree is gone, or git failed"})
		return
	} else if c == nil {
		c = &checkout{path: w.unique("/worktree")}
		trees.onDisk[d.host][name], trees.machines[c.path] = c, d.host
	}
	c.users, c.unsaved, p.worktree = append(c.users, p), c.unsaved || !w.oneIn(3), c.path
	d.reportWorktree(p)
}

func (d *exactDaemon) reportWorktree(p *process) {
	if p.worktree != "" {
		d.report(func() (wire.Frame, *wire.Request) {
			f := &wire.WorktreeMade{AgentID: p.AgentID, Path: p.worktree, Mark: p.worktree}
			return f, &f.Request
		}, nil)
	}
}

func (d *exactDaemon) removeWorktree(id string, in wire.RemoveWorktree) {
	w := d.w
	d.send(&wire.Accept{InvocationID: id})
	c := d.findCheckout(in.Name, in.Mark)
	switch {
	case c != nil && slices.ContainsFunc(c.users, func(p *process) bool { return !p.gone() }):
		d.reportResult(failed(id, fault.WorktreeInUse), nil)
	case c != nil && c.unsaved && !in.Force:
		w.reach("worktree: unsaved work kept")
		d.reportResult(failed(id, fault.WorktreeUnsaved), nil)
	case c != nil && c.unsaved && !w.worktrees.forced[id]:
		w.failf("the work in %s on %s was thrown away, and nobody said force", in.Name, d.name)
	default:
		if c != nil {
			delete(w.worktrees.onDisk[d.host], in.Name)
		}
		d.reportResult(succeeded(id, wire.WorktreeGone{Removed: true, Missing: c == nil}), nil)
	}
}

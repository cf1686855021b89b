package sim

import (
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

// checkout is a worktree that really exists on a machine.
type checkout struct {
	// unsaved says that it has work which no other place has.
	unsaved bool
	users   []*process
}

// worktrees has what exists on the machines, and what the log and the operator have said.
type worktrees struct {
	onDisk map[*host]map[string]*checkout
	// homes are the machines on which the log says that each was made.
	homes map[string]*host
	// forced are the ids of the requests, and then of the invocations, for which the operator said force.
	forced map[string]bool
}

// Agents work in a few worktrees. The operator saves their work, and removes them with and without force.
func init() {
	extend(func(w *world) {
		w.worktrees = worktrees{onDisk: map[*host]map[string]*checkout{}, homes: map[string]*host{}, forced: map[string]bool{}}
		w.sometimes("worktree: agents work in one, and it is removed", 15, func() {
			name := fmt.Sprint("t", w.rand.IntN(3))
			for range pick(w, 1, 1, 3) {
				w.spawnInto(name)
			}
			w.after(w.between(0, 20*second), func() { w.removeWorktree(name, w.oneIn(4)) })
		})
		w.onEvent = append(w.onEvent, w.checkWorktreeEvent)
	})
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
		trees.homes[d.Name] = w.hostOf(d.NodeID)
	case *events.WorktreeLost:
		w.reach("worktree: lost with its node")
	case *events.WorktreeRemoved:
		w.reach(fmt.Sprint("worktree: removed, confirmed ", d.Confirmed))
		if trees.onDisk[w.hostOf(d.NodeID)][d.Name] != nil && (d.Confirmed || !trees.forced[d.InvocationID]) {
			w.failf("the worktree %s is called removed, and still exists", d.Name)
		}
		delete(trees.homes, d.Name)
	}
}

// enterWorktree does for a process that has just been granted what its shim would.
func (d *exactDaemon) enterWorktree(p *process, in wire.Launch) {
	w, trees := d.w, &d.w.worktrees
	if in.Worktree == nil {
		return
	}
	name := in.Worktree.Name
	if a := w.ledger.agents[p.AgentID]; a.exit == nil && trees.homes[name] != nil && trees.homes[name] != d.host {
		w.failf("%s works in %s on %s, and that worktree is on %s", p, name, d.name, trees.homes[name].name)
	}
	if trees.onDisk[d.host] == nil {
		trees.onDisk[d.host] = map[string]*checkout{}
	}
	c := trees.onDisk[d.host][name]
	if c == nil && (in.WorktreeMade || w.mishap(w.badProgram/2)) {
		p.end(wire.Exit{Detail: "the process did not start: its worktree is gone, or git failed"})
		return
	} else if c == nil {
		c = &checkout{}
		trees.onDisk[d.host][name] = c
	}
	c.users, c.unsaved, p.inWorktree = append(c.users, p), c.unsaved || !w.oneIn(3), true
	d.reportWorktree(p)
}

func (d *exactDaemon) reportWorktree(p *process) {
	if p.inWorktree {
		d.report(func() (wire.Frame, *wire.Request) {
			f := &wire.WorktreeMade{AgentID: p.AgentID, Path: "/worktree"}
			return f, &f.Request
		}, nil)
	}
}

func (d *exactDaemon) removeWorktree(id string, in wire.RemoveWorktree) {
	w := d.w
	d.send(&wire.Accept{InvocationID: id})
	c := w.worktrees.onDisk[d.host][in.Name]
	switch {
	case c != nil && slices.ContainsFunc(c.users, func(p *process) bool { return !p.gone() }):
		d.reportResult(failed(id, fault.WorktreeInUse), nil)
	case c != nil && c.unsaved && !in.Force:
		w.reach("worktree: unsaved work kept")
		d.reportResult(failed(id, fault.WorktreeUnsaved), nil)
	case c != nil && c.unsaved && !w.worktrees.forced[id]:
		w.failf("the work in %s on %s was thrown away, and nobody said force", in.Name, d.name)
	default:
		delete(w.worktrees.onDisk[d.host], in.Name)
		d.reportResult(succeeded(id, wire.WorktreeGone{Removed: true}), nil)
	}
}

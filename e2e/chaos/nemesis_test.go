package chaos_test

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/testing/rig"
)

// nemesis injects overlapping faults into a cluster.
type nemesis struct {
	*trial
	cluster *rig.Cluster
}

// victim is a process, by the role that it had when the round began.
type victim struct {
	role    string
	process *rig.Process
	// links are those that only a node has: the cluster knows the others.
	links []*rig.Proxy
}

// round harms up to four victims, one after another, and then undoes it all.
// Nothing spares a majority, or the last muster server.
func (n *nemesis) round(left int) {
	const (
		stagger = 500 * time.Millisecond
		// Some rounds outlast a lease and an election, and some end in the middle of one.
		hold = 6 * time.Second
	)
	victims := n.victims()
	var undo []func()
	order := n.dice.Perm(len(victims) + 1)
	for _, i := range order[:min(left, 2+n.dice.IntN(3))] {
		n.linger(stagger)
		if how := n.dice.IntN(3); i < len(victims) {
			undo = append(undo, n.harm(victims[i], how))
		} else {
			undo = append(undo, n.harmAgent(how == 0))
		}
	}
	n.linger(hold)
	for _, f := range undo {
		f()
	}
	n.cluster.Restore()
}

func (n *nemesis) victims() []victim {
	c := n.cluster
	owner, leader := c.Owner(n.Workspace), c.LogLeader(n.Workspace)
	follower := c.NATS[(slices.Index(c.NATS, leader)+1+n.dice.IntN(2))%len(c.NATS)]
	node := n.nodes[n.dice.IntN(len(n.nodes))]
	return []victim{
		{role: "the owner", process: owner.Process},
		{role: "the other muster server", process: c.Other(owner).Process},
		{role: "the log's NATS leader", process: leader.Process},
		{role: "a NATS follower", process: follower.Process},
		{role: "a node", process: node.Process, links: node.links},
	}
}

func (n *nemesis) harm(v victim, how int) (undo func()) {
	if !v.process.Running() {
		n.T.Fatalf("%s ended by itself, with status %d", v.process, v.process.Wait())
	}
	switch how {
	case 0:
		v.process.Kill()
		n.note("kill " + v.role)
		return func() { v.process.Start() }
	case 1:
		v.process.Signal(syscall.SIGSTOP)
		n.note("pause " + v.role)
		return func() { v.process.Signal(syscall.SIGCONT) }
	}
	links := v.links
	if links == nil {
		links = n.cluster.Links(v.process)
	}
	for _, link := range links {
		link.Blackhole()
	}
	n.note("partition " + v.role)
	return func() {
		for _, link := range links {
			link.Cut() // bytes were dropped, so these connections cannot go on
			link.Heal()
		}
	}
}

// harmAgent does nothing, and counts nothing, if no agent is running just now.
func (n *nemesis) harmAgent(pause bool) (undo func()) {
	for _, spawn := range n.history.runningSpawns() {
		switch {
		case pause && n.agents.signal(spawn.ticket, syscall.SIGSTOP):
			n.note("pause an agent")
			return func() { n.agents.signal(spawn.ticket, syscall.SIGCONT) }
		case !pause && n.agents.lives(spawn.ticket):
			n.history.record(func() { spawn.killed = n.now() })
			if n.agents.signal(spawn.ticket, syscall.SIGKILL) {
				n.note("kill an agent")
				return func() {}
			}
		}
	}
	return func() {}
}

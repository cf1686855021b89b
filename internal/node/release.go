package node

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

func (n *node) release(f *wire.Invoke) {
	n.link.send(&wire.Accept{InvocationID: f.InvocationID})
	var stop wire.Stop
	if err := json.Unmarshal(f.Input, &stop); err != nil || stop.AgentID == "" && stop.Name == "" {
		n.reportFailure(f.InvocationID, fault.New(fault.ReleaseFailed, "the release names no agent"))
		return
	}
	// An agent that we are about to report as absent must not start afterwards, so cancel any spawn of it that
	// awaits its grant.
	for id, a := range n.link.attempts {
		if stop.AgentID != "" {
			a.released[stop.AgentID] = true
		} else if a.input.Name == stop.Name {
			delete(n.link.attempts, id)
		}
	}
	l := n.sought(stop)
	if l == nil {
		n.reportResult(released(f.InvocationID, nil), nil)
		return
	}
	if !slices.Contains(l.releases, f.InvocationID) {
		l.releases = append(l.releases, f.InvocationID)
	}
	if l.status.Gone() {
		n.answerReleases(l)
		return
	}
	l.Stop(shim.Stop{GraceMs: stop.GraceMs, Released: true})
}

// target finds the launch that a stop is for. Of several with its name, one with processes comes first.
func (n *node) target(stop wire.Stop) (found *launch) {
	if stop.AgentID != "" {
		return n.launches[stop.AgentID]
	}
	for _, id := range slices.Sorted(maps.Keys(n.launches)) {
		if l := n.launches[id]; l.Name == stop.Name && (found == nil || found.status.Gone()) {
			found = l
		}
	}
	return found
}

// answerReleases gives the outcome of a stop to all who wait for it.
func (n *node) answerReleases(l *launch) {
	for _, id := range l.releases {
		switch {
		case !l.status.Gone():
			n.reportFailure(id, fault.New(fault.ReleaseIncomplete, "processes %v of agent %q outlived SIGKILL", l.status.Survivors, l.Name))
		case l.exitAcknowledged:
			n.reportResult(released(id, nil), nil)
		default:
			l.exitReported = true
			n.reportResult(released(id, l.status.Exit), func(granted bool) {
				if granted {
					l.exitAcknowledged = true
					n.forgetIfDone(l)
				} else if !l.exitAcknowledged { // The exit must not be lost with the result.
					n.reportExit(l)
				}
			})
		}
	}
	l.releases = nil
}

func released(invocationID string, exit *wire.Exit) wire.Result {
	proved := exit == nil || exit.Unproved == ""
	return wire.Result{InvocationID: invocationID, Output: wire.JSON(wire.Released{Released: true, ProcessAbsent: proved, Exit: exit})}
}

package node

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/host"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/wire"
)

// newWitness returns what identifies this installation, and the process table that it can see. A copy of the data
// directory has the same machine id, so the host and the directory's inode are added to tell them apart.
func newWitness(machineID, dataDir string) (events.Witness, error) {
	info, err := os.Stat(dataDir)
	if err != nil {
		return events.Witness{}, err
	}
	hostID, _ := host.HostID() // Without a host id, the inode alone must do.
	const digits = 16
	w := events.Witness{MachineID: machineID, Folder: token.Hash(fmt.Sprint(hostID, " ", info.Sys().(*syscall.Stat_t).Ino))[:digits]}
	if table := proc.Table(); table != "" {
		w.Table = token.Hash(table)[:digits]
	}
	return w, nil
}

// recover takes on a launch that the node has no record of. It returns nil if the server gave nothing to find it by.
func (n *node) recover(launch supervisor.Launch, trace *wire.Trace) *launch {
	if trace == nil {
		return nil
	}
	launch.Owner = n.link.owner()
	agent, err := n.sup.Recover(launch, *trace)
	if err != nil {
		return nil
	}
	n.log.Warn().Str("agent", launch.Name).Str("agent_id", launch.AgentID).Msg("no record of an agent; looking for its processes")
	return n.hold(agent)
}

// sought returns the launch that a stop or a seek is about, or nil if there can be none.
func (n *node) sought(stop wire.Stop) *launch {
	if l := n.target(stop); l != nil {
		return l
	}
	return n.recover(supervisor.Launch{AgentID: stop.AgentID, Name: stop.Name, Answered: true}, stop.Trace)
}

// rejoin answers a spawn whose launch is held, but had lost the record of its invocation.
func (n *node) rejoin(l *launch, invocationID string) {
	if l.InvocationID == "" {
		l.InvocationID = invocationID
		if n.answerSpawn(l); l.result != nil {
			n.reportResult(*l.result, nil)
		}
	}
}

func (l *link) owner() supervisor.Owner {
	return supervisor.Owner{Workspace: l.workspace, NodeID: l.registration.NodeID, NodeName: l.registration.Name}
}

// checkOwner refuses to serve as a different node while agents run. That node's server would not know them, and
// would have them stopped as strays. A launch that records no owner is taken to belong to `fallback`. Fields of
// `now` that are not known yet are not compared.
func (n *node) checkOwner(now, fallback supervisor.Owner) error {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	var shims []int
	var whose string
	for _, l := range n.launches {
		then := l.Owner
		if then == (supervisor.Owner{}) {
			then = fallback
		}
		pid, running := l.Running()
		switch {
		case !running:
			continue
		case differ(then.Workspace, now.Workspace):
			whose = "another workspace than the token's"
		// A node that was removed and has enrolled again has a new id, and one that was renamed has a new name.
		case differ(then.NodeID, now.NodeID) && differ(then.NodeName, now.NodeName):
			whose = fmt.Sprintf("the node %q, and the token is that of %q", then.NodeName, now.NodeName)
		default:
			continue
		}
		shims = append(shims, pid)
	}
	if len(shims) == 0 {
		return nil
	}
	slices.Sort(shims)
	return invalid("the data directory %s has agents of %s: start the node with its earlier token and release them, "+
		"or end them with `kill %s`, or give this token another --data", n.cfg.DataDir, whose, strings.Trim(fmt.Sprint(shims), "[]"))
}

package chaos_test

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

// logged is what the log says of one command.
type logged struct {
	*command
	requested *events.InvocationRequested
	ends      []api.InvocationStatus
	// releases, registered and exits are a spawn's.
	releases   []*logged
	registered int
	exits      []*events.AgentExited
}

func (l *logged) failed() bool { return slices.Contains(l.ends, api.Failed) }

// check ends the load, lets the fleet come to rest, and holds all that was seen against the log.
func (r *trial) check() {
	r.stopLoad()
	r.settle()
	log := r.Events()
	r.checkNothingLost(log)
	commands := r.index(log)
	var exits, failed, unsure int
	for _, l := range commands {
		r.checkEnd(l)
		if l.action == events.ActionSpawn {
			r.checkAgent(l)
		}
		exits += len(l.exits)
		if l.failed() {
			failed++
		}
		if l.unsure {
			unsure++
		}
	}
	steps := slices.Concat(r.history.looks, stepsOf(commands))
	r.checkLinearizable(steps)
	verified := r.Muster("verify").Run()
	if verified.Status != 0 {
		r.violated("muster verify: %s%s", verified.Stdout, verified.Stderr)
	}
	r.T.Logf("%d faults in %s: %d events, %d acknowledged identities, %d invocations (%d failed, %d with a try of unknown outcome), %d spawns seen to complete, %d exits, %d steps in the history\n%s",
		r.faults(), r.now(), len(log), len(r.history.writes), len(commands), failed, unsure, r.history.spawned, exits, len(steps), verified.Stdout)
}

// settle waits until every invocation has ended and the roster is exactly the living processes, and then empties both.
func (r *trial) settle() {
	r.Eventually("every invocation to end", func() bool {
		return !slices.ContainsFunc([]api.InvocationStatus{api.Pending, api.Dispatched}, func(status api.InvocationStatus) bool {
			open, err := r.Client.Invocations(r.Context(), client.InvocationQuery{Status: status})
			return err != nil || len(open.Items) > 0
		})
	})
	for _, cmd := range r.history.commands {
		if cmd.bystander {
			r.Eventually(cmd.name+" to be active, with a living process", func() bool {
				agent, err := r.Client.Agent(r.Context(), cmd.name, nil)
				return err == nil && agent.Status == api.AgentActive && r.agents.lives(cmd.ticket)
			})
		}
	}
	r.Eventually("the roster to be the living processes", func() bool { return slices.Equal(r.onRoster(), r.running()) })
	for _, name := range r.onRoster() {
		cmd := &command{ticket: "last-" + name, action: events.ActionRelease, name: name, called: r.now()}
		released, err := r.Client.Release(r.Context(), api.ReleaseInput{Name: name, GraceMs: new(int64(graceMs)), DeadlineMs: rig.Patience.Milliseconds()}, cmd.options())
		if err != nil || !released.Confirmed {
			r.T.Fatalf("releasing %s after the faults: %+v, %v", name, released.ReleaseOutput, err)
		}
		cmd.id, cmd.status, cmd.accepted, cmd.ended = released.Invocation.ID, api.Completed, r.now(), r.now()
		r.history.commands = append(r.history.commands, cmd)
	}
	if left := r.running(); len(left) > 0 {
		r.violated("the processes of %v outlived their releases", left)
	}
}

func (r *trial) onRoster() (names []string) {
	for _, n := range r.nodes {
		agents, err := r.Client.Agents(r.Context(), client.AgentQuery{Node: n.Name})
		if err != nil {
			r.T.Fatal(err)
		}
		for _, a := range agents.Items {
			names = append(names, a.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (r *trial) running() (names []string) {
	for _, cmd := range r.history.commands {
		if r.agents.lives(cmd.ticket) {
			names = append(names, cmd.name)
		}
	}
	slices.Sort(names)
	return names
}

func (r *trial) checkNothingLost(log []events.Event) {
	for i, e := range r.history.followed {
		if i >= len(log) || log[i].ID != e.ID {
			r.violated("lost: the subscriber's event number %d was %s (%s, sequence %d), and the log's is not", i+1, e.ID, e.Type(), e.Sequence)
			break
		}
	}
	identities := map[string]int{}
	for _, e := range log {
		if made, ok := e.Data.(*events.IdentityRegistered); ok {
			identities[made.AgentID]++
		}
	}
	for _, id := range r.history.writes {
		if identities[id] != 1 {
			r.violated("lost: the identity %s was acknowledged, and the log has it %d times", id, identities[id])
		}
	}
}

// index returns the commands that took effect, and checks that they are the ones that should have.
func (r *trial) index(log []events.Event) (commands []*logged) {
	byTicket, byID := map[string]*logged{}, map[string]*logged{}
	for _, cmd := range r.history.commands {
		byTicket[cmd.ticket] = &logged{command: cmd}
	}
	of := func(e events.Event, id string) *logged {
		if byID[id] == nil {
			r.violated("event %d (%s) is about %q, which nobody asked for", e.Sequence, e.Type(), id)
			r.T.FailNow()
		}
		return byID[id]
	}
	for _, e := range log {
		switch data := e.Data.(type) {
		case *events.InvocationRequested:
			byID[data.InvocationID] = byTicket[ticketOf(data)]
			l := of(e, data.InvocationID)
			if l.requested != nil {
				r.violated("%s took effect twice, as %s and %s", l.ticket, l.requested.InvocationID, data.InvocationID)
			}
			l.requested, commands = data, append(commands, l)
			if data.Release != nil {
				spawn := of(e, data.Release.SpawnID)
				spawn.releases = append(spawn.releases, l)
			}
		case *events.InvocationCompleted:
			l := of(e, data.InvocationID)
			l.ends = append(l.ends, api.Completed)
		case *events.InvocationFailed:
			l := of(e, data.InvocationID)
			l.ends = append(l.ends, api.Failed)
		case *events.AgentRegistered:
			of(e, data.InvocationID).registered++
		case *events.AgentExited:
			l := of(e, data.InvocationID)
			l.exits = append(l.exits, data)
		}
	}
	for _, l := range byTicket {
		switch {
		case l.id != "" && (l.requested == nil || l.requested.InvocationID != l.id):
			r.violated("lost: %s was acknowledged as %s, and is not in the log", l.ticket, l.id)
		case l.id == "" && !l.unsure && l.requested != nil:
			r.violated("%s was refused, and took effect as %s", l.ticket, l.requested.InvocationID)
		case l.requested == nil && len(r.agents.launches(l.ticket)) > 0:
			r.violated("%s is not in the log, and started a process", l.ticket)
		}
	}
	return commands
}

func (r *trial) checkEnd(l *logged) {
	if len(l.ends) != 1 {
		r.violated("%s ended %d times", l.requested.InvocationID, len(l.ends))
	} else if l.status != "" && l.status != l.ends[0] {
		r.violated("the caller was told that %s had %s, and the log says %s", l.id, l.status, l.ends[0])
	}
}

func (r *trial) checkAgent(spawn *logged) {
	id := spawn.requested.InvocationID
	if launches := len(r.agents.launches(spawn.ticket)); spawn.registered > 1 || launches > spawn.registered || len(spawn.exits) != spawn.registered {
		r.violated("%s registered %d agents, started %d processes and has %d exits", id, spawn.registered, launches, len(spawn.exits))
	}
	for _, exit := range spawn.exits {
		if !spawn.explains(exit) {
			r.violated("false exit: nothing that was done to the agent of %s explains %+v", id, *exit)
		}
	}
}

func (l *logged) explains(exit *events.AgentExited) bool {
	switch {
	case l.failed():
		return true
	case !exit.Confirmed:
		return false
	case exit.Reason == events.ExitReleased:
		return len(l.releases) > 0
	case exit.Reason != events.ExitCrashed:
		return false
	case exit.ExitCode != nil:
		return l.mortal && *exit.ExitCode == mortalStatus
	}
	return l.killed > 0
}

// stepsOf turns commands into steps, with the callers' own times. The log says only
// whether a command of unknown outcome took effect, which agent a release meant,
// and whether a spawn failed. It says nothing of order.
func stepsOf(commands []*logged) (steps []step) {
	for _, l := range commands {
		accepted := never
		if l.id != "" {
			accepted = l.accepted
		}
		if l.action == events.ActionRelease {
			steps = append(steps, step{l.name, bound, l.requested.Release.SpawnID, l.called, accepted})
			continue
		}
		id := l.requested.InvocationID
		steps = append(steps, step{l.name, claimed, id, l.called, accepted})
		if l.status == api.Completed {
			steps = append(steps, step{l.name, listed, id, l.called, l.ended})
		}
		// The name is freed once: after the first thing that could free it, and before the first proof.
		free := step{l.name, freed, id, never, never}
		if l.mortal || l.failed() {
			free.from = l.called
		} else if l.killed > 0 {
			free.from = l.killed
		}
		for _, release := range l.releases {
			free.from = min(free.from, release.called)
			if release.status == api.Completed {
				free.to = min(free.to, release.ended)
			}
		}
		if free.from != never {
			steps = append(steps, free)
		}
	}
	return steps
}

func (r *trial) checkLinearizable(steps []step) {
	ops := operations(steps)
	switch porcupine.CheckOperationsTimeout(nameModel, ops, rig.Patience) {
	case porcupine.Ok:
	case porcupine.Unknown:
		r.T.Errorf("porcupine did not decide on %d steps in %s", len(ops), rig.Patience)
	case porcupine.Illegal:
		_, info := porcupine.CheckOperationsVerbose(nameModel, ops, rig.Patience)
		dir, err := os.MkdirTemp("", "chaos") // it is for reading after the test
		picture := filepath.Join(dir, "history.html")
		if err == nil {
			err = porcupine.VisualizePath(nameModel, info, picture)
		}
		r.violated("the history is not linearizable: see %s (%v)", picture, err)
	}
}

package supervisor

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

// markOf is the environment entry of a launch's processes. The machine id makes it
// unguessable. The server knows both parts, so the mark outlasts the data directory.
func markOf(machineID, agentID string) string {
	return "MUSTER_LAUNCH=" + machineID + "." + agentID
}

// TakeBack records which installation this is, and resumes watching the agents in the data directory. Damage to
// one agent's files does not keep the others from being taken back.
func (s *Supervisor) TakeBack(witness events.Witness) ([]*Agent, error) {
	s.witness = witness
	entries, err := os.ReadDir(s.agentDir(""))
	if err != nil {
		return nil, err
	}
	var agents []*Agent
	for _, entry := range entries {
		if !entry.IsDir() || !validID(entry.Name()) {
			continue
		}
		a, err := s.load(entry.Name())
		if err != nil {
			return nil, err
		}
		if a.MarkGuessed && a.state.Shim.PID == 0 && a.state.Exit == nil && !a.shim.HasSocket() {
			// These files lead to no process. Skip the agent: the server knows its true mark, and will ask the
			// node to search by that.
			_ = os.Remove(a.shim.Dir) // It stays if the agent has left files in it.
			continue
		}
		agents = append(agents, a)
	}
	if err := s.archive.load(s.logDir(""), agents); err != nil {
		return nil, err
	}
	for _, a := range agents {
		s.watchers.Go(func() { a.watch(s.ctx) })
	}
	return agents, nil
}

// load reads what there is of an agent. It fails only on a file of a later release.
func (s *Supervisor) load(id string) (*Agent, error) {
	launch, launchErr := shim.ReadFile[Launch](filepath.Join(s.agentDir(id), launchFile))
	state, stateErr := shim.Handle{Dir: s.agentDir(id)}.Recorded()
	if tooNew, ok := errors.AsType[*shim.FormatError](errors.Join(launchErr, stateErr)); ok {
		return nil, tooNew
	}
	if launch.AgentID != id || launch.Mark == "" {
		// The server knows an agent by its id, and a stop needs nothing more.
		launch = Launch{Format: shim.Format, AgentID: id, Name: id, Mark: state.Mark, Answered: true}
	}
	if launch.Mark == "" {
		launch.Mark, launch.MarkGuessed = markOf(s.witness.MachineID, id), true
	}
	state.Agent = cmp.Or(state.Agent, launch.Process)
	a := s.newAgent(launch)
	a.learn(state)
	a.Initial = a.status()
	return a, nil
}

// Recover takes on a launch that the server knows and the node has no record of. If its
// processes are found it goes on as if it had never been lost. If not, its exit follows.
func (s *Supervisor) Recover(launch Launch, trace wire.Trace) (*Agent, error) {
	if err := checkID(launch.AgentID); err != nil {
		return nil, err
	}
	launch.Format, launch.Mark = shim.Format, markOf(trace.Witness.MachineID, launch.AgentID)
	a := s.newAgent(launch)
	a.unrecorded = true
	if trace.PID > 0 && trace.Witness.Table == s.witness.Table {
		a.learn(shim.State{Agent: proc.OfThisBoot(trace.PID)})
	}
	s.archive.remove(a.logDir)
	s.watchers.Go(func() { a.watch(s.ctx) })
	return a, nil
}

// MayHaveStarted reports whether a repeated grant may already have been used to start a process.
func (s *Supervisor) MayHaveStarted(agentID string, trace wire.Trace) bool {
	if trace.Witness != s.witness || checkID(agentID) != nil {
		return true
	}
	if _, err := os.Lstat(s.logDir(agentID)); err == nil {
		return true
	}
	mark := markOf(s.witness.MachineID, agentID)
	itsShim, shimErr := shim.MarkOfShim(mark).Leader()
	members, err := proc.Family{Mark: proc.Mark(mark)}.Members()
	return shimErr != nil || err != nil || itsShim.PID != 0 || len(members) > 0
}

// leader is Mark.Leader, tried until the process table can be read.
func (a *Agent) leader(mark proc.Mark) proc.ID {
	for {
		if id, err := mark.Leader(); err == nil || !pause(a.sup.ctx, retryAfter) {
			return id
		}
	}
}

package machine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

func TestManyOwnedAgentsEndOverSeveralCommitsAndACrash(t *testing.T) {
	t.Parallel()
	const children, largestCommit = 1100, 1000
	s := newStage(t)
	s.do("node n1")
	s.do("identity boss")
	boss, link := s.outcome.ID, s.nodes["n1"].link
	for i := range children {
		name := fmt.Sprint("w", i)
		s.invoke(dispatcher.Invoke{Action: "spawn", CallerID: boss, Input: fmt.Appendf(nil, `{"name":%q,"cli":"sh","owned":true,"stable_ms":0}`, name)})
		id := s.outcome.ID
		s.step(machine.Received{Link: link, Frame: &wire.AgentRegister{Name: name, InvocationID: id}})
		if i%10 != 0 {
			s.step(machine.Received{Link: link, Frame: &wire.Result{InvocationID: id, Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})}})
		}
	}
	stops := func() (count int) {
		for _, e := range s.log {
			if stop, ok := e.Data.(*events.AgentStopRequested); ok && stop.Reason == events.StopOwnerExited {
				count++
			}
		}
		return count
	}

	// The server dies with only the first of the commits stored.
	before := len(s.log)
	s.do(`release {"name":"boss","delete_agent":true}`)
	s.log = s.log[:s.log[before].CommitEnd]
	if stops() == 0 || stops() == children {
		t.Fatalf("the first commit has %d of %d stops", stops(), children)
	}
	s.start()
	if stops() != children {
		t.Errorf("%d of %d children are being stopped", stops(), children)
	}
	if slices.ContainsFunc(s.log, func(e events.Event) bool { return e.CommitEnd-e.Sequence >= largestCommit }) {
		t.Error("a commit is larger than the log takes")
	}
}

package machine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

// BenchmarkExitWithSpawnsQueued times the writer from an exit to the next spawn's dispatch, with a queue of
// constant length.
func BenchmarkExitWithSpawnsQueued(b *testing.B) {
	const queued = 1000
	s := newStage(b)
	s.do(`node n1 {"max_agents":1}`)
	link, asked := s.nodes["n1"].link, 0
	var next events.InvocationRef
	note := func(effects machine.Effects) {
		for _, e := range effects.Events {
			if dispatched, ok := e.Data.(*events.InvocationDispatched); ok {
				next = dispatched.InvocationRef
			} else if registered, ok := e.Data.(*events.AgentRegistered); ok {
				next.AgentID = registered.AgentID
			}
		}
	}
	spawn := func() {
		asked++
		input := wire.JSON(api.SpawnInput{Name: fmt.Sprint("a", asked), Harness: "sh", Queue: true})
		command, refusal := dispatcher.Invoke{Action: events.ActionSpawn, Input: input}.Command()
		if refusal != nil {
			b.Fatal(refusal)
		}
		drive(s, machine.Request{Command: command}, note)
	}
	for range 1 + queued {
		spawn()
	}

	var spent time.Duration
	for b.Loop() {
		drive(s, machine.Received{Link: link, Frame: &wire.AgentRegister{Name: next.AgentName, InvocationID: next.InvocationID}}, note)
		drive(s, machine.Received{Link: link, Frame: &wire.Result{InvocationID: next.InvocationID, Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})}}, note)
		ended, began := next, time.Now()
		drive(s, machine.Received{Link: link, Frame: &wire.AgentDeregister{AgentID: next.AgentID, Exit: &wire.Exit{Code: new(0)}}}, note)
		if spent += time.Since(began); next == ended {
			b.Fatal("no spawn followed the exit")
		}
		spawn()
	}
	b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "ns/exit")
}

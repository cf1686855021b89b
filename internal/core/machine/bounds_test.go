package machine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

func TestLargeSpawnsGoOutAsTheNodeTakesThemUp(t *testing.T) {
	const spawns = 8
	s := newStage(t)
	s.do("node n1")
	s.quiet = false
	for i := range spawns {
		s.do(fmt.Sprintf(`spawn {"name":"w%d","cli":"sh","task":%q}`, i+1, strings.Repeat("x", 500_000)))
	}
	sent := func() int { return strings.Count(s.transcript.String(), "→ n1 spawn:sh") }
	for taken := range spawns {
		if ahead := sent() - taken; ahead < 1 || ahead > 3 {
			t.Fatalf("with %d spawns taken up, %d have been sent", taken, sent())
		}
		s.do(fmt.Sprintf(`n1 agent.register {"id":"r","name":"w%d","invocation_id":"inv%[1]d"}`, taken+1))
	}
}

func TestSpawnsBehindADeafNodeMoveOnWithTheRest(t *testing.T) {
	s := newStage(t)
	s.do("node deaf")
	for i := range 6 {
		s.do(fmt.Sprintf(`spawn {"name":"w%d","cli":"sh","queue":true,"task":%q}`, i+1, strings.Repeat("x", 500_000)))
	}
	s.do("advance 6s")
	if requeued := s.count(events.TypeInvocationRequeued); requeued != 6 {
		t.Errorf("%d of 6 spawns were taken back", requeued)
	}
}

func (s *stage) count(of events.Type) (n int) {
	for _, e := range s.log {
		if e.Type() == of {
			n++
		}
	}
	return n
}

func TestTheNearestMissesComeFirstAndTheRestAreCounted(t *testing.T) {
	s := newStage(t)
	for i := range 26 {
		s.do(fmt.Sprint("node n", i))
	}
	s.do(`node only {"max_agents":1,"capabilities":[{"name":"spawn:rare"}]}`)
	s.do(`spawn {"name":"w1","cli":"rare"}`)
	s.do(`spawn {"name":"w2","cli":"rare","queue":true}`)
	waiting := s.log[len(s.log)-1].Data.(*events.InvocationWaiting)
	if first := waiting.PassedOver[0]; first.NodeName != "only" || first.Reason != api.ReasonFull || len(waiting.PassedOver) != 20 || waiting.Unlisted != 7 {
		t.Errorf("got %+v", waiting)
	}
}

func TestEmptySpellingsOfEnvDoNotGrowTheEvent(t *testing.T) {
	s := newStage(t)
	s.do(`node n1 {"capabilities":[{"name":"spawn:sh","metadata":{"allow_env":["*"]}}]}`)
	var empty strings.Builder
	for i := range 40 {
		fmt.Fprintf(&empty, `,"e%snv":null`, strings.Repeat("_", i+1))
	}
	s.do(fmt.Sprintf(`spawn {"name":"w1","cli":"sh","env":{%q:"v"}%s}`, strings.Repeat("N", 250_000), &empty))
	if requested := s.log[len(s.log)-2].Data.(*events.InvocationRequested); len(requested.Input) > 300_000 {
		t.Errorf("the event's input has %d bytes", len(requested.Input))
	}
}

package verify_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// lists are a server's answers. As on a busy server, each reflects a later sequence than the one before.
type lists struct {
	nodes         api.Envelope[[]api.Node]
	roster, exits api.Envelope[[]api.Agent]
	// newer and older are two pages.
	newer, older api.Envelope[[]api.Invocation]
	log          []events.Event
}

// busyLists folds a log with the real read models, and takes a list from them now and then.
func busyLists(t *testing.T) *lists {
	store, err := projections.Open(projections.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	state, err := projections.Load(store)
	if err != nil {
		t.Fatal(err)
	}
	folded := func(l *log) {
		if err := state.Replay(l.events[state.Head().Sequence:]); err != nil || state.Flush() != nil {
			t.Fatal(err, state.Err())
		}
	}
	s, l := new(lists), newLog()
	folded(l.releasing("a").commit(exited("a", events.ExitReleased), released("a", "node_1")).running("b"))
	coming := events.JobRef{NodeRef: events.NodeRef{NodeID: "node_2", NodeName: "p-1"}, JobID: "job_1", Kind: events.JobCreate, Pool: "p"}
	folded(l.commit(&events.PoolSaved{PoolSpec: events.PoolSpec{Name: "p", MaxNodes: 1}}, &events.ProvisionerHealthy{Pool: "p"},
		&events.JobRequested{JobRef: coming}, &events.AgentDeferred{IdentityRef: events.IdentityRef{AgentID: "agt_e", AgentName: "e"}, Input: []byte("{}")}))
	s.nodes = envelope(store.Nodes())
	folded(l.starting("c"))
	s.roster = envelope(store.Roster(""))
	folded(l.commit(spawn("d")))
	s.newer = envelope(store.Invocations(projections.InvocationFilter{}, projections.Page{Limit: 3})) // rel_a, inv_d, inv_c
	folded(l.commit(failed("d")))
	s.older = envelope(store.Invocations(projections.InvocationFilter{}, projections.Page{Limit: 3, Before: s.newer.Next}))
	folded(l.commit(exited("b", events.ExitCrashed), spawn("e"), dispatched("e"), registered("e")))
	s.exits = envelope(store.ExitedAgents("", projections.Page{Limit: 3}))
	s.log = l.commit(offline()).events
	return s
}

func envelope[T any](list projections.List[T], err error) api.Envelope[[]T] {
	return api.Envelope[[]T]{OK: err == nil, Data: list.Items, Sequence: list.Sequence, Next: list.Next}
}

func (s *lists) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	end := s.log[len(s.log)-1]
	switch path, q := r.URL.Path, r.URL.Query(); {
	case path == "/v1/nodes":
		_, _ = w.Write(wire.JSON(s.nodes))
	case path == "/v1/agents" && q.Has("status"):
		_, _ = w.Write(wire.JSON(s.exits))
	case path == "/v1/agents":
		_, _ = w.Write(wire.JSON(s.roster))
	case path == "/v1/invocations" && q.Has("before"):
		_, _ = w.Write(wire.JSON(s.older))
	case path == "/v1/invocations":
		_, _ = w.Write(wire.JSON(s.newer))
	default:
		_, _ = w.Write(wire.JSON(api.Envelope[api.EventPage]{OK: true, Data: api.EventPage{Events: s.log, Next: end.Cursor(), Latest: end.Sequence}}))
	}
}

func (s *lists) check(t *testing.T) (violations string, compared int) {
	server := httptest.NewServer(s)
	defer server.Close()
	c, err := client.New(client.Config{URLs: []string{server.URL}})
	if err != nil {
		t.Fatal(err)
	}
	report, err := verify.Served(t.Context(), c, verify.DefaultGrace)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range report.Findings {
		if f.Severity == verify.Violation {
			violations += f.String() + "\n"
		}
	}
	return violations, report.Compared
}

func TestEachListIsComparedAtItsOwnSequence(t *testing.T) {
	if violations, compared := busyLists(t).check(t); violations != "" || compared != 12 {
		t.Errorf("%d rows compared\n%s", compared, violations)
	}
}

func TestAListThatDiffersFromTheLogIsFound(t *testing.T) {
	for says, spoil := range map[string]func(*lists){
		"node node_1 is served as":            func(s *lists) { s.nodes.Data[0].ActiveAgents++ },
		"node node_1 is not listed":           func(s *lists) { s.nodes.Data = nil },
		"node node_1 is listed twice":         func(s *lists) { s.nodes.Data = append(s.nodes.Data, s.nodes.Data[0]) },
		"no commit of the log ends there":     func(s *lists) { s.nodes.Sequence-- },
		"agt_c is served as":                  func(s *lists) { s.roster.Data[1].Status = api.AgentActive },
		"agt_z is listed twice, or is not":    func(s *lists) { s.roster.Data[1].ID = "agt_z" },
		"rel_a is not served as the log":      func(s *lists) { s.newer.Data[0].Output = []byte("{}") },
		"inv_c is not served as the log":      func(s *lists) { s.newer.Data[2].Status = api.Pending },
		"inv_d is served as ended":            func(s *lists) { s.newer.Data[1].Status = api.Failed },
		"inv_c is served in a state":          func(s *lists) { s.newer.Data[2].Status = api.Completed },
		"inv_b is not served as the log":      func(s *lists) { s.older.Data[0].Status = api.Dispatched },
		"inv_c is not listed":                 func(s *lists) { s.newer.Data = s.newer.Data[:2] },
		"inv_a is not listed":                 func(s *lists) { s.older.Data = s.older.Data[:1] },
		"inv_c is listed twice":               func(s *lists) { s.older.Data = append(s.older.Data, s.newer.Data[2]) },
		"agt_b is not served as the log":      func(s *lists) { s.exits.Data[0].Exit.Confirmed = false },
		"agt_a is not listed":                 func(s *lists) { s.exits.Data = s.exits.Data[:1] },
		"agt_z is served in a state that the": func(s *lists) { s.exits.Data = append(s.exits.Data, api.Agent{ID: "agt_z"}) },
	} {
		s := busyLists(t)
		spoil(s)
		if violations, _ := s.check(t); !strings.Contains(violations, says) {
			t.Errorf("want %q, got:\n%s", says, violations)
		}
	}
}

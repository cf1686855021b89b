package feed_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/testing/servertest"
)

// stream reads server-sent events.
type stream struct {
	t     *testing.T
	lines *bufio.Scanner
	// lastID is what a browser would send as Last-Event-ID.
	lastID string
}

func subscribe(t *testing.T, c servertest.Caller, query string) *stream {
	t.Helper()
	resp := c.With("Accept", "text/event-stream").Open(http.MethodGet, "/v1/events?"+query, "")
	t.Cleanup(func() { resp.Body.Close() })
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		t.Fatalf("no stream: %s", resp.Status)
	}
	return &stream{t: t, lines: bufio.NewScanner(resp.Body)}
}

func (s *stream) data() string {
	s.t.Helper()
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); field {
		case "id":
			s.lastID = value
		case "data":
			return value
		}
	}
	s.t.Fatalf("the stream ended: %v", s.lines.Err())
	return ""
}

func (s *stream) next() (e events.Event) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.data()), &e); err != nil || s.lastID != e.Cursor().String() {
		s.t.Fatalf("%+v came with the id %s: %v", e, s.lastID, err)
	}
	return e
}

func (s *stream) endsWith(code fault.Code) {
	s.t.Helper()
	if last := s.data(); !strings.Contains(last, `"code":"`+string(code)) {
		s.t.Fatalf("the stream went on with %s", last)
	}
	for s.lines.Scan() {
		if s.lines.Text() != "" {
			s.t.Fatalf("after its error, the stream said %q", s.lines.Text())
		}
	}
}

func typesOf(all []events.Event) string {
	var types []string
	for _, e := range all {
		types = append(types, string(e.Type()))
	}
	return strings.Join(types, " ")
}

func TestFiltersAndScopesSelectEvents(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	alpha, beta := w.Node("alpha"), w.Node("beta")
	first := w.Spawn(alpha, "w")
	alpha.Exit(first.AgentID, 0)
	second := w.Spawn(beta, "w")
	w.Enrol("gone")
	servertest.Data[api.RemovedNode](w.Delete("/v1/nodes/gone"))
	narrowed := func(name string, filters events.ObserverFilters) servertest.Caller {
		in := api.NewObserverToken{Name: name, Scopes: []string{api.ScopeStream, api.ScopeAgents}, Filters: filters}
		return s.As(servertest.Data[api.ObserverToken](w.Post("/v1/observer-tokens", in)).Token)
	}

	const spawn, started = "invocation.requested invocation.dispatched agent.registered agent.started invocation.completed", "agent.registered agent.started"
	for i, c := range []struct {
		caller servertest.Caller
		query  client.EventQuery
		want   string
	}{
		{w.Caller, client.EventQuery{Types: []events.Type{"agent.exited", "node.status.*"}, Limit: 1}, "node.status.online node.status.online agent.exited"},
		{w.Caller, client.EventQuery{Agent: "w"}, spawn + " agent.exited " + spawn},
		{w.Caller, client.EventQuery{Agent: second.AgentID}, spawn},
		{w.Caller, client.EventQuery{Invocation: servertest.Data[api.Agent](w.Get("/v1/agents/w")).InvocationID}, spawn},
		{w.Caller, client.EventQuery{Node: "beta", Types: []events.Type{"agent.*"}}, started},
		{w.Caller, client.EventQuery{Node: alpha.ID, Types: []events.Type{"agent.*"}}, started + " agent.exited"},
		{w.Caller, client.EventQuery{Node: "gone"}, "node.enrolled node.removed"},
		{w.Observer("nodes", api.ScopeStream, api.ScopeNodes), client.EventQuery{Node: "beta"}, "node.enrolled node.updated node.status.online"},
		{w.Observer("activity", api.ScopeStream, api.ScopeActivity), client.EventQuery{Types: []events.Type{"agent.*", "token.*"}}, "agent.exited"},
		{narrowed("one", events.ObserverFilters{AgentIDs: []string{second.AgentID}}), client.EventQuery{}, started},
		{narrowed("exits", events.ObserverFilters{EventTypes: []string{"agent.exited"}}), client.EventQuery{}, "agent.exited"},
		{narrowed("future", events.ObserverFilters{CreatedAfter: events.At(time.Now().Add(time.Hour))}), client.EventQuery{}, ""},
	} {
		if got := typesOf(c.caller.Events(c.query)); got != c.want {
			t.Errorf("row %d: got %q, want %q", i, got, c.want)
		}
	}
}

func TestACursorThatTheLogCannotContinueIsRefused(t *testing.T) {
	s := servertest.Start(t)
	w, other := s.Workspace("a"), s.Workspace("b")
	foreign := servertest.Data[api.EventPage](other.Get("/v1/events?after=latest")).Next.String()
	for _, c := range []servertest.Caller{w.Caller, w.With("Accept", "text/event-stream")} {
		c.Get("/v1/events?after=-1").Refused(fault.InvalidCursor)
		c.Get("/v1/events?after=1000").Refused(fault.CursorAhead, "list again")
		c.Get("/v1/events?after="+foreign).Refused(fault.CursorMismatch, "list again")
		c.With("Last-Event-ID", foreign).Get("/v1/events?after=0").Refused(fault.CursorMismatch)
	}
}

func TestALongPollFollowsOnFromAList(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	listed := w.Get("/v1/agents").Sequence
	query := fmt.Sprintf("/v1/events?type=identity.*&after=%d&wait=", listed)
	if idle := servertest.Data[api.EventPage](w.Get(query + "1")); idle.Events == nil || len(idle.Events) > 0 || idle.Next.Sequence != listed || idle.Next.EventID == "" {
		t.Errorf("with nothing new: %+v", idle)
	}
	polled := make(chan servertest.Reply, 1)
	go func() { polled <- w.Get(query + "60000") }()
	w.Enrol("not asked for")
	w.Identity("boss")
	if page := servertest.Data[api.EventPage](<-polled); typesOf(page.Events) != "identity.registered" || page.Next != page.Events[0].Cursor() {
		t.Errorf("the poll gave %+v", page)
	}
}

func TestAStreamResumesAfterAThousandExitsAndARestart(t *testing.T) {
	const exits, callers = 1000, 50
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	const query = "after=latest&type=agent.exited"
	live := subscribe(t, w.Caller, query)
	n.Exit(w.Spawn(n, "first").AgentID, 0)
	last := live.next()

	n.Obey()
	var work sync.WaitGroup
	for caller := range callers {
		work.Go(func() {
			for i := range exits / callers {
				name := fmt.Sprint("w", caller, "-", i)
				servertest.Data[api.Invocation](w.Post("/v1/agents/spawn?wait=60000", api.SpawnInput{Name: name, Harness: servertest.Harness}))
				if reply := w.Delete("/v1/agents/" + name); !reply.OK {
					t.Error(reply.Body)
				}
			}
		})
	}
	work.Wait()
	s.Restart()

	resumed, seen := subscribe(t, w.With("Last-Event-ID", live.lastID), query), map[string]bool{}
	for range exits {
		e := resumed.next()
		if e.Sequence <= last.Sequence || seen[e.Refs().AgentName] {
			t.Fatalf("%+v follows %+v", e, last)
		}
		last, seen[e.Refs().AgentName] = e, true
	}
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	agent := w.Spawn(n, "w")
	const query = "after=latest&type=node.*"
	revoked := subscribe(t, w.Observer("revoked", api.ScopeStream, api.ScopeNodes), query)
	rotated := subscribe(t, w.Observer("rotated", api.ScopeStream, api.ScopeNodes), query)
	hosted := subscribe(t, s.As(agent.Token), query)
	w.Delete("/v1/observer-tokens/revoked")
	w.Post("/v1/observer-tokens/rotated/rotate", "")
	n.Exit(agent.AgentID, 0)
	w.Enrol("secret")
	revoked.endsWith(fault.Unauthorized)
	rotated.endsWith(fault.Unauthorized)
	hosted.endsWith(fault.AgentTokenInvalid)

	// On a slow machine the token may expire before it is made or used. It is refused all the same.
	brief := w.Post("/v1/observer-tokens", api.NewObserverToken{Name: "brief", Scopes: []string{api.ScopeStream}, ExpiresAt: events.At(time.Now().Add(time.Second))})
	if brief.OK {
		s.As(servertest.Data[api.ObserverToken](brief).Token).Get("/v1/events?wait=60000").Refused(fault.Unauthorized, "expired")
	}
}

func TestASubscriberThatStopsReadingIsDroppedAlone(t *testing.T) {
	const identities = 24 // more bytes than the sockets' buffers hold, or one page
	s := servertest.Start(t, func(c *server.Config) { c.WriteTimeout = 3 * time.Second })
	w := s.Workspace("a")
	subscribe(t, w.Caller, "type=identity.*")
	for i := range identities {
		servertest.Data[struct{}](w.Post("/v1/agents", api.NewIdentity{Name: fmt.Sprint(i), Metadata: map[string]json.RawMessage{
			"notes": slices.Concat([]byte(`"`), slices.Repeat([]byte("x"), 400<<10), []byte(`"`)),
		}}))
	}
	page := servertest.Data[api.EventPage](w.Get("/v1/events?type=identity.*"))
	if n := len(page.Events); n == 0 || n == identities || page.Next != page.Events[n-1].Cursor() {
		t.Errorf("a page of large events has %d, and ends at %s", n, page.Next)
	}
	s.AwaitLog("dropping a subscriber that does not read")
}

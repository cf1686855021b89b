package events_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/eventtest"
)

// stored is an event as logs hold it. Every release must read it, and write it the same.
const stored = `{"specversion":"1.0","id":"01KD8Z5J4M7Q2X9B3T6VWYHN0C","source":"/muster/workspaces/ws_1","type":"agent.exited",` +
	`"time":"2026-03-14T09:26:53.500Z","sequence":"00000000000000000042","commitend":"00000000000000000043","requestid":"req_1",` +
	`"data":{"agent_id":"agt_1","agent_name":"w1","node_id":"node_1","invocation_id":"inv_1","reason":"completed","confirmed":true,` +
	`"exit_code":0,"ran_ms":3012,"log_tail":"é <ok>","metadata":{"fleet":{"node_id":"node_1","invocation_id":"inv_1"}}}}`

func decode(t testing.TB, text string) (e events.Event) {
	t.Helper()
	if err := e.UnmarshalJSON([]byte(text)); err != nil {
		t.Fatalf("%v, in %s", err, text)
	}
	return e
}

func encode(t testing.TB, e events.Event) string {
	t.Helper()
	b, err := e.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func TestStoredForm(t *testing.T) {
	e := decode(t, stored)
	if e.Workspace != "ws_1" || e.CommitEnd != 43 || e.Cursor().String() != "42-01KD8Z5J4M7Q2X9B3T6VWYHN0C" ||
		e.Refs() != (events.Refs{AgentID: "agt_1", AgentName: "w1", NodeID: "node_1", InvocationID: "inv_1"}) {
		t.Errorf("decoded %+v with %+v", e, e.Refs())
	}
	if got := encode(t, e); got != stored {
		t.Errorf("got  %s\nwant %s", got, stored)
	}
}

func TestEveryTypeSurvivesARoundTrip(t *testing.T) {
	for _, want := range eventtest.Full() {
		if got := decode(t, encode(t, want)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", want.Type(), got.Data, want.Data)
		}
	}
}

func TestTypesAreDistinctAndSafeInASubject(t *testing.T) {
	safe, seen := regexp.MustCompile(`^[a-z_]+(\.[a-z_]+)+$`), map[events.Type]bool{}
	for _, p := range events.Catalogue() {
		if name := p.EventType(); seen[name] || !safe.MatchString(string(name)) {
			t.Errorf("%T has the type %q, which is taken or malformed", p, name)
		}
		seen[p.EventType()] = true
	}
}

func TestWhatALaterReleaseAddsIsTolerated(t *testing.T) {
	wider := strings.NewReplacer(`"requestid"`, `"region":"eu","requestid"`, `"ran_ms"`, `"cpu":{"ms":1},"ran_ms"`).Replace(stored)
	if got := encode(t, decode(t, wider)); got != stored {
		t.Errorf("unknown fields changed the event to %s", got)
	}
	future := strings.Replace(wider, "agent.exited", "agent.evicted", 1)
	e := decode(t, future)
	if _, unknown := e.Data.(*events.Unknown); !unknown || e.Type() != "agent.evicted" || e.Refs() != (events.Refs{}) {
		t.Errorf("an unknown type decoded to %#v", e.Data)
	}
	if got, want := encode(t, e), strings.Replace(future, `"region":"eu",`, "", 1); got != want {
		t.Errorf("its data was not kept:\ngot  %s\nwant %s", got, want)
	}
}

func TestMalformedEventsAreRefused(t *testing.T) {
	for old, with := range map[string]string{
		`"1.0"`:                  `"0.3"`,
		`"id"`:                   `"no"`,
		`"type"`:                 `"no"`,
		`"data"`:                 `"no"`,
		`"commitend"`:            `"no"`,
		`/muster/`:               `/other/`,
		`"00000000000000000042"`: `"-1"`,
		`2026-03-14T`:            `yesterday`,
		`3012`:                   `"long"`,
		`}}}}`:                   `}`,
	} {
		if err := new(events.Event).UnmarshalJSON([]byte(strings.Replace(stored, old, with, 1))); err == nil {
			t.Errorf("accepted with %s in place of %s", with, old)
		}
	}
}

func TestTimeIsUTCWithThreeDecimals(t *testing.T) {
	local := time.Date(2026, 1, 1, 1, 0, 0, 999_999, time.FixedZone("", 2*60*60))
	if got, err := json.Marshal(events.At(local)); err != nil || string(got) != `"2025-12-31T23:00:00.000Z"` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestATimeAtTheEdgeOfTheCalendarCanBeReadBack(t *testing.T) {
	for typed, want := range map[string]string{
		"9999-12-31T23:59:59-01:00": "9999-12-31T23:59:59.999Z",
		"0000-01-01T00:00:00+01:00": "0000-01-01T00:00:00.000Z",
	} {
		with := func(instant string) string { return strings.Replace(stored, "2026-03-14T09:26:53.500Z", instant, 1) }
		if got := encode(t, decode(t, with(typed))); got != with(want) {
			t.Errorf("%s was written as %s", typed, got)
		}
	}
}

func TestMatches(t *testing.T) {
	for pattern, want := range map[string]bool{
		"node.status.online": true, "node.*": true, "node.status.*": true, "*": true,
		"node": false, "node.status": false, "agent.*": false, "": false,
	} {
		if got := events.TypeNodeOnline.Matches(pattern); got != want {
			t.Errorf("Matches(%q) = %t", pattern, got)
		}
	}
}

func TestParseCursor(t *testing.T) {
	const id = "01KD8Z5J4M7Q2X9B3T6VWYHN0C"
	for text, want := range map[string]events.Cursor{
		"": {}, "0": {}, "00000000000000000042": {Sequence: 42}, "42-" + id: {Sequence: 42, EventID: id},
		"42-" + strings.ToLower(id): {Sequence: 42, EventID: id},
	} {
		if got, err := events.ParseCursor(text); err != nil || got != want {
			t.Errorf("ParseCursor(%q) = %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"-1", "1.5", "42-", "42-" + id[1:], "-" + id, "now", "9223372036854775808"} {
		if _, err := events.ParseCursor(text); !errors.Is(err, fault.InvalidCursor) {
			t.Errorf("ParseCursor(%q): %v", text, err)
		}
	}
}

// Whatever decodes can be written again, and is then stable.
func FuzzEvent(f *testing.F) {
	f.Add([]byte(stored))
	f.Add([]byte(strings.Replace(stored, "agent.exited", "later", 1)))
	f.Add([]byte(strings.Replace(stored, "2026-03-14T09:26:53.500Z", "9999-12-31T23:59:59-01:00", 1)))
	for _, e := range eventtest.Full() {
		f.Add([]byte(encode(f, e)))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var e events.Event
		if e.UnmarshalJSON(bytes.Clone(input)) != nil {
			return
		}
		once := encode(t, decode(t, encode(t, e)))
		if twice := encode(t, decode(t, once)); twice != once {
			t.Errorf("%s became %s", once, twice)
		}
	})
}

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"", "7", "7-01KD8Z5J4M7Q2X9B3T6VWYHN0C", "7-", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var c, again events.Cursor
		if err := c.UnmarshalText([]byte(input)); err != nil {
			if !errors.Is(err, fault.InvalidCursor) {
				t.Errorf("untyped error %v", err)
			}
			return
		}
		text, err := c.MarshalText()
		if err := errors.Join(err, again.UnmarshalText(text)); err != nil || again != c {
			t.Errorf("%+v came back as %+v, %v", c, again, err)
		}
	})
}

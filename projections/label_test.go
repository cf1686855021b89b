package projections_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/projections"
)

// newFleet is a fold that has the nodes n0 and n1.
func newFleet(tb testing.TB) *postOffice {
	p := newPostOffice(tb)
	for _, name := range []string{"n0", "n1"} {
		p.emit(&events.NodeEnrolled{NodeRef: events.NodeRef{NodeID: "node_" + name, NodeName: name}, TokenHash: name})
	}
	return p
}

// launch takes the ith agent through its spawn. Even ones run on n0, and odd ones on n1.
func (p *postOffice) launch(i int, labels events.Labels) events.AgentRef {
	ref := events.AgentRef{AgentID: fmt.Sprintf("agt_%06d", i), AgentName: fmt.Sprint("w", i), NodeID: fmt.Sprint("node_n", i%2), InvocationID: fmt.Sprintf("inv_%06d", i)}
	spawn := events.InvocationRef{InvocationID: ref.InvocationID, AgentName: ref.AgentName, Action: events.ActionSpawn}
	p.emit(&events.InvocationRequested{InvocationRef: spawn, Spawn: &events.SpawnTerms{Labels: labels}})
	p.emit(&events.AgentRegistered{AgentRef: ref})
	p.emit(&events.AgentStarted{AgentRef: ref})
	p.emit(&events.InvocationCompleted{InvocationRef: spawn})
	return ref
}

// pages follows a list to its end, and returns the name of each item.
func pages[T any](p *postOffice, limit int, name func(T) string, read func(projections.Page) (projections.List[T], error)) (names []string) {
	for page := (projections.Page{Limit: limit}); ; {
		list, err := read(page)
		p.must(err)
		if len(list.Items) > limit {
			p.Fatalf("a page of %d has %d items", limit, len(list.Items))
		}
		for _, item := range list.Items {
			names = append(names, name(item))
		}
		if page.Before = list.Next; list.Next == "" {
			return names
		}
	}
}

func TestSelectingByIndexEqualsFilteringEverything(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 2)), newFleet(t)
	draw := func() events.Labels {
		labels := events.Labels{}
		for _, name := range []string{"a", "ab", "b"} { // Each name and value is a prefix of another.
			if random.IntN(2) == 0 {
				labels[name] = []string{"", "1", "12"}[random.IntN(3)]
			}
		}
		return labels
	}
	var all []events.Labels
	for i := range 120 {
		all = append(all, draw())
		if ref := p.launch(i, all[i]); i%3 == 0 {
			p.must(p.Flush()) // Its keys on the roster reach the disk, and must be taken away again.
			p.emit(&events.AgentExited{AgentRef: ref})
		}
	}
	p.must(p.Flush())

	for range 100 {
		wanted, limit := draw(), 1+random.IntN(9)
		var roster, onN1, exited, spawns []string
		for i, labels := range all {
			if name := fmt.Sprint("w", i); labels.Includes(wanted) {
				spawns = slices.Insert(spawns, 0, name)
				if i%3 == 0 {
					exited = slices.Insert(exited, 0, name)
				} else if roster = append(roster, name); i%2 == 1 {
					onN1 = append(onN1, name)
				}
			}
		}
		agents := func(f projections.AgentFilter) []string {
			f.Labels = wanted
			return pages(p, limit, func(a api.Agent) string { return a.Name }, func(page projections.Page) (projections.List[api.Agent], error) {
				return p.store.Agents(f, page)
			})
		}
		got := [][]string{
			agents(projections.AgentFilter{}), agents(projections.AgentFilter{Node: "n1"}), agents(projections.AgentFilter{Status: api.AgentExited}),
			pages(p, limit, func(v api.Invocation) string { return v.AgentName }, func(page projections.Page) (projections.List[api.Invocation], error) {
				return p.store.Invocations(projections.InvocationFilter{Labels: &wanted}, page)
			}),
		}
		if want := [][]string{roster, onN1, exited, spawns}; !reflect.DeepEqual(got, want) {
			t.Fatalf("%q in pages of %d selects\n%q, want\n%q", wanted, limit, got, want)
		}
	}
}

func TestUsageSumsTheAgentsThatRanSince(t *testing.T) {
	p := newFleet(t)
	exit := func(i int, labels events.Labels, ranMs int64) (at time.Time) {
		used := events.Usage{CPUMs: 10, PeakMemoryMB: ranMs, InputTokens: 100, OutputTokens: 5, CostUSD: 0.25}
		return time.Unix(int64(p.emit(&events.AgentExited{AgentRef: p.launch(i, labels), RanMs: ranMs, Usage: used})), 0)
	}
	t1 := events.Labels{"ticket": "T1", "team": "web"}
	exit(0, t1, 9000)
	since := exit(1, t1, 1000)
	exit(2, t1, 2000)
	exit(3, nil, 500)
	p.registerBoss() // An identity is no launch.
	p.launch(4, events.Labels{"ticket": "T2"})
	now := time.Unix(int64(p.Head().Sequence), 0) // Events are a second apart, so it registered 2 s ago.
	p.must(p.Flush())

	sumOfT1 := api.UsageGroup{Value: "T1", Launches: 2, RunMs: 3000, Usage: events.Usage{CPUMs: 20, PeakMemoryMB: 2000, InputTokens: 200, OutputTokens: 10, CostUSD: 0.5}}
	got, err := p.store.Usage("ticket", nil, since, now)
	if want := []api.UsageGroup{
		{Launches: 1, RunMs: 500, Usage: events.Usage{CPUMs: 10, PeakMemoryMB: 500, InputTokens: 100, OutputTokens: 5, CostUSD: 0.25}},
		sumOfT1, {Value: "T2", Launches: 1, Running: 1, RunMs: 2000},
	}; err != nil || !slices.Equal(got.Items, want) {
		t.Errorf("got %+v and %v, want %+v", got.Items, err, want)
	}
	if got, err = p.store.Usage("ticket", events.Labels{"team": "web"}, since, now); err != nil || !slices.Equal(got.Items, []api.UsageGroup{sumOfT1}) {
		t.Errorf("the team has %+v and %v", got.Items, err)
	}
}

func TestAgentsInASnapshotOfFormat3GainTheirParent(t *testing.T) {
	var snapshot bytes.Buffer
	rows := gzip.NewWriter(&snapshot)
	fmt.Fprint(rows, `
{"table":"agent","id":"agt_child","row":{"id":"agt_child","name":"child","spawn_id":"inv_1","callers":["agt_boss","agt_releaser"]}}
{"table":"agent","id":"agt_keyed","row":{"id":"agt_keyed","name":"keyed","spawn_id":"inv_2","callers":["","agt_releaser"]}}
{"table":"agent","id":"agt_unasked","row":{"id":"agt_unasked","name":"unasked","callers":["agt_releaser"]}}
{"table":"agent","id":"agt_later","row":{"id":"agt_later","name":"later","deferred":{"caller_id":"agt_boss"}}}`)
	p := newPostOffice(t)
	p.must(rows.Close())
	p.must(p.store.Import(&snapshot, events.Cursor{Sequence: 9}, 3))
	for id, want := range map[string]string{"agt_child": "agt_boss", "agt_keyed": "", "agt_unasked": "", "agt_later": "agt_boss"} {
		if a, err := p.store.AgentView(id); err != nil || a.ParentID != want {
			t.Errorf("%s has the parent %q (%v), want %q", id, a.ParentID, err, want)
		}
	}
}

// BenchmarkSelectTenByLabel should take about as long whatever the size of the roster.
func BenchmarkSelectTenByLabel(b *testing.B) {
	for _, size := range []int{2_000, 200_000} {
		p := newFleet(b)
		for i := range size {
			p.launch(i, events.Labels{"team": "web", "ticket": fmt.Sprint(i % (size / 10))}) // A ticket's ten are spread over the roster.
			if p.log = nil; i%1000 == 0 {
				p.must(p.Flush())
			}
		}
		p.must(p.Flush())
		for _, wanted := range []events.Labels{{}, {"team": "web"}} {
			b.Run(fmt.Sprintf("agents=%d/labels=%d", size, len(wanted)+1), func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					wanted["ticket"] = fmt.Sprint(i * 7919 % (size / 10))
					if list, err := p.store.Agents(projections.AgentFilter{Labels: wanted}, projections.Page{}); err != nil || len(list.Items) != 10 {
						b.Fatalf("selected %d: %v", len(list.Items), err)
					}
				}
			})
		}
	}
}

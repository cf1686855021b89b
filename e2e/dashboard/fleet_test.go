package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/testing/browser"
	"github.com/muster/muster/internal/testing/rig"
)

var (
	fleetNodes  = flag.Int("nodes", 4, "the nodes of the large fleet")
	fleetAgents = flag.Int("agents", 1200, "its agents, from 1,200 to 11,000")
	busyEvents  = flag.Int("events", 75, "the events that each view is watched for, at 50 a second")
)

// failures is how many spawns of the large fleet failed, before all the others. It is more than a page.
const failures = 60

// fleet is a large workspace of simulated nodes, whose agents are called standing-1, standing-2 and so on.
type fleet struct {
	*client.Client
	// url is a proxy that counts the page's reads of lists, and those that ask for the whole of one.
	url, key       string
	lists, unpaged atomic.Int64
	lifecycle      int
}

func startFleet(t *testing.T) *fleet {
	t.Helper()
	browser.Require(t)
	server := rig.New(t).Serve()
	nodes, err := bench.StartFleet(t.Context(), bench.Config{Server: client.Config{URLs: []string{server.URL}, Token: server.AdminToken}, Nodes: *fleetNodes})
	must(t, err)
	t.Cleanup(func() { nodes.Retire(context.WithoutCancel(t.Context())) })
	f := &fleet{key: nodes.Key()}
	f.Client, err = client.New(client.Config{URLs: []string{server.URL}, Token: f.key, RetryFor: rig.Patience})
	must(t, err)
	t.Cleanup(f.Close)

	each := func(n int, do func(i int) error) {
		var callers errgroup.Group
		callers.SetLimit(64)
		for i := range n {
			callers.Go(func() error { return do(i + 1) })
		}
		must(t, callers.Wait())
	}
	each(failures, func(i int) error {
		in := api.SpawnInput{Name: fmt.Sprint("doomed-", i), Harness: "bench", Tags: []string{"absent"}, Queue: true, StableMs: new(int64(0)), DeadlineMs: 100}
		if _, err := f.Spawn(t.Context(), in, nil); err == nil {
			return fmt.Errorf("%s was spawned", in.Name)
		}
		return nil
	})
	each(*fleetAgents, func(i int) error { return f.spawn(t.Context(), fmt.Sprint("standing-", i)) })

	proxy := forwardTo(func() string { return server.URL })
	f.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/v1/") {
		case "nodes", "agents", "invocations":
			if f.lists.Add(1); !r.URL.Query().Has("limit") {
				f.unpaged.Add(1)
			}
		}
		proxy.ServeHTTP(w, r)
	})
	return f
}

func (f *fleet) spawn(ctx context.Context, name string) error {
	_, err := f.Spawn(ctx, api.SpawnInput{Name: name, Harness: "bench", StableMs: new(int64(0))}, nil)
	return err
}

// churn spawns and releases agents until that has made at least this many events, at 50 a second.
func (f *fleet) churn(t *testing.T, events int) {
	t.Helper()
	const eventsOfALifecycle = 10
	pace := time.NewTicker(eventsOfALifecycle * time.Second / 50)
	defer pace.Stop()
	var lifecycles sync.WaitGroup
	for made := 0; made < events; made += eventsOfALifecycle {
		<-pace.C
		f.lifecycle++
		name := fmt.Sprint("passing-", f.lifecycle)
		lifecycles.Go(func() {
			err := f.spawn(t.Context(), name)
			if err == nil {
				_, err = f.Release(t.Context(), api.ReleaseInput{Name: name}, nil)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	lifecycles.Wait()
}

func (f *fleet) sequence(t *testing.T) uint64 {
	t.Helper()
	list, err := f.Nodes(t.Context(), client.NodeQuery{Name: "node-1"})
	must(t, err)
	return list.Sequence
}

func TestALargeFleet(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	visit := func(t *testing.T, address string) *browser.Page {
		t.Helper()
		p := browser.Open(t, f.url+"/ui/#/"+address)
		p.SignIn(f.key)
		return p
	}

	t.Run("the server filters and counts, and the address holds the view", func(t *testing.T) {
		p := visit(t, "invocations")
		p.Activate(".tabs button", fmt.Sprint("Failed", failures))
		p.Sees(".card > footer", "1–50 of 60")
		p.Activate("[data-key=Next]")
		p.Sees(".card > footer", "51–60 of 60")
		const names = "[...document.querySelectorAll('td.name')].map(cell => cell.textContent).join()"
		want := p.Eval(names)
		if strings.Count(want, "doomed") != 10 {
			t.Errorf("the second page of failures is %s", want)
		}
		isShown := fmt.Sprintf("%s === %q", names, want)

		p.Activate("td.name a")
		p.Sees("h1", "doomed")
		p.Eval("history.back()")
		p.Until(isShown)
		p.Do("opening the address anew", chromedp.Reload())
		p.Until(isShown)
		p.Sees("[aria-pressed=true]", "Failed")
		p.Eval("history.back()")
		p.Sees(".card > footer", "1–50 of 60")
		p.Fill("#filter", "doomed-37")
		p.Sees(".tabs button", "All1")
	})

	t.Run("the timeline's filter marks one agent", func(t *testing.T) {
		p := visit(t, "timeline")
		p.Sees(".bar")
		p.Fill("#filter", "standing-1177")
		p.Until("document.querySelectorAll('.bar.marked').length === 1 && document.querySelectorAll('.lane').length === 1")
		p.Sees(".bar.marked .label", "standing-1177")
		p.Sees(".bar.passed")
		p.Shot("timeline-crowded")
	})

	t.Run("events do not each cause a read", func(t *testing.T) {
		p := visit(t, "nodes")
		p.Sees("nav a")
		p.Eval(`new PerformanceObserver(tasks => tasks.getEntries().forEach(task => longest = Math.max(longest, task.duration))).observe({type: "longtask"})`)
		for _, view := range []string{"nodes", "agents", "invocations", "timeline"} {
			p.Eval("window.longest = 0")
			p.Visit(view)
			p.Sees("tbody tr, .bar")
			p.Sees("#status", "Live")
			began, reads, sequence := time.Now(), f.lists.Load(), f.sequence(t)
			f.churn(t, *busyEvents)
			reads, sequence = f.lists.Load()-reads, f.sequence(t)-sequence
			took := time.Since(began)
			elements, err := strconv.Atoi(p.Eval("document.querySelectorAll('*').length"))
			must(t, err)
			t.Logf("%s: %d events in %.1f s, %d reads of a list, %d elements, and the longest task over 50 ms took %s ms",
				view, sequence, took.Seconds(), reads, elements, p.Eval("longest"))

			// The view and the tab's count each make up to three reads in a load. Their rests start short.
			if most := int64(20 + 6*took.Seconds()); reads > most {
				t.Errorf("%s read lists %d times for %d events, want at most %d", view, reads, sequence, most)
			}
			if elements > 4000 {
				t.Errorf("%s has %d elements", view, elements)
			}
		}
		if n := f.unpaged.Load(); n > 0 {
			t.Errorf("the page read a whole list %d times", n)
		}
	})
}

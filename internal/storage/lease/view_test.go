package lease

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func server(name string) Server { return Server{URL: "http://" + name, Run: name, Warm: true} }

func (v *view) beat(times int, servers ...Server) {
	for range times {
		for _, s := range servers {
			v.renewed(s.URL, s)
		}
	}
}

func TestSilenceCountsOnlyWhileThisServerRenews(t *testing.T) {
	a, b, c := server("a"), server("b"), server("c")
	v := newView("a")
	v.claims["ws"] = claim{run: "b"}
	v.beat(1, a, b)
	v.beat(1000, c) // a is paused
	v.beat(expiryBeats, a)
	if _, live := v.owner("ws"); !live {
		t.Fatal("the lease ran out before its term")
	}
	v.beat(1, a)
	if owner, live := v.owner("ws"); live {
		t.Fatalf("%s owns the workspace after its term", owner.URL)
	}
}

func TestARestartEndsTheEarlierRunsLeaseAtOnce(t *testing.T) {
	v := newView("a")
	v.claims["ws"] = claim{run: "b"}
	v.beat(1, server("a"), server("b"), Server{URL: "http://b", Run: "b again"})
	if plan := v.plan([]string{"ws"}); !slices.Equal(plan.Own, []string{"ws"}) {
		t.Errorf("the warm server's plan is %+v", plan)
	}
}

func TestAServerThatIsLeavingIsGivenNothing(t *testing.T) {
	v, leaving := newView("b"), server("a")
	leaving.Leaving = true
	v.beat(settledBeats+1, leaving, server("b"))
	if plan := v.plan([]string{"x", "y", "z"}); len(plan.Own) != 3 || plan.Shed != "" {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestPlansSettleOnAnEvenLoad(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var servers []Server
		for i := range rapid.IntRange(1, 5).Draw(t, "servers") {
			servers = append(servers, server(fmt.Sprint(i)))
		}
		var ids []string
		claims := map[string]claim{}
		for i, holder := range rapid.SliceOfN(rapid.IntRange(0, 6), 0, 30).Draw(t, "holders") { // some are dead
			ids = append(ids, fmt.Sprint("ws", i))
			claims[ids[i]] = claim{run: fmt.Sprint(holder)}
		}
		var views []*view
		for _, s := range servers {
			v := newView(s.Run)
			v.claims = claims
			v.beat(settledBeats+1, servers...)
			views = append(views, v)
		}
		var loads []int
		var shed []string
		for range 2*len(ids) + 2 {
			owners := map[string]string{}
			loads, shed = nil, nil
			for _, v := range views {
				plan := v.plan(ids)
				for _, id := range plan.Own {
					if owners[id] != "" {
						t.Fatalf("%s and %s both plan to own %s", owners[id], v.self, id)
					}
					owners[id] = v.self
				}
				if loads = append(loads, len(plan.Own)); plan.Shed != "" {
					shed = append(shed, plan.Shed)
				}
			}
			for _, id := range ids {
				if claims[id] = (claim{run: owners[id]}); owners[id] == "" {
					t.Fatalf("nobody plans to own %s", id)
				} else if slices.Contains(shed, id) {
					claims[id] = claim{}
				}
			}
		}
		if len(shed) > 0 || slices.Max(loads)-slices.Min(loads) > 1 {
			t.Fatalf("the loads are %v, and %v still move", loads, shed)
		}
	})
}

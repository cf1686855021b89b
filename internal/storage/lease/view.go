package lease

import (
	"cmp"
	"maps"
	"slices"
)

// Server is one run of a muster server, as its lease describes it.
type Server struct {
	// URL is where the other servers reach it.
	URL string `json:"url"`
	// Run tells this process from an earlier one at the same URL.
	Run string `json:"run"`
	// Warm says that its read models have caught up, so it could take over at once.
	Warm bool `json:"warm,omitempty"`
	// Leaving says that it is stopping, and takes nothing more.
	Leaving bool `json:"leaving,omitempty"`
}

type peer struct {
	Server
	// silent counts this server's renewals since the peer last renewed. `age` counts them since the peer was first
	// seen.
	silent, age int
}

type claim struct {
	run      string // empty once released
	revision uint64
}

// view is the fold of the bucket, as one server has read it.
type view struct {
	self   string           // this server's run
	peers  map[string]*peer // by key, this server included
	claims map[string]claim // by workspace
}

func newView(self string) *view {
	return &view{self: self, peers: map[string]*peer{}, claims: map[string]claim{}}
}

// renewed folds a renewal. This server's own renewals are its only clock. They stop while it is paused or cut off,
// or while NATS holds an election, so no silence is counted against its peers then.
func (v *view) renewed(key string, s Server) {
	if s.Run == v.self {
		for _, p := range v.peers {
			p.silent++
			p.age++
		}
	}
	p := v.peers[key]
	if p == nil || p.Run != s.Run || p.silent > expiryBeats {
		p = new(peer)
		v.peers[key] = p
	}
	p.Server, p.silent = s, 0
}

// live returns the servers whose lease holds, by run.
func (v *view) live() map[string]*peer {
	live := map[string]*peer{}
	for _, p := range v.peers {
		if p.silent <= expiryBeats {
			live[p.Run] = p
		}
	}
	return live
}

func (v *view) owner(workspaceID string) (Server, bool) {
	run := v.claims[workspaceID].run
	for _, p := range v.peers {
		if p.Run == run && p.silent <= expiryBeats {
			return p.Server, true
		}
	}
	return Server{}, false
}

// Plan is what one server should do about the workspaces.
type Plan struct {
	// Own lists the workspaces that the server holds or should claim.
	Own []string
	// Vacant lists the workspaces that have no owner, and that another server should claim.
	Vacant []string
	// Shed is one of Own that it should hand over, to even the load.
	Shed string
}

// plan gives each workspace that has no owner to the server with the fewest.
// Servers with the same view reach the same plan, so they seldom race to claim.
func (v *view) plan(workspaceIDs []string) (plan Plan) {
	live, load := v.live(), map[string]int{}
	var vacant []string
	for _, id := range workspaceIDs {
		run := v.claims[id].run
		if load[run]++; live[run] == nil {
			vacant = append(vacant, id)
		} else if run == v.self {
			plan.Own = append(plan.Own, id)
		}
	}
	takers := slices.DeleteFunc(slices.Collect(maps.Values(live)), func(p *peer) bool { return p.Leaving })
	if slices.ContainsFunc(takers, func(p *peer) bool { return p.Warm }) {
		takers = slices.DeleteFunc(takers, func(p *peer) bool { return !p.Warm })
	}
	if len(takers) == 0 {
		return plan
	}
	lightest := func() *peer {
		return slices.MinFunc(takers, func(a, b *peer) int {
			return cmp.Or(cmp.Compare(load[a.Run], load[b.Run]), cmp.Compare(a.URL, b.URL))
		})
	}
	for _, id := range vacant {
		taker := lightest()
		if load[taker.Run]++; taker.Run == v.self {
			plan.Own = append(plan.Own, id)
		} else {
			plan.Vacant = append(plan.Vacant, id)
		}
	}
	if to := lightest(); len(vacant) == 0 && to.Warm && to.age >= settledBeats && len(plan.Own) >= load[to.Run]+2 {
		plan.Shed = plan.Own[len(plan.Own)-1]
	}
	return plan
}

package projections

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// Identity names the entry in an event that is the same whether or not it has a process.
func (a *Agent) Identity() events.IdentityRef {
	return events.IdentityRef{AgentID: a.ID, AgentName: a.Name}
}

// Membership returns the entry's membership of a channel, or nil.
func (a *Agent) Membership(channel string) *api.Membership {
	if i := slices.IndexFunc(a.Channels, func(m api.Membership) bool { return m.Name == channel }); i >= 0 {
		return &a.Channels[i]
	}
	return nil
}

func (a *Agent) channelKeys() (keys []string) {
	for _, m := range a.Channels {
		keys = append(keys, key("channel", m.Name, a.ID))
	}
	return keys
}

func (s *State) foldProfile(e events.Event) {
	switch d := e.Data.(type) {
	case *events.AgentUpdated:
		s.editAgent(e, d.AgentID, func(a *Agent) { a.Persona, a.Metadata = d.Persona, d.Metadata })
	case *events.AgentTokenRotated:
		s.editAgent(e, d.AgentID, func(a *Agent) {
			s.replaceBearer(a.TokenHash, d.TokenHash, bearer{events.TokenAgent, a.ID})
			a.TokenHash = d.TokenHash
		})
	case *events.ChannelJoined:
		s.editAgent(e, d.AgentID, func(a *Agent) {
			a.Channels = append(slices.Clip(a.Channels), api.Membership{ID: "ch_" + d.Channel, Name: d.Channel, Role: "member", JoinedAt: e.Time})
		})
	case *events.ChannelLeft:
		s.editAgent(e, d.AgentID, func(a *Agent) {
			a.Channels = slices.DeleteFunc(slices.Clone(a.Channels), func(m api.Membership) bool { return m.Name == d.Channel })
		})
	}
}

// Members lists the roster entries that have joined a channel, oldest entry first.
func (s *Store) Members(channel string) (List[api.Member], error) {
	return list(s, func(db pebble.Reader, out *List[api.Member]) error {
		return agents.scan(db, span{prefix: key("channel", channel)}, func(_ string, a *Agent) bool {
			if m := a.Membership(channel); m != nil {
				out.Items = append(out.Items, api.Member{AgentID: a.ID, AgentName: a.Name, Role: m.Role, JoinedAt: m.JoinedAt})
			}
			return true
		})
	})
}

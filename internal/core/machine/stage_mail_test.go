package machine_test

import (
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

func (s *stage) sendMessage(r dispatcher.SendMessage, object json.RawMessage) {
	s.must(json.Unmarshal(object, &r.NewMessage))
	if c, err := r.Command(); err != nil {
		s.say("= refused %s", fields(wire.JSON(err)))
	} else {
		s.request(c)
	}
}

// showMail prints the mailbox of an agent, by id, or of the workspace key.
func (s *stage) showMail(ownerID string) {
	mail, err := s.store.Mail(ownerID, 0, api.MaxDeliveries)
	if err != nil {
		s.say("%v", err)
		return
	}
	s.say("%d waiting", mail.Waiting())
	if gap := mail.Gap; gap.Last != 0 {
		s.say("%d missed overflowed=%d expired=%d, from %s", gap.Last, gap.Overflowed, gap.Expired, s.log[gap.After].Type())
	}
	for _, entry := range mail.Entries {
		e := s.log[entry.Event-1]
		about := e.Refs().AgentName
		if exit, ok := e.Data.(*events.AgentExited); ok {
			about += " " + string(exit.Reason)
		}
		s.say("%d %s %s", entry.Seq, e.Type(), about)
	}
}

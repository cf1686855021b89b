package projections

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/fault"
)

// Mail is part of a mailbox, as of one position in the log.
type Mail struct {
	Mailbox
	Entries []MailEntry
	// Sequence is the log position that it reflects.
	Sequence uint64
}

// MailEntry ties an entry's number in its mailbox (Seq) to the sequence of its event in the log (Event).
type MailEntry struct{ Seq, Event uint64 }

// Mail returns a mailbox with its first waiting entries after a number, at most
// limit. ownerID is "" for the workspace key. It fails with fault.AgentNotFound
// if the owner is not on the roster.
func (s *Store) Mail(ownerID string, after uint64, limit int) (Mail, error) {
	return lookup(s, func(db rows) (Mail, error) {
		m, err := mailboxes.read(db, mailboxID(ownerID))
		mail := Mail{Sequence: s.Checkpoint().Sequence}
		if err != nil || m == nil {
			return mail, cmp.Or(err, checkOwner(db, ownerID))
		}
		mail.Mailbox = *m
		for seq := min(max(after, m.Cleared), m.Last) + 1; seq <= m.Last && len(mail.Entries) < limit; seq++ {
			e, err := readEntry(db, m, seq)
			if err != nil {
				return mail, err
			}
			if !e.Acked {
				mail.Entries = append(mail.Entries, MailEntry{seq, e.Event})
			}
		}
		return mail, nil
	})
}

func checkOwner(db rows, ownerID string) error {
	if ownerID == "" {
		return nil
	}
	a, err := agents.read(db, ownerID)
	if err == nil && (a == nil || !a.OnRoster()) {
		return NoMailbox(ownerID)
	}
	return err
}

// NoMailbox is the refusal of an owner that is not on the roster.
func NoMailbox(ownerID string) *fault.Error {
	return fault.New(fault.AgentNotFound, "%.128s is not on the roster, so it has no mailbox", ownerID)
}

func readEntry(db rows, m *Mailbox, seq uint64) (*entry, error) {
	e, err := entries.read(db, m.entryID(seq))
	if err == nil && e == nil {
		return nil, m.lacks(seq)
	}
	return e, err
}

// MailboxesOn returns the mailboxes that have something for a node's agents.
func (s *Store) MailboxesOn(nodeID string) ([]*Mailbox, error) {
	return query(s, func(db pebble.Reader) ([]*Mailbox, error) { return waitingMailboxes(db, key("waiting", nodeID)) })
}

func waitingMailboxes(db pebble.Reader, prefix string) (found []*Mailbox, err error) {
	err = mailboxes.scan(db, span{prefix: prefix}, func(_ string, m *Mailbox) bool {
		found = append(found, m)
		return true
	})
	return found, err
}

// OldestMailed returns the lowest sequence that a mailbox points to, or will
// point to: the log must keep that event and all later ones.
func (s *Store) OldestMailed() (uint64, error) {
	return query(s, func(db pebble.Reader) (uint64, error) {
		at, err := readCheckpoint(db)
		waiting, scanErr := waitingMailboxes(db, key("waiting"))
		oldest := at.At.Sequence + 1
		for _, m := range waiting {
			if m.Waiting() == 0 {
				continue // it has only a gap to report
			}
			first, err := readEntry(db, m, m.Cleared+1)
			if err != nil {
				return 0, err
			}
			oldest = min(oldest, first.Event)
		}
		return oldest, errors.Join(err, scanErr)
	})
}

const deliveryPrefix = "del_"

// DeliveryID names an entry by its number and its mailbox, so that an id from one mailbox acknowledges nothing in
// another. `holder` is the owner's id, or the workspace's id for the mailbox of the workspace key.
func DeliveryID(holder string, seq uint64) string {
	return deliveryPrefix + strconv.FormatUint(seq, 10) + "_" + holder
}

// ParseDeliveryID undoes DeliveryID. For anything else, it returns "" and 0.
func ParseDeliveryID(id string) (holder string, seq uint64) {
	digits, holder, _ := strings.Cut(strings.TrimPrefix(id, deliveryPrefix), "_")
	seq, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || seq == 0 || DeliveryID(holder, seq) != id {
		return "", 0
	}
	return holder, seq
}

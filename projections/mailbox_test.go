package projections_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// postOffice folds events about mailboxes, a second apart.
type postOffice struct {
	testing.TB
	*projections.State
	store *projections.Store
	log   []events.Event
}

func newPostOffice(tb testing.TB) *postOffice {
	p := &postOffice{TB: tb}
	var err error
	p.store, err = projections.Open(projections.Options{Dir: "models", FS: vfs.NewMem()})
	p.must(err)
	tb.Cleanup(func() { p.must(p.store.Close()) })
	p.State, err = projections.Load(p.store)
	p.must(err)
	return p
}

func (p *postOffice) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *postOffice) emit(data events.Payload) uint64 {
	sequence := p.Head().Sequence + 1
	e := events.Event{Sequence: sequence, Time: events.At(time.Unix(int64(sequence), 0)), Data: data}
	p.log = append(p.log, e)
	p.Apply(e)
	return sequence
}

var boss = events.MailboxRef{AgentID: "agt_boss", AgentName: "boss"}

func (p *postOffice) registerBoss() {
	p.emit(&events.IdentityRegistered{IdentityRef: events.IdentityRef(boss)})
}

func (p *postOffice) send(count int) (first uint64) {
	first = p.Head().Sequence + 1
	for range count {
		p.emit(&events.DMSent{MailboxRef: boss})
	}
	return first
}

func (p *postOffice) mail() projections.Mail {
	p.must(p.Flush())
	mail, err := p.store.Mail(boss.AgentID, 0, 2*api.MailboxSize)
	p.must(err)
	return mail
}

func (p *postOffice) dump() (all []byte) {
	p.must(p.Flush())
	_, err := p.store.Dump(func(key, value []byte) error {
		all = fmt.Appendf(all, "%s=%s\n", key, value)
		return nil
	})
	p.must(err)
	return all
}

func (p *postOffice) entriesOnDisk() int { return bytes.Count(p.dump(), []byte("rentry\x00")) }

func TestOverflowDropsTheOldestAndCountsThem(t *testing.T) {
	p := newPostOffice(t)
	p.registerBoss()
	first := p.send(api.MailboxSize + 30)
	mail := p.mail()
	if want := (api.Missed{Overflowed: 30, After: first - 1}); mail.Gap.Missed != want || mail.Gap.Last != 30 || mail.Acknowledged() != 0 {
		t.Fatalf("the gap is %+v, want %+v up to 30", mail.Gap, want)
	}
	if mail.Entries[0] != (projections.MailEntry{Seq: 31, Event: first + 30}) || p.entriesOnDisk() != api.MailboxSize {
		t.Fatalf("the first entry is %+v, of %d on disk", mail.Entries[0], p.entriesOnDisk())
	}

	// The reader acknowledges the gap that it saw, which has grown since.
	p.send(5)
	p.emit(&events.MailboxAcknowledged{MailboxRef: boss, Seq: 30})
	if gap := p.mail().Gap; gap.Overflowed != 5 || gap.First != 31 || gap.Last != 35 {
		t.Fatalf("the gap is %+v, want the 5 that were not reported", gap)
	}
	p.emit(&events.MailboxAcknowledged{MailboxRef: boss, Seq: 35})
	if mail := p.mail(); mail.Gap.Last != 0 || mail.Acknowledged() != 35 || len(mail.Entries) != api.MailboxSize {
		t.Fatalf("the mailbox is %+v with %d entries", mail.Mailbox, len(mail.Entries))
	}
}

func TestMailboxGoesWithItsOwner(t *testing.T) {
	p := newPostOffice(t)
	p.registerBoss()
	p.send(20)
	p.must(p.Flush())
	p.send(20) // these never reach the disk before the removal
	last := p.emit(&events.IdentityRemoved{IdentityRef: events.IdentityRef(boss)})
	if left := p.entriesOnDisk(); left != 0 || len(p.Mailboxes()) != 0 {
		t.Errorf("%d entries and %d mailboxes are left", left, len(p.Mailboxes()))
	}
	if _, err := p.store.Mail(boss.AgentID, 0, 1); !errors.Is(err, fault.AgentNotFound) {
		t.Errorf("reading it gave %v", err)
	}
	if oldest, err := p.store.OldestMailed(); err != nil || oldest != last+1 {
		t.Errorf("the log is needed from %d (%v), want %d", oldest, err, last+1)
	}
}

// The model is a map of what waits, and a count of what was dropped and not yet reported.
func TestMailboxAgreesWithAModelAndWithItsRebuild(t *testing.T) {
	for seed := range uint64(20) {
		p, random := newPostOffice(t), rand.New(rand.NewPCG(seed, 0))
		p.registerBoss()
		waiting, last, missed := map[uint64]uint64{}, uint64(0), uint64(0)
		for step := range 300 {
			m := p.Mailbox(boss.AgentID)
			switch roll := random.IntN(20); {
			case roll < 10 || last == 0:
				last++
				waiting[last] = p.send(1)
			case roll < 18:
				ack := &events.MailboxAcknowledged{MailboxRef: boss, Seq: max(m.Gap.Last, last-random.Uint64N(min(last, 12))), Cumulative: roll == 17}
				_, changes := waiting[ack.Seq]
				if ack.Cumulative || ack.Seq == m.Gap.Last {
					before := len(waiting)
					maps.DeleteFunc(waiting, func(seq, _ uint64) bool { return seq <= ack.Seq })
					changes, missed = len(waiting) < before || missed > 0, 0
				}
				if delete(waiting, ack.Seq); p.Acknowledges(m, ack) != changes {
					t.Fatalf("seed %d, step %d: whether %+v changes %+v should be %t", seed, step, ack, m, changes)
				} else if changes {
					p.emit(ack)
				}
			case roll == 18:
				cutoff := p.Head().Sequence - min(p.Head().Sequence, 15)
				before := len(waiting)
				maps.DeleteFunc(waiting, func(_, event uint64) bool { return event < cutoff })
				missed += uint64(before - len(waiting))
				if seq := p.LastBefore(m, time.Unix(int64(cutoff), 0)); seq != 0 {
					p.emit(&events.MailboxExpired{MailboxRef: boss, UpToSeq: seq})
				}
			default:
				mail, got := p.mail(), map[uint64]uint64{}
				for _, e := range mail.Entries {
					got[e.Seq] = e.Event
				}
				oldest, err := p.store.OldestMailed()
				p.must(err)
				wantOldest := slices.Min(append(slices.Collect(maps.Values(waiting)), p.Head().Sequence+1))
				if !maps.Equal(got, waiting) || mail.Waiting() != uint64(len(waiting)) || mail.Gap.Expired != missed || oldest != wantOldest {
					t.Fatalf("seed %d, step %d: %+v from %d, want %v from %d and %d missed", seed, step, mail, oldest, waiting, wantOldest, missed)
				}
				p.State, err = projections.Load(p.store) // a restart
				p.must(err)
			}
		}
		rebuilt := newPostOffice(t)
		p.must(rebuilt.Replay(p.log))
		if !bytes.Equal(rebuilt.dump(), p.dump()) {
			t.Fatalf("seed %d: the rebuild differs", seed)
		}
		if m := p.mail(); uint64(p.entriesOnDisk()) != m.Last-m.Cleared {
			t.Fatalf("seed %d: %d entries are on disk for %+v", seed, p.entriesOnDisk(), m.Mailbox)
		}
	}
}

func BenchmarkEntryIntoAFullMailbox(b *testing.B) {
	p := newPostOffice(b)
	p.registerBoss()
	p.send(api.MailboxSize)
	p.must(p.Flush())
	b.ReportAllocs()
	for b.Loop() {
		if p.send(1); len(p.log) >= 128 {
			p.log = p.log[:0]
			p.must(p.Flush())
		}
	}
}

func FuzzParseDeliveryID(f *testing.F) {
	for _, id := range []string{projections.DeliveryID("ws_1", 7), "del_07_ws_1", "del_0_ws_1", "7_ws_1", "del_", ""} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if holder, seq := projections.ParseDeliveryID(id); seq == 0 && holder != "" || seq != 0 && projections.DeliveryID(holder, seq) != id {
			t.Errorf("%q was read as %d of %q", id, seq, holder)
		}
	})
}

package projections_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projections"
)

// commit does as a writer does, and so leaves the rows in the Store's memory.
func (p *postOffice) commit() {
	changes := p.Cut()
	p.must(p.store.Write(changes))
	p.Settle(changes)
}

func TestOnlyTheExactNameFindsARow(t *testing.T) {
	p := newPostOffice(t)
	p.registerBoss()
	for name, want := range map[string]bool{"boss": true, "bos": false, "boss\x00": false, "boss\x00\x00": false} {
		if found := p.AgentNamed(name) != nil; found != want {
			t.Errorf("%q is found: %v", name, found)
		}
	}
}

// Names pass from node to node, so one row's old key is another's new one.
func TestPebbleEndsTheSameWheneverItIsWritten(t *testing.T) {
	for seed := range uint64(20) {
		random, eager, lazy := rand.New(rand.NewPCG(seed, 0)), newPostOffice(t), newPostOffice(t)
		for range 100 {
			ref := events.NodeRef{NodeID: fmt.Sprint("node_", random.IntN(4)), NodeName: fmt.Sprint("name", random.IntN(3))}
			var e events.Payload = &events.NodeEnrolled{NodeRef: ref, TokenHash: fmt.Sprint(random.Uint64())}
			if holder := eager.FindNode(ref.NodeName); holder != nil {
				e = &events.NodeRemoved{NodeRef: holder.Ref()}
			}
			eager.emit(e)
			eager.dump()
			lazy.emit(e)
			if random.IntN(2) == 0 {
				lazy.commit()
			}
			if random.IntN(10) == 0 {
				lazy.dump()
			}
		}
		if got, want := lazy.dump(), eager.dump(); !bytes.Equal(got, want) {
			t.Fatalf("seed %d:\n%q, want\n%q", seed, got, want)
		}
	}
}

// A row is in the newest layer, in the one being written or in Pebble, and a reader must not fall between them.
func TestNoReadGoesBackWhileRowsMoveToPebble(t *testing.T) {
	const commits = 2000
	p := newPostOffice(t)
	p.registerBoss()
	p.send(1)
	p.commit()
	byID := func() (*projections.Mailbox, error) {
		mail, err := p.store.Mail(boss.AgentID, 0, 0)
		return &mail.Mailbox, err
	}
	listed := func() (*projections.Mailbox, error) {
		all, err := p.store.MailboxesOn("")
		return append(all, new(projections.Mailbox))[0], err
	}
	var readers sync.WaitGroup
	for _, reads := range [][]func() (*projections.Mailbox, error){{byID}, {byID, listed}} {
		readers.Go(func() {
			for i, seen := 0, uint64(1); seen < commits; i++ {
				seen = max(seen, p.store.Checkpoint().Sequence-1)
				m, err := reads[i%len(reads)]()
				if err != nil || m.Last < seen {
					t.Errorf("after entry %d, the mailbox is %+v (%v)", seen, m, err)
					return
				}
				seen = m.Last
			}
		})
	}
	for range commits {
		p.send(1)
		p.commit()
	}
	readers.Wait()
}

func TestALayerThatFillsIsWrittenWhileTheFoldGoesOn(t *testing.T) {
	const identities = 80
	p, large := newPostOffice(t), events.InvocationRef{InvocationID: "inv_1"}
	p.emit(&events.InvocationRequested{InvocationRef: large, Input: []byte(strconv.Quote(strings.Repeat("x", 1<<20)))})
	for i := range identities {
		p.emit(&events.InvocationWaiting{InvocationRef: large}) // counts for a megabyte, so 32 fill a layer
		p.emit(&events.IdentityRegistered{IdentityRef: events.IdentityRef{AgentID: fmt.Sprint("agt_", i), AgentName: fmt.Sprint("n", i)}})
		p.commit()
		if _, err := p.store.Agent(fmt.Sprint("agt_", i/2)); err != nil {
			t.Fatalf("after %d commits: %v", i+1, err)
		}
	}
	if roster, err := p.store.Roster(""); err != nil || len(roster.Items) != identities || roster.Sequence != p.Head().Sequence {
		t.Errorf("the roster has %d entries at sequence %d (%v), want %d", len(roster.Items), roster.Sequence, err, identities)
	}
}

func TestATokenThatIsInUseEndsWithItsRevocation(t *testing.T) {
	p := newPostOffice(t)
	p.emit(&events.TokenIssued{TokenID: "tok_1", Kind: events.TokenObserver, TokenHash: "hash", ExpiresAt: events.At(time.Unix(100, 0))})
	good := func(at int64) bool {
		p.commit()
		principal, err := p.store.Authenticate("hash", time.Unix(at, 0))
		p.must(err)
		return principal != nil
	}
	if !good(99) || good(100) || !good(99) {
		t.Error("the token does not last until it expires")
	}
	if p.emit(&events.TokenRevoked{TokenID: "tok_1"}); good(99) {
		t.Error("a revoked token is still good")
	}
}

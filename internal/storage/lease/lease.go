// Package lease decides which server owns each workspace, in a JetStream
// key-value bucket.
//
// A server renews one lease, however many workspaces it owns. A workspace's claim
// names a server, changes only by compare-and-set, and holds while that server's
// lease does. No server's clock is compared with another's: a lease has run out,
// in the eyes of a server, when that server has renewed its own for three seconds
// and seen no renewal of the other in between.
//
// A lease says who should write. It does not make writing safe: two servers can
// both believe that they own a workspace, and the log's expected sequence then
// lets only one of them commit.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/internal/storage/journal"
)

const (
	// Bucket holds the leases and the claims. Nothing in it needs a backup.
	Bucket = "MUSTER_LEASES"
	// Term is how long a lease lasts.
	Term = 3 * time.Second
	// Beat is how often it is renewed.
	Beat = 250 * time.Millisecond

	expiryBeats = int(Term / Beat)
	// settledBeats is how long a server must have been up before work is moved to it.
	settledBeats = int(10 * time.Second / Beat)
	// forgetBeats is how many beats of silence pass before a dead server's lease is removed.
	forgetBeats = int(time.Minute / Beat)

	streamName  = "KV_" + Bucket
	keyPrefix   = "$KV." + Bucket + "."
	leasePrefix = "server."
	claimPrefix = "owner."
)

// callTimeout is short because a request that meets an election is never answered. Tests lengthen it.
var callTimeout = time.Second

var (
	// ErrTaken means that another server has claimed the workspace.
	ErrTaken = errors.New("another server owns the workspace")
	// ErrTwin means that another running server advertises this server's URL.
	ErrTwin = errors.New("another muster server advertises the same URL: give each its own --advertise")
)

// Table is one server's lease, and its view of the others. It is safe for concurrent use.
type Table struct {
	js     jetstream.JetStream
	bucket jetstream.KeyValue
	stream jetstream.Stream
	key    string
	// revision is that of the last renewal. Only Renew uses it.
	revision uint64

	// reading is held from requesting entries until they are folded, and guards the field `read`.
	reading sync.Mutex
	read    uint64 // the last revision folded

	mu        sync.Mutex
	self      Server
	view      *view
	renewedAt time.Time // when the last renewal that succeeded was sent
	renewals  int
	usurped   int // how often another run has overwritten this server's lease since this run first wrote it
}

// Join opens the bucket, which it makes if need be, as the server at url. That
// ends at once the lease of an earlier run at the same url.
func Join(ctx context.Context, js jetstream.JetStream, replicas int, url string) (*Table, error) {
	bucket, err := js.KeyValue(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: Bucket, Description: "Which muster server owns each workspace", History: 1, Storage: jetstream.FileStorage, Replicas: replicas,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the leases: %w", err)
	}
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return nil, fmt.Errorf("open the leases: %w", err)
	}
	self := Server{URL: url, Run: rand.Text()}
	t := &Table{js: js, bucket: bucket, stream: stream, key: leasePrefix + base64.RawURLEncoding.EncodeToString([]byte(url)), self: self, view: newView(self.Run)}
	return t, t.Renew(ctx)
}

// Renew renews this server's lease and reads what the others have written. One
// goroutine calls it, no more often than every Beat, because it is also the clock.
func (t *Table) Renew(ctx context.Context) error {
	t.mu.Lock()
	value, err := json.Marshal(t.self)
	t.mu.Unlock()
	if err != nil {
		return err
	}
	sent := time.Now()
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	revision, err := t.bucket.Update(call, t.key, value, t.revision)
	if journal.IsWrongSequence(err) { // the key was last written by an earlier run, by a twin, or by a renewal whose answer was lost
		if err = t.refresh(ctx); err == nil {
			revision, err = t.bucket.Put(call, t.key, value)
		}
	}
	if err == nil {
		t.revision, err = revision, t.refresh(ctx)
	}
	if err != nil {
		return fmt.Errorf("renew the lease: %w", err)
	}

	t.mu.Lock()
	t.renewedAt = sent
	t.renewals++
	// Twins are two servers with the same URL. The threshold grows with age, so the newer one gives up first.
	twin := t.usurped > min(1+t.renewals/2, expiryBeats)
	var forgotten string
	for key, p := range t.view.peers {
		if p.silent > forgetBeats {
			forgotten = key
		}
	}
	delete(t.view.peers, forgotten)
	t.mu.Unlock()
	if forgotten != "" {
		// If this fails, a server that starts later will try again.
		_ = t.stream.Purge(call, jetstream.WithPurgeSubject(keyPrefix+forgotten), jetstream.WithPurgeSequence(t.lastRead()))
	}
	if twin {
		return ErrTwin
	}
	return nil
}

func (t *Table) lastRead() uint64 {
	t.reading.Lock()
	defer t.reading.Unlock()
	return t.read
}

// refresh reads what has been written since the last read.
func (t *Table) refresh(ctx context.Context) error {
	t.reading.Lock()
	defer t.reading.Unlock()
	var entries []entry
	for after := t.read; ; {
		e, found, err := t.next(ctx, after)
		if err != nil {
			return err
		}
		if !found {
			break
		}
		entries, after = append(entries, e), e.Sequence
	}
	// They are folded together: a claim can come before the lease that it rests on.
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range entries {
		t.read = e.Sequence
		t.fold(strings.TrimPrefix(e.Subject, keyPrefix), e.Data, e.Sequence)
	}
	return nil
}

func (t *Table) fold(key string, value []byte, revision uint64) {
	var s Server
	if workspaceID, isClaim := strings.CutPrefix(key, claimPrefix); isClaim {
		t.setClaim(workspaceID, claim{string(value), revision})
	} else if json.Unmarshal(value, &s) == nil && s.Run != "" {
		if key == t.key && s.Run != t.self.Run && !t.renewedAt.IsZero() {
			t.usurped++
		}
		t.view.renewed(key, s)
	}
}

func (t *Table) setClaim(workspaceID string, c claim) {
	if c.revision > t.view.claims[workspaceID].revision {
		t.view.claims[workspaceID] = c
	}
}

type entry struct {
	Subject  string
	Sequence uint64 `json:"seq"`
	Data     []byte
}

// next returns the first entry after a revision, from the bucket's leader.
// nats.go would ask any replica, or watch through a consumer that can stall for
// longer than a lease after an election.
func (t *Table) next(ctx context.Context, after uint64) (e entry, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := t.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+streamName,
		fmt.Appendf(nil, `{"seq":%d,"next_by_subj":"%s>"}`, after+1, keyPrefix))
	if err != nil {
		return e, false, err
	}
	var answer struct {
		Message entry
		Error   *jetstream.APIError
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil || answer.Error == nil {
		return answer.Message, err == nil, err
	}
	if answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound {
		return e, false, nil
	}
	return e, false, answer.Error
}

// SetWarm makes later renewals announce that this server's read models have caught up.
func (t *Table) SetWarm() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.self.Warm = true
}

// SetLeaving makes later renewals announce that this server is stopping.
func (t *Table) SetLeaving() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.self.Leaving = true
}

// Unrenewed is how long ago the last renewal that succeeded was sent. While it is
// under Term, no other server has seen this one's lease run out since then.
func (t *Table) Unrenewed() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.renewedAt)
}

// Owner returns the live server that has claimed a workspace, and whether that is this one.
func (t *Table) Owner(workspaceID string) (owner Server, mine bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.view.claims[workspaceID].run == t.self.Run {
		return t.self, true
	}
	owner, _ = t.view.owner(workspaceID)
	return owner, false
}

// Plan says what this server should do about these workspaces, which every server must give in the same order.
func (t *Table) Plan(workspaceIDs []string) Plan {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.view.plan(workspaceIDs)
}

// Claim takes a workspace that has no live owner, or confirms a claim of this
// server's own. Either way it goes through a quorum. If another server has it,
// the error is ErrTaken.
func (t *Table) Claim(ctx context.Context, workspaceID string) error {
	return t.swap(ctx, workspaceID, t.view.self, func(held claim) bool {
		_, live := t.view.owner(workspaceID)
		return !live || held.run == t.view.self
	})
}

// Keep confirms this server's claim, and never takes a new one. It fails with [ErrTaken] if any other server has
// had the workspace since this one claimed it.
func (t *Table) Keep(ctx context.Context, workspaceID string) error {
	return t.swap(ctx, workspaceID, t.view.self, t.isMine)
}

// Release gives up this server's claim. It is ErrTaken if there is none.
func (t *Table) Release(ctx context.Context, workspaceID string) error {
	return t.swap(ctx, workspaceID, "", t.isMine)
}

func (t *Table) isMine(held claim) bool { return held.run == t.view.self }

// swap replaces a workspace's claim by compare-and-set, if `allowed` returns true for the present claim.
func (t *Table) swap(ctx context.Context, workspaceID, run string, allowed func(claim) bool) error {
	for {
		t.mu.Lock()
		held := t.view.claims[workspaceID]
		ok := allowed(held)
		t.mu.Unlock()
		if !ok {
			return ErrTaken
		}
		call, cancel := context.WithTimeout(ctx, callTimeout)
		revision, err := t.bucket.Update(call, claimPrefix+workspaceID, []byte(run), held.revision)
		cancel()
		if err == nil {
			t.mu.Lock()
			t.setClaim(workspaceID, claim{run, revision})
			t.mu.Unlock()
			return nil
		}
		if !journal.IsWrongSequence(err) {
			return fmt.Errorf("write the claim on %s: %w", workspaceID, err)
		}
		// The write that came first may be this server's own, whose answer was lost.
		if err := t.refresh(ctx); err != nil {
			return err
		}
		t.mu.Lock()
		unchanged := t.view.claims[workspaceID] == held
		t.mu.Unlock()
		if unchanged {
			return fmt.Errorf("another write to the claim on %s is in flight", workspaceID)
		}
	}
}

// Package directory is the list of workspaces, kept in a stream of its own and
// shared by every server.
//
// A workspace exists from when its entry is in that stream until a later record
// removes it. Entries never change, so a hit needs no request, and a miss is
// confirmed against the stream. A hit may be a workspace that another server has
// just removed, which is harmless: its writer was stopped first.
package directory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
)

const (
	// StreamName is the stream that holds the list.
	StreamName = "MUSTER_DIRECTORY"
	subject    = "muster.directory"
	// A stored record has a format, and a server refuses one that is newer than it knows. Entries keep the first
	// format, so that a server of the first release can share the list until a workspace is removed.
	entryFormat, removalFormat = 1, 2
	// refreshEvery is the least time between the reads that misses cause, so
	// that a flood of bad tokens costs NATS twenty requests a second.
	refreshEvery = 50 * time.Millisecond
)

// Entry is a workspace.
type Entry struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// LogID is the id of the first event in the workspace's log.
	LogID     string      `json:"log_id"`
	CreatedAt events.Time `json:"created_at"`
}

// record is one message of the stream. It lists a workspace or, with RemovedAt, removes one.
type record struct {
	Format int `json:"format"`
	Entry
	RemovedAt events.Time `json:"removed_at,omitzero"`
}

// Directory is one server's view of the list. It is safe for concurrent use.
type Directory struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	replicas int

	// turn is a lock that is held to read or write the stream. It also guards the next three fields.
	turn      chan struct{}
	last      uint64    // the sequence of the last record applied
	triedAt   time.Time // when the last refresh began
	currentAt time.Time // when the last one that succeeded began

	mu                    sync.RWMutex
	entries               []Entry // oldest first
	byID, byName, byRoute map[string]Entry
	removals              []string // the ids of removed workspaces, oldest first
	isRemoved             map[string]bool
	moreRemovals          chan struct{} // closed, and replaced, at each removal
}

// Open reads the list, and makes an empty one if there is none. That list, and
// the logs that Create makes, get this many replicas.
func Open(ctx context.Context, js jetstream.JetStream, replicas int) (*Directory, error) {
	stream, err := js.Stream(ctx, StreamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		// Servers that race here all succeed, because they ask for the same thing.
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name:        StreamName,
			Description: "The list of muster workspaces",
			Subjects:    []string{subject},
			Storage:     jetstream.FileStorage,
			Replicas:    replicas,
			Retention:   jetstream.LimitsPolicy,
			Discard:     jetstream.DiscardNew,
			DenyDelete:  true,
			DenyPurge:   true,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the list of workspaces: %w", err)
	}
	d := &Directory{
		js: js, stream: stream, replicas: replicas, turn: make(chan struct{}, 1),
		byID: map[string]Entry{}, byName: map[string]Entry{}, byRoute: map[string]Entry{},
		isRemoved: map[string]bool{}, moreRemovals: make(chan struct{}),
	}
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// ByID finds a workspace by its id. Like the other look-ups, it sees every
// workspace whose Create has returned on any server, and otherwise fails with
// fault.WorkspaceNotFound.
func (d *Directory) ByID(ctx context.Context, id string) (Entry, error) {
	return d.find(ctx, d.byID, "id", id)
}

// ByName finds a workspace by its name.
func (d *Directory) ByName(ctx context.Context, name string) (Entry, error) {
	return d.find(ctx, d.byName, "name", normalise(name))
}

// ByRoute finds the workspace whose tokens have this route.
func (d *Directory) ByRoute(ctx context.Context, route string) (Entry, error) {
	return d.find(ctx, d.byRoute, "token route", route)
}

// All returns every workspace, oldest first.
func (d *Directory) All(ctx context.Context) ([]Entry, error) {
	if err := d.refresh(ctx); err != nil {
		return nil, err
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Clone(d.entries), nil
}

func (d *Directory) find(ctx context.Context, index map[string]Entry, what, key string) (Entry, error) {
	if e, ok := d.known(index, key); ok {
		return e, nil
	}
	if err := d.refresh(ctx); err != nil {
		return Entry{}, err
	}
	if e, ok := d.known(index, key); ok {
		return e, nil
	}
	return Entry{}, notFound(what, key)
}

func notFound(what, key string) error {
	return fault.New(fault.WorkspaceNotFound, "no workspace has the %s %.*q", what, maxNameLength, key)
}

func (d *Directory) known(index map[string]Entry, key string) (Entry, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	e, ok := index[key]
	return e, ok
}

func (d *Directory) takeTurn(ctx context.Context) error {
	select {
	case d.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
}

func (d *Directory) endTurn() { <-d.turn }

// refresh returns once a catch-up that began after this call has finished. Callers that wait together share one.
func (d *Directory) refresh(ctx context.Context) error {
	askedAt := time.Now()
	if err := d.takeTurn(ctx); err != nil {
		return err
	}
	defer d.endTurn()
	if d.currentAt.After(askedAt) {
		return nil
	}
	select {
	case <-time.After(time.Until(d.triedAt.Add(refreshEvery))):
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
	d.triedAt = time.Now()
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	d.currentAt = d.triedAt
	return nil
}

// catchUp reads the records that this server lacks. The caller has the turn.
func (d *Directory) catchUp(ctx context.Context) error {
	info, err := d.stream.Info(ctx)
	if err != nil {
		return unavailable(err)
	}
	have := d.last
	if info.State.LastSeq < have {
		return damaged("it ends at entry %d, and %d had been read from it", info.State.LastSeq, have)
	}
	for seq := have + 1; seq <= info.State.LastSeq; seq++ {
		r, err := d.read(ctx, seq)
		if err != nil {
			return err
		}
		d.apply(r)
	}
	return nil
}

func (d *Directory) read(ctx context.Context, seq uint64) (record, error) {
	msg, err := d.stream.GetMsg(ctx, seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return record{}, damaged("entry %d is missing", seq)
	}
	if err != nil {
		return record{}, unavailable(err)
	}
	var r record
	err = json.Unmarshal(msg.Data, &r)
	switch {
	case r.Format > removalFormat:
		return record{}, fault.New(fault.NotSupported, "entry %d in the list of workspaces has format %d, and this muster reads up to %d; upgrade muster", seq, r.Format, removalFormat)
	case err != nil || r.ID == "" || r.Name == "" || r.LogID == "":
		return record{}, damaged("entry %d does not decode", seq)
	}
	return r, nil
}

// apply takes in the stream's next record. The caller has the turn.
func (d *Directory) apply(r record) {
	d.last++
	d.mu.Lock()
	defer d.mu.Unlock()
	e := r.Entry
	if !r.RemovedAt.IsZero() {
		d.unlist(e)
		return
	}
	d.entries = append(d.entries, e)
	d.byID[e.ID], d.byName[e.Name], d.byRoute[token.Route(e.ID)] = e, e, e
}

func unavailable(err error) error {
	return fault.New(fault.Unavailable, "cannot reach the list of workspaces: %v", err)
}

func damaged(format string, args ...any) error {
	return fault.New(fault.LogDamaged, "the list of workspaces is damaged: %s; restore it from a backup", fmt.Sprintf(format, args...))
}

// Package tenants keeps a server's workspaces running, and finds the one that a
// token belongs to.
//
// Workspaces fail apart. One whose log is damaged is stopped and answers with
// that error. One whose read models are damaged folds them again, and one that
// panics or stops for another reason is started again. Only a disk that refuses a
// write is the whole server's failure.
//
// In a cluster every server has a tenant for every workspace. The owner's runs
// the writer and the services. The others follow the log, ready to take over.
package tenants

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/lease"
	"github.com/muster/muster/projections"
)

// startPatience is how long a request waits for a workspace that is starting.
const startPatience = 5 * time.Second

// Service is background work for one workspace. It is called each time the
// workspace starts, and must return when ctx ends. The writer outlives it.
type Service func(ctx context.Context, w *workspace.Workspace)

// Config is what the workspaces run on.
type Config struct {
	JetStream jetstream.JetStream
	Directory *directory.Directory
	// Dir holds each workspace's read models, under its id.
	Dir string
	// Marks says where the end of a workspace's log is marked.
	Marks func(workspaceID string) journal.Marks
	// Writer is the configuration of every writer, but for its Log, Store and Marks.
	Writer   workspace.Config
	Services []Service
	// Leases is set if other servers share the logs.
	Leases *lease.Table
	// Removed is called for each workspace that has been removed, at least once, and again until it succeeds.
	Removed func(workspaceID string) error
	// Fatal is called when the whole server cannot go on.
	Fatal func(error)
}

// Set is the workspaces that this server runs.
type Set struct {
	cfg   Config
	cache *pebble.Cache // shared by all read models
	// starting bounds the logs that are replayed at once.
	starting chan struct{}

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// coordinator is nil outside a cluster, and until StartAll.
	coordinator *coordinator
	// changed fires when a writer starts, and at each renewal of the lease.
	changed signal
	// startFreeing starts keepFreeing, and `freeing` joins deletions of the same workspace that overlap.
	startFreeing sync.Once
	freeing      singleflight.Group

	mu   sync.Mutex
	byID map[string]*tenant
}

// New returns a Set that runs nothing yet.
func New(cfg Config) *Set {
	s := &Set{cfg: cfg, cache: pebble.NewCache(projections.CacheBytes), starting: make(chan struct{}, 2*runtime.GOMAXPROCS(0)), byID: map[string]*tenant{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Directory is the list of all workspaces.
func (s *Set) Directory() *directory.Directory { return s.cfg.Directory }

// StartAll returns once every listed workspace has read its log, or has failed to start.
func (s *Set) StartAll(ctx context.Context) error {
	if s.cfg.Leases != nil && s.coordinator == nil {
		s.coordinator = startCoordinator(s)
	}
	s.startFreeing.Do(func() { s.running.Go(s.keepFreeing) })
	entries, err := s.cfg.Directory.All(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		s.tenant(entry)
	}
	for _, entry := range entries {
		select {
		case <-s.tenant(entry).tried:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if s.cfg.Leases != nil {
		s.cfg.Leases.SetWarm()
	}
	return nil
}

// Create makes a workspace, starts it, and returns it with its key.
func (s *Set) Create(ctx context.Context, name string) (directory.Entry, string, error) {
	if room := s.cfg.Writer.Room; room != nil {
		if err := room(); err != nil {
			return directory.Entry{}, "", err
		}
	}
	entry, key, err := s.cfg.Directory.Create(ctx, name)
	if err == nil {
		s.tenant(entry) // not waited for: the key is shown only once, so nothing may fail after it is made
	}
	return entry, key, err
}

// Get returns a workspace's writer, or the reason why it has none. In a cluster
// that may be an [*Elsewhere], and the writer's Store has just been confirmed current.
func (s *Set) Get(ctx context.Context, entry directory.Entry) (*workspace.Workspace, error) {
	t := s.tenant(entry)
	if s.cfg.Leases != nil {
		return t.locate(ctx)
	}
	if t.state.Load() == nil {
		select {
		case <-t.tried:
		case <-time.After(startPatience):
		case <-ctx.Done():
		}
	}
	if now := t.state.Load(); now != nil {
		return now.writer, now.err
	}
	return nil, errReading()
}

// Damage returns the fault.LogDamaged that keeps a workspace stopped, or nil. It waits for one that is starting.
func (s *Set) Damage(ctx context.Context, entry directory.Entry) error {
	t := s.tenant(entry)
	select {
	case <-t.tried:
		return t.damage()
	case <-ctx.Done():
		return errReading()
	}
}

func (t *tenant) damage() error {
	if now := t.state.Load(); now != nil && errors.Is(now.err, fault.LogDamaged) {
		return now.err
	}
	return nil
}

// Damaged counts the workspaces whose logs are known to have lost events, stopped or not.
func (s *Set) Damaged() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.byID {
		if t.damage() != nil || t.lacksHistory.Load() {
			count++
		}
	}
	return count
}

// tenant returns a workspace's place in the set, and starts it if it is new.
func (s *Set) tenant(entry directory.Entry) *tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.byID[entry.ID]; t != nil {
		return t
	}
	t := newTenant(s, entry)
	if s.cfg.Directory.IsRemoved(entry.ID) { // the caller looked it up just before
		t.end(errRemoved)
	}
	if t.ctx.Err() != nil {
		t.set(state{err: t.whyEnded()})
		return t
	}
	s.byID[entry.ID] = t
	s.running.Go(t.supervise)
	return t
}

// Close stops every workspace, after it has committed what it had accepted, and hands it over.
func (s *Set) Close() {
	if s.coordinator != nil {
		s.coordinator.leave()
	}
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
	s.cache.Unref()
}

func errReading() error {
	return fault.New(fault.Unavailable, "the workspace is still reading its log")
}

func errStopping() error { return fault.New(fault.Unavailable, "the server is stopping") }

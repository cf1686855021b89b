package sim

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/tidwall/btree"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

// origin is the wall clock's reading when a run begins.
var origin = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is everything in one run.
type world struct {
	entropy *rand.ChaCha8
	rand    *rand.Rand
	trace   io.Writer
	reached map[string]int

	// now is true time. The servers' wall clock is off by skew, which last changed at skewedAt.
	now, skew, skewedAt time.Duration
	timers              *btree.BTreeG[timer]
	lastTimer           uint64
	steps               int

	swarm
	// calm says that no fault occurs by chance: in a scripted run, and in any once it is healed.
	calm    bool
	actions []action
	hooks

	log    eventLog
	ledger ledger
	// owner is the server that nodes and callers reach. It is the last of servers.
	owner    *server
	servers  []*server
	hosts    []*host
	lastLink decide.LinkID
	requests int

	worktrees worktrees
	uniques   int
	// linkHosts has the host that opened each link.
	linkHosts map[decide.LinkID]*host
}

// hooks are where checks attach.
type hooks struct {
	// onEvent sees each event as the log takes it, before the ledger does.
	onEvent []func(entry)
	// onFrame sees each frame as a server sends it.
	onFrame []func(*link, wire.Frame)
	// onStart sees each new process, and onStop each that is signalled at a server's word.
	onStart, onStop []func(*process)
	// onAnswer sees each answer, by its invocation's id, as it is typed into a process's dialog.
	onAnswer []func(*process, string)
	// unsettled each name something that has yet to come right, or return "".
	unsettled []func() string
	// atEnd run once the world has settled.
	atEnd []func()
}

type timer struct {
	at  time.Duration
	nth uint64
	run func()
}

func newWorld(o Options, calm bool) *world {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], o.Seed)
	earlier := func(a, b timer) bool { return a.at < b.at || a.at == b.at && a.nth < b.nth }
	w := &world{
		entropy: rand.NewChaCha8(seed), trace: o.Trace, reached: map[string]int{}, calm: calm, linkHosts: map[decide.LinkID]*host{},
		timers: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true}), ledger: newLedger(),
	}
	w.rand = rand.New(w.entropy)
	w.drawSwarm()
	for _, install := range extensions {
		install(w)
	}
	w.createLog()
	return w
}

func (w *world) wall() time.Time { return origin.Add(w.now + w.skew) }

// after has run called when d has passed. Timers for one instant run in the order they were set.
func (w *world) after(d time.Duration, run func()) {
	w.lastTimer++
	w.timers.Set(timer{w.now + d, w.lastTimer, run})
}

// next jumps to the next timer and runs it. There always is one: a server ticks, or is about to start.
func (w *world) next() {
	t, _ := w.timers.PopMin()
	w.now = t.at
	t.run()
}

func (w *world) runFor(d time.Duration) {
	over := false
	w.after(d, func() { over = true })
	for !over {
		w.next()
	}
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f  %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// reach counts a path, so that a run can be seen not to be vacuous.
func (w *world) reach(path string) {
	w.reached[path]++
	w.tracef("* %s", path)
}

// oneIn is true once in n calls.
func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

// mishap is true with probability p, but never in a calm world.
func (w *world) mishap(p float64) bool { return !w.calm && p > 0 && w.rand.Float64() < p }

// between returns a whole number of milliseconds from least to most.
func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rand.Int64N(int64((most-least)/ms)+1))*ms
}

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

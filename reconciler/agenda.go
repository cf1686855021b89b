package reconciler

import (
	"time"

	"github.com/tidwall/btree"
)

// task is a piece of work on the agenda. It is a comparable value, such as a node's id, so that waking it twice
// runs it once.
type task interface {
	run(*Reconciler)
}

// agenda holds each task at most once, in the order of when it is due and then
// of when it was added.
type agenda struct {
	byTask map[task]entry
	byTime *btree.BTreeG[entry]
	added  uint64
}

type entry struct {
	at   time.Duration
	nth  uint64
	task task
}

func newAgenda() agenda {
	earlier := func(a, b entry) bool { return a.at < b.at || a.at == b.at && a.nth < b.nth }
	return agenda{byTask: map[task]entry{}, byTime: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})}
}

// add schedules `t` to run no later than `at`. If it is already due sooner, nothing changes.
func (a *agenda) add(t task, at time.Duration) {
	if old, ok := a.byTask[t]; ok && old.at <= at {
		return
	}
	a.remove(t)
	a.added++
	e := entry{at, a.added, t}
	a.byTask[t] = e
	a.byTime.Set(e)
}

func (a *agenda) remove(t task) {
	if old, ok := a.byTask[t]; ok {
		a.byTime.Delete(old)
		delete(a.byTask, t)
	}
}

// take removes and returns the first task that is due, or nil.
func (a *agenda) take(now time.Duration) task {
	first, ok := a.byTime.Min()
	if !ok || first.at > now {
		return nil
	}
	a.remove(first.task)
	return first.task
}

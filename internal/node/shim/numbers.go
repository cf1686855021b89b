package shim

import (
	"slices"
	"sync"
)

// rememberedDeliveries is more than a mailbox holds, and so more than a server can repeat.
const rememberedDeliveries = 1024

// numbers gives each delivery a number that rises for as long as the shim lives. The server's own numbers will not
// do, because they go back when it is restored from a backup. So a repeat is recognised by its number and its id
// together.
type numbers struct {
	mu sync.Mutex
	// recent holds the latest deliveries, oldest first. `last` is the number given to the newest.
	recent []deliveryKey
	last   uint64
}

type deliveryKey struct {
	seq uint64
	id  string
}

// of returns the number of a delivery, which is the same for a repeat.
func (n *numbers) of(d delivery) uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := deliveryKey{d.Seq, d.ID}
	// A daemon of an earlier release sends no id.
	same := func(k deliveryKey) bool { return k == key || k.seq == key.seq && (k.id == "" || key.id == "") }
	if i := slices.IndexFunc(n.recent, same); i >= 0 {
		return n.last - uint64(len(n.recent)-1-i)
	}
	n.recent = append(n.recent[max(len(n.recent)-rememberedDeliveries+1, 0):], key)
	n.last++
	return n.last
}

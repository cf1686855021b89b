package decide

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

const (
	// maxOpenInputBytes bounds the large inputs of a workspace's open invocations, which the writer holds in memory.
	maxOpenInputBytes = 80 << 20
	// smallInputBytes is the size up to which an input does not count against maxOpenInputBytes. The limits on the
	// number of invocations bound such inputs well enough.
	smallInputBytes = 8 << 10
)

// CheckRoomFor refuses a large input if the open invocations already hold too many bytes of large inputs.
func (tx *Tx) CheckRoomFor(inputBytes int) *fault.Error {
	if inputBytes > smallInputBytes && tx.openInputBytes+inputBytes > maxOpenInputBytes {
		return fault.New(fault.WorkspaceBusy, "the open invocations hold %d MiB of large inputs, which is the most: wait for some to end", tx.openInputBytes>>20)
	}
	return nil
}

// heldBytes returns how many bytes an open invocation counts against maxOpenInputBytes.
func heldBytes(v *events.InvocationRequested) int {
	bytes := len(v.Input)
	if v.Spawn != nil {
		bytes += len(v.Spawn.SealedEnv)
	}
	if bytes <= smallInputBytes {
		return 0
	}
	return bytes
}

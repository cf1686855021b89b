package node

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/wire"
)

func TestSleepCountsTowardsStopAfter(t *testing.T) {
	var slept atomic.Int64
	r := newRig(t, shell())
	r.cfg.StopAfter, r.cfg.uptime = 24*time.Hour, func() time.Duration { return time.Duration(slept.Load()) }
	p := r.up()
	p.spawn(script("w", "exec cat"))
	p.probe()

	// No timer has run out on waking, and the node links again at once.
	slept.Store(int64(25 * time.Hour))
	p.drop()
	contains(t, "detail", await[*wire.AgentDeregister](r.accept()).Exit.Detail, "stop_after")
}

func TestTheLatestReceiptOutlastsTheDaemon(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	equal(t, "first receipt", p.receipt, wire.NoReceipt)
	p.invokeSpawn(script("w", "cat"))
	p.send(&wire.Reply{ID: expect[*wire.AgentRegister](p).ID, OK: true, Receipt: "at-7", Data: wire.JSON(wire.Grant{AgentID: "agt_w"})})
	result := expect[*wire.Result](p)
	path := filepath.Join(r.cfg.DataDir, receiptFile)
	equal(t, "on disk once the process runs", loadReceipt(path).header(), "at-7")
	p.send(&wire.Reply{ID: result.ID, OK: true, Receipt: "at-9", Data: json.RawMessage("{}")})
	r.stop()
	equal(t, "after a restart", r.up().receipt, "at-9")

	r.stop()
	must(t, os.WriteFile(path, []byte("\x00\n"), 0o600))
	equal(t, "from a damaged file", r.up().receipt, wire.NoReceipt)
}

func TestOnlyTheNodesOwnFaultIsCalledSo(t *testing.T) {
	program := filepath.Join(t.TempDir(), "agent")
	must(t, os.Symlink("/bin/sh", program))
	p := newRig(t, map[string]harness.Harness{"sh": harness.Plain(program, "-c")}).up()

	badCwd := script("w", "cat")
	badCwd.Cwd = "/no/such/folder"
	p.invokeSpawn(badCwd)
	equal(t, "a caller's cwd", p.failure(fault.SpawnFailed).NodeFault, false)

	crashes := script("crashes", "exit 3")
	crashes.StableMs = patience.Milliseconds()
	p.launch(crashes)
	equal(t, "an agent's crash", p.exit().NodeFault, false)

	must(t, os.Remove(program))
	p.invokeSpawn(script("w", "cat"))
	equal(t, "a program that has gone", p.failure(fault.SpawnFailed).NodeFault, true)
}

func TestAGrantThatIsGivenAgainStartsNoSecondProcess(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	trace := &wire.Trace{Witness: p.registration.Witness}
	grantAgain := func() wire.Spawned {
		p.invokeSpawn(script("w", "exec cat"))
		p.send(&wire.Reply{ID: expect[*wire.AgentRegister](p).ID, OK: true, Data: wire.JSON(wire.Grant{AgentID: "agt_w", Name: "w", Trace: trace})})
		return output[wire.Spawned](p)
	}
	first := grantAgain() // The first grant never arrived, so this one is used.
	r.stop()
	must(t, os.RemoveAll(r.cfg.DataDir))
	must(t, os.MkdirAll(r.shimOf("w").Dir, 0o700)) // A daemon that was killed as it began to mend leaves this.
	p = r.up()
	equal(t, "launches held on a guess", len(p.inventory), 0)
	equal(t, "pid", grantAgain().PID, first.PID)
	equal(t, "signal", p.release("w", 1000).Signal, "SIGTERM")
}

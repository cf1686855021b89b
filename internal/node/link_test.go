package node

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/wire"
)

func TestLostEnrolmentIsRepeatedWithItsKey(t *testing.T) {
	r := newRig(t, shell())
	r.cfg.Token = newToken(events.TokenEnrolment, 0)
	r.loseEnrolments.Store(1 << 20)
	r.start()
	key := receive(t, r.enrolments)
	r.stop()

	r.loseEnrolments.Store(0)
	equal(t, "node id", r.up().registration.NodeID, "node_1")
	equal(t, "key after a restart", receive(t, r.enrolments), key)
	equal(t, "key is set", key != "", true)
}

func TestCredentialIsKeptAndReplaced(t *testing.T) {
	r := newRig(t, shell())
	workspaceKey := r.cfg.Token
	r.up()
	firstKey := receive(t, r.enrolments)
	r.stop()

	r.cfg.Token, r.cfg.Name = "", ""
	equal(t, "name", r.up().registration.Name, "n1")
	equal(t, "further enrolments", len(r.enrolments), 0)
	r.stop()

	r.generation.Add(1)
	r.start()
	if err := r.wait(); !errors.Is(err, fault.NodeTokenInvalid) || !strings.Contains(err.Error(), "MUSTER_TOKEN") {
		t.Fatalf("with a revoked credential and no token: %v", err)
	}
	r.cfg.Token = workspaceKey
	r.up()
	equal(t, "a new enrolment has the old key", receive(t, r.enrolments) == firstKey, false)
	r.stop()

	r.cfg.Name = "n2"
	r.start()
	contains(t, "error", r.wait().Error(), `belongs to the node "n1"`)
}

func TestNodeTokenIsUsedAsItIsAtTheURLThatAnswers(t *testing.T) {
	r := newRig(t, shell())
	dead := httptest.NewServer(nil)
	defer dead.Close()
	r.cfg.URLs, r.cfg.Token = append([]string{dead.URL}, r.cfg.URLs...), " "+r.nodeToken()+"\r\n"
	r.cfg.Heartbeat = 0
	equal(t, "heartbeat", r.up().registration.HeartbeatMs, 5000)
	equal(t, "enrolments", len(r.enrolments), 0)
}

func TestDataDirectoryIsGuarded(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	contains(t, "error", Run(t.Context(), r.cfg).Error(), "another node is running")
	p.spawn(script("w", "cat"))
	p.probe()
	r.stop()

	must(t, os.WriteFile(filepath.Join(r.shimOf("w").Dir, "launch.json"), []byte(`{"format":2,"name":[]}`), 0o600))
	contains(t, "error", Run(t.Context(), r.cfg).Error(), "has format 2")
}

func TestHalfDeadLinkAndRefusedRegistrationAreLeft(t *testing.T) {
	r := newRig(t, shell())
	r.cfg.Heartbeat = 100 * time.Millisecond
	r.start()
	r.accept().deaf.Store(true)

	p := receive(t, r.links)
	p.send(wire.Refuse(expect[*wire.Register](p).ID, fault.New(fault.NodeNameConflict, "the old link is closing")))
	equal(t, "frame after the refusal", receive(t, p.frames), nil)
	var first wire.Frame
	for first == nil { // So short a heartbeat can end a link before anything is written to it.
		first = receive(t, r.accept().frames)
	}
	if _, ok := first.(*wire.Inventory); !ok {
		t.Errorf("the new link began with %T", first)
	}
}

func TestReportsAreRepeatedInOrderUntilAcknowledged(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.launch(script("w", "exit 4"))
	expect[*wire.Result](p)
	expect[*wire.AgentDeregister](p)
	p.drop()

	p = r.accept()
	output[wire.Spawned](p)
	report := expect[*wire.AgentDeregister](p)
	equal(t, "inventory", expect[*wire.Inventory](p).Agents[0], wire.Held{AgentID: "agt_w", Name: "w", InvocationID: "inv_w", Exited: true})
	p.send(wire.Refuse(report.ID, fault.New(fault.WorkspaceBusy, "later")))
	report = expect[*wire.AgentDeregister](p)
	equal(t, "code", exitCode(report.Exit), 4)
	p.send(wire.Refuse(report.ID, fault.New(fault.AgentNotFound, "never")))
	equal(t, "held", p.probe(), "")
}

func TestRestartedNodeTakesBackAgentsAndExits(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.spawn(script("lives", "exec cat"))
	p.spawn(script("dies", `trap 'exit 9' USR1; echo armed; read line`))
	p.awaitLog("dies", "armed")
	p.deliver("lives", 3, "once")
	equal(t, "acknowledged", expect[*wire.DeliveryAck](p).UpToSeq, 3)
	r.stop()
	equal(t, "goodbyes", p.goodbyes.Load(), 1)
	dying := r.stateOf("dies")
	must(t, dying.Agent.Signal(syscall.SIGUSR1))
	awaitEnd(t, dying.Shim)

	r.start()
	p = r.accept()
	equal(t, "code", exitCode(p.exit()), 9)
	equal(t, "inventory", len(expect[*wire.Inventory](p).Agents), 2)
	p.deliver("lives", 3, "once")
	p.deliver("lives", 7, "next")
	equal(t, "acknowledged", expect[*wire.DeliveryAck](p).UpToSeq, 3)
	equal(t, "acknowledged", expect[*wire.DeliveryAck](p).UpToSeq, 7)
	equal(t, "log", p.awaitLog("lives", "next\n"), "once\nnext\n")
	equal(t, "signal", p.release("lives", 1000).Signal, "SIGTERM")
}

func TestAgentThatDoesNotReadBlocksNothing(t *testing.T) {
	p := newRig(t, shell()).up()
	p.spawn(script("w", "exec sleep 600"))
	p.deliver("w", 1, strings.Repeat("x", 2<<20))
	p.deliver("w", 2, "behind it")
	equal(t, "held, with no acknowledgement first", p.probe(), "w")
	p.release("w", 1000)
}

func TestFailingCheckIsAdvertisedUntilItPasses(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, shell(func(h *harness.Harness) {
		h.Cwd, h.Check = dir, harness.Words{"sh", "-c", "test -e login || { echo log in first $$; exit 1; }"}
	}))
	r.cfg.CheckEvery = 20 * time.Millisecond
	p := r.up()
	meta := p.registration.Capabilities[0].Metadata
	contains(t, "problem", meta.Problem, "log in first")
	equal(t, "check_failed", meta.CheckFailed, true)

	must(t, os.WriteFile(filepath.Join(dir, "login"), nil, 0o600))
	meta = expect[*wire.Register](p).Capabilities[0].Metadata
	equal(t, "healthy", meta.Problem == "" && !meta.CheckFailed, true)
}

func TestLogIsCappedAndReadInChunks(t *testing.T) {
	r := newRig(t, shell())
	r.cfg.LogCapBytes = 200_000
	p := r.up()
	p.spawn(script("w", "yes | head -c 1050000"))
	if tail := p.exit().LogTail; len(tail) > wire.MaxTextBytes || len(tail) < wire.MaxTextBytes/2 {
		t.Errorf("the tail has %d bytes", len(tail))
	}
	chunk := p.readLog("w", 0)
	equal(t, "first offset kept", chunk.Offset, 900_000)
	equal(t, "size", len(chunk.Data), 64<<10)
	equal(t, "ended", chunk.Ended, false)
	for _, name := range []string{"unknown", "w/../agt_w"} {
		equal(t, "failure", p.readLog(name, 0).Failure.Code, fault.NotFound)
	}
}

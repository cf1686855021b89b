package node

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/wire"
)

func TestACheckLeavesNoProcess(t *testing.T) {
	dir := t.TempDir()
	p := newRig(t, shell(func(h *harness.Harness) {
		h.Cwd, h.Check = dir, harness.Words{"sh", "-c", "sleep 600 & echo $! >pids; env -i sleep 600 >/dev/null 2>&1 & echo $! >>pids"}
	})).up()
	equal(t, "problem", p.registration.Capabilities[0].Metadata.Problem, "")
	pids, err := os.ReadFile(filepath.Join(dir, "pids"))
	must(t, err)
	equal(t, "children", len(strings.Fields(string(pids))), 2)
	for word := range strings.FieldsSeq(string(pids)) {
		pid, _ := strconv.Atoi(word)
		id, _ := proc.Identify(pid)
		equal(t, "child alive", id.Alive(), false)
	}
}

func TestAChildHearsTermOnceFromALauncherThatPassesItOn(t *testing.T) {
	p := newRig(t, shell()).up()
	// The launcher is slow to pass the signal on, so a TERM sent to all would come first and show.
	p.spawn(script("w", `
		sh -c 'trap "echo heard; exit" TERM; echo armed; while :; do sleep 0.05; done' &
		trap 'sleep 0.5; echo passing; kill $!; wait; exit 0' TERM; echo launched; wait`))
	p.awaitLog("w", "armed")
	p.awaitLog("w", "launched")
	exit := p.release("w", patience.Milliseconds())
	contains(t, "tail", exit.LogTail, "passing\nheard")
	equal(t, "code", exitCode(exit), 0)
}

func TestAChildHearsTermThoughTheMainProcessIgnoresIt(t *testing.T) {
	p := newRig(t, shell()).up()
	p.spawn(script("w", `sh -c 'trap "echo heard; exit" TERM; echo armed; while :; do sleep 0.05; done' & trap "" TERM; echo deaf; wait`))
	p.awaitLog("w", "armed")
	p.awaitLog("w", "deaf")
	p.invokeRelease("w", patience.Milliseconds()/10)
	contains(t, "tail", output[wire.Released](p).Exit.LogTail, "heard")
}

func TestMailArrivesWhenARestoredServerUsesItsNumbersAgain(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	p.spawn(script("w", "exec cat"))
	send := func(seq uint64, id string) {
		t.Helper()
		sent := wire.Delivery{Data: wire.JSON(map[string]string{"created_at": id})}
		p.send(&wire.Deliver{Agent: "w", AgentID: "agt_w", Seq: seq, MsgID: "del_1", Text: id, Payload: sent})
		equal(t, "acknowledged", await[*wire.DeliveryAck](p).UpToSeq, seq)
	}
	send(1, "kept")
	send(2, "lost")
	send(3, "lost too")
	p.drop()
	p = r.accept()
	send(1, "kept")
	send(2, "new")
	r.stop()
	p = r.up()
	send(2, "new")
	send(3, "last")
	equal(t, "log", p.awaitLog("w", "last\n"), "kept\nlost\nlost too\nnew\nlast\n")
}

package node

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/wire"
)

func TestAgentGetsItsInputAndItsExitIsReported(t *testing.T) {
	r := newRig(t, shell())
	r.cfg.DataDir = filepath.Join(r.cfg.DataDir, strings.Repeat("deeper than a socket path/", 6))
	p := r.up()
	// An exit can overtake the acknowledgement of a delivery, so the agent waits at a gate.
	gate := filepath.Join(t.TempDir(), "gate")
	in := script("w", `read task; echo "$task|$MUSTER_AGENT_ID|$MUSTER_MODEL|$MUSTER_LABELS|$RELAY_BASE_URL|${#MUSTER_TOKEN}"
		read more; until [ -e "$0" ]; do sleep 0.05; done; printf '\033[31mbye\033[0m'; exit 7`)
	in.Args = append(in.Args, gate)
	in.Task, in.Model, in.StableMs = "fix ünïcode", "big", 20
	in.Labels = map[string]json.RawMessage{"team": json.RawMessage(`"a"`)}
	spawned := p.spawn(in)
	line := `fix ünïcode|agt_w|big|{"team":"a"}|` + r.cfg.URLs[0] + "|9\n"
	p.awaitLog("w", line)
	equal(t, "held", p.probe(), "w")
	must(t, filepath.WalkDir(r.cfg.DataDir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			if strings.Contains(string(data), "at_secret") || strings.Contains(string(data), r.cfg.Token) || info.Mode().Perm() != 0o600 {
				t.Errorf("%s has mode %v, or a secret", path, info.Mode())
			}
		}
		return nil
	}))

	p.deliver("w", 1, "")
	expect[*wire.DeliveryAck](p)
	must(t, os.WriteFile(gate, nil, 0o600))
	exit := p.exit()
	equal(t, "code", exitCode(exit), 7)
	equal(t, "tail", exit.LogTail, line+"bye")
	equal(t, "log path", exit.LogPath, spawned.LogPath)
	equal(t, "stable and not stopped", exit.Stable && !exit.Stopped, true)
	equal(t, "held after the acknowledgement", p.probe(), "")
	equal(t, "the log has ended", p.readLog("w", -3).Ended, true)
}

func TestMissingProgramLeavesALogThatNamesIt(t *testing.T) {
	p := newRig(t, map[string]harness.Harness{"gone": harness.Plain("no-such-program")}).up()
	meta := p.registration.Capabilities[0].Metadata
	contains(t, "problem", meta.Problem, "no-such-program")
	equal(t, "check_failed", meta.CheckFailed, false)

	p.launch(wire.Launch{Name: "w", Harness: "gone"})
	exit := p.exit()
	contains(t, "detail", exit.Detail, "no-such-program")
	log, err := os.ReadFile(exit.LogPath)
	must(t, err)
	contains(t, "log", string(log), "no-such-program")
	equal(t, "stable", exit.Stable, false)
}

func TestDeathInsideTheWindowIsNeverASpawn(t *testing.T) {
	p := newRig(t, shell()).up()
	for i := range 20 {
		in := script(fmt.Sprint("w", i), "echo oops >&2; exit 3")
		in.StableMs = patience.Milliseconds()
		p.launch(in)
		if exit := p.exit(); exitCode(exit) != 3 || exit.LogTail != "oops" || exit.Stable {
			t.Fatalf("exit = %s", wire.JSON(exit))
		}
	}
}

func TestShortJobWithNoWindowIsASpawn(t *testing.T) {
	for _, ready := range []string{harness.ReadyAlive, "^done$"} {
		t.Run(ready, func(t *testing.T) {
			p := newRig(t, shell(func(h *harness.Harness) { h.Ready = ready })).up()
			for i := range 10 {
				p.spawn(script(fmt.Sprint("w", i), "echo done"))
				if exit := p.exit(); exitCode(exit) != 0 || !exit.Stable {
					t.Fatalf("exit = %s", wire.JSON(exit))
				}
			}
		})
	}
}

func TestRefusedSpawnsRegisterNothing(t *testing.T) {
	r := newRig(t, shell())
	r.cfg.MaxAgents = 1
	p := r.up()
	p.invokeSpawn(wire.Launch{Name: "w", Harness: "sh", Env: map[string]string{"LD_PRELOAD": "x"}})
	contains(t, "message", p.failure(fault.InputNotAllowed).Message, "LD_PRELOAD")
	p.invokeSpawn(wire.Launch{Name: "w", Harness: "sh", Cwd: "/no/such/dir"})
	contains(t, "message", p.failure(fault.SpawnFailed).Message, "/no/such/dir")
	p.send(&wire.Invoke{InvocationID: "i", Action: "spawn:sh", Input: json.RawMessage("[]")})
	p.failure(fault.SpawnFailed)
	p.invokeSpawn(wire.Launch{Name: "w", Harness: "other"})
	p.failure(fault.HandlerUnavailable)
	p.send(&wire.Invoke{InvocationID: "i", Action: "dance"})
	p.failure(fault.HandlerUnavailable)

	p.spawn(script("w", "cat"))
	p.invokeSpawn(script("extra", "cat"))
	p.failure(fault.NodeCapacityExceeded)
	equal(t, "held", p.probe(), "w")
}

func TestOneInvocationIsOneProcess(t *testing.T) {
	r := newRig(t, shell())
	p := r.up()
	in := script("w", "cat")
	p.invokeSpawn(in)
	p.invokeSpawn(in)
	expect[*wire.AgentRegister](p)
	equal(t, "held before the grant", p.probe(), "")
	p.drop()

	p = r.accept()
	equal(t, "inventory", len(expect[*wire.Inventory](p).Agents), 0)
	first := p.spawn(in)
	p.invokeSpawn(in)
	equal(t, "the repeated result", output[wire.Spawned](p), first)

	r.stop()
	p = r.up()
	p.invokeSpawn(in)
	equal(t, "the result after a restart", output[wire.Spawned](p), first)
}

func TestNothingStartsWithoutAGrantThatStands(t *testing.T) {
	p := newRig(t, shell()).up()
	p.invokeSpawn(script("refused", "cat"))
	p.send(wire.Refuse(expect[*wire.AgentRegister](p).ID, fault.New(fault.SpawnCancelled, "released")))

	p.invokeSpawn(script("overtaken", "cat"))
	ask := expect[*wire.AgentRegister](p)
	p.release("overtaken", 0)
	p.grant(ask)

	p.launch(script("../escape", "cat"))
	contains(t, "detail", p.exit().Detail, "not an agent id")
	equal(t, "held", p.probe(), "")
}

func TestBusyServerIsAskedForTheGrantAgain(t *testing.T) {
	p := newRig(t, shell()).up()
	p.invokeSpawn(script("w", "cat"))
	p.send(wire.Refuse(expect[*wire.AgentRegister](p).ID, fault.New(fault.WorkspaceBusy, "later")))
	p.grant(expect[*wire.AgentRegister](p))
	equal(t, "stable", output[wire.Spawned](p).Stable, true)
}

func TestShimThatCannotStartFailsTheSpawn(t *testing.T) {
	r := newRig(t, shell())
	r.cfg.ShimCommand = []string{"/no/such/shim"}
	p := r.up()
	contains(t, "problem", p.registration.Capabilities[0].Metadata.Problem, "/no/such/shim")
	p.invokeSpawn(script("w", "cat"))
	failure := p.failure(fault.SpawnFailed)
	contains(t, "message", failure.Message, "/no/such/shim")
	equal(t, "the node's fault", failure.NodeFault, true)
}

func onTerminal(ready string) func(*harness.Harness) {
	return func(h *harness.Harness) { h.Terminal, h.Ready, h.TaskVia = true, ready, harness.TaskTyped }
}

func TestTerminalAgentIsTypedToOnlyOnceReady(t *testing.T) {
	p := newRig(t, shell(onTerminal(`^ready now>`))).up()
	// For a fifth of a second it throws away whatever is typed.
	in := script("w", `stty -echo -icanon min 0 time 2; cat >/dev/null; stty icanon min 1 time 0
		printf '\033[1mready\033[0m\033[1Cnow>'; while read -r line; do echo "got ${#line} $line."; done`)
	in.Task = "first\r\nsecond\n"
	p.spawn(in)
	p.awaitLog("w", "got 12 first second.")

	p.deliver("w", 1, "no\x03keys\x04\x1b")
	p.awaitLog("w", "no\uFFFDkeys\uFFFD\uFFFD.")
	p.deliver("w", 2, strings.Repeat("x", 20_000))
	p.awaitLog("w", "got 20000 x")
}

func TestTerminalAnswersQueriesAndPastes(t *testing.T) {
	p := newRig(t, shell(onTerminal("prompt"))).up()
	in := script("w", `stty raw -echo; printf '\033[6n'; dd bs=1 count=6 >/dev/null 2>&1; printf '\033[?2004hprompt'; cat`)
	in.Task = "two\nlines"
	p.spawn(in)
	p.awaitLog("w", "prompt\x1b[200~two\nlines\x1b[201~\r")
}

func TestAgentAtALoginPromptIsNotReady(t *testing.T) {
	p := newRig(t, shell(onTerminal("^> "))).up()
	in := script("w", `printf '\033[2J\033[HPlease log in: '; cat`)
	in.ReadyMs = 6000 // The prompt must be on the screen by then.
	p.launch(in)
	failure := p.failure(fault.SpawnNotReady)
	equal(t, "screen", failure.LogTail, "Please log in:")
	exit := p.exit()
	equal(t, "log path", failure.LogPath, exit.LogPath)
	equal(t, "stable or stopped", exit.Stable || exit.Stopped, false)
	contains(t, "detail", exit.Detail, "not ready")
}

// notifier sends its task to the notification socket, and stays.
func notifier() {
	var task string
	_, _ = fmt.Scanln(&task)
	if conn, err := net.Dial("unixgram", os.Getenv("NOTIFY_SOCKET")); err == nil {
		fmt.Fprintf(conn, "STATUS=up\n%s\n", task)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func TestReadinessByNotify(t *testing.T) {
	h := harness.Plain(testBinary(), "notifier")
	h.Ready = harness.ReadyNotify
	p := newRig(t, map[string]harness.Harness{"n": h}).up()
	p.spawn(wire.Launch{Name: "w", Harness: "n", Task: "READY=1"})
	p.release("w", 0)
	p.launch(wire.Launch{Name: "mute", Harness: "n", Task: "READY=0", ReadyMs: 300})
	contains(t, "message", p.failure(fault.SpawnNotReady).Message, "READY=1")
	p.exit()
}

func TestClosedStdinEndsAFilter(t *testing.T) {
	p := newRig(t, shell(func(h *harness.Harness) { h.CloseStdin = true })).up()
	in := script("w", "wc -c")
	in.Task = strings.Repeat("x", 500_000)
	p.spawn(in)
	equal(t, "tail", p.exit().LogTail, "500001")
}

package relaycast_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

// onEachKindOfNode runs a test on a fleet whose one node is called "box" and has the harness "codex".
func onEachKindOfNode(t *testing.T, test func(*testing.T, fleet)) {
	t.Run("muster node", func(t *testing.T) {
		f := start(t)
		f.musterNode()
		test(t, f)
	})
	t.Run("broker", func(t *testing.T) {
		f := start(t)
		f.broker(12, "box")
		test(t, f)
	})
}

func (f fleet) musterNode() {
	script := f.WriteFile("agent.sh", healthy)
	f.Node("box", "--harness", "codex=sh "+script)
}

func TestFactoryClientHearsEachExitOnce(t *testing.T) {
	onEachKindOfNode(t, func(_ *testing.T, f fleet) { f.script("factory.mjs") })
}

func TestCommandLines(t *testing.T) {
	onEachKindOfNode(t, func(t *testing.T, f fleet) {
		run := func(program, args string, want ...string) {
			t.Helper()
			out := f.node(filepath.Join(f.modules, ".bin", program), strings.Fields(args)...)
			for _, text := range want {
				if !strings.Contains(out, text) {
					t.Errorf("%s %s printed no %s:\n%s", program, args, text, out)
				}
			}
		}
		run("agent-relay", "fleet nodes", `"box"`, "spawn:codex")
		run("factory", "fleet spawn spawn:codex --name w1 --task work --node box --backend relay", `"w1"`)
		run("factory", "fleet roster --backend relay", `"w1"`, `"box"`, "spawn:codex")
		run("factory", "fleet release w1 --reason done --backend relay", "w1")
		if got, want := f.exits(), (map[string][]events.ExitReason{"w1": {events.ExitReleased}}); !reflect.DeepEqual(got, want) {
			t.Errorf("exits %v, want %v", got, want)
		}
	})
}

func TestSDK(t *testing.T) {
	f := start(t, "--open-signup")
	f.musterNode()
	f.script("sdk.mjs")
}

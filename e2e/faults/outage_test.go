package faults_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

func TestTheServersOwnOutageCountsAgainstNobody(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*rig.Server) }{
		"killed":  {func(s *rig.Server) { s.Kill() }, (*rig.Server).Start},
		"stalled": {func(s *rig.Server) { s.Signal(syscall.SIGSTOP) }, func(s *rig.Server) { s.Signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.Start(t, "--offline-after", "5s", "--lost-after", "100ms")
			w.Node("alpha", "--heartbeat", "2s")
			stayer := w.Spawn("stayer", forever)
			quitter := w.Spawn("quitter", `until test -e "$HOME/quit"; do sleep 0.05; done; exit 7`)
			in := rig.Script("in-flight", notesPID+forever)
			in.StableMs, in.DeadlineMs = new(int64(1500)), 8000
			inFlight := must(w.Client.StartSpawn(w.Context(), in, nil))(t)
			pid := awaitPID(w, "in-flight")

			outage.begin(w.Server)
			silenceEnds := time.Now().Add(6 * time.Second)
			w.WriteFile("quit", "")
			w.Eventually("an exit, and every timer to run out", func() bool {
				return !rig.Alive(quitter.PID) && time.Now().After(silenceEnds) && time.Now().After(inFlight.DeadlineAt.Time)
			})
			outage.end(w.Server)

			must(w.Client.WaitInvocation(w.Context(), inFlight.ID, nil))(t)
			if exit := w.AwaitExit("quitter"); exit.ExitCode == nil || *exit.ExitCode != 7 {
				t.Errorf("got %+v", exit)
			}
			if !rig.Alive(stayer.PID) || !rig.Alive(pid) {
				t.Error("an agent has died")
			}
			wantStatus(t, w, "stayer", api.AgentActive)
			wantCount(t, w, 1, events.TypeAgentExited)
			wantCount(t, w, 0, events.TypeNodeOffline)
		})
	}
}

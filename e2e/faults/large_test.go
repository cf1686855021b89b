package faults_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/wire"
)

var largeTask = strings.Repeat("All work and no play. ", 500_000/22)

func largeSpawn(i int) api.SpawnInput {
	in := rig.Script(fmt.Sprint("w", i), "cat >/dev/null")
	in.Task, in.Queue, in.DeadlineMs = largeTask, true, 600_000
	return in
}

func sized(usual, full int) int {
	if *fullSize {
		return full
	}
	return usual
}

// startCapped starts a server. At full size it has Linux refuse the server more than 1 GiB of writable memory,
// which also counts what is mapped and not resident.
func startCapped(t *testing.T) *rig.Workspace {
	w := rig.Start(t)
	if *fullSize {
		must(exec.Command("prlimit", fmt.Sprint("--pid=", w.Server.PID()), fmt.Sprint("--data=", 1<<30)).Output())(t)
	}
	return w
}

// staysUp checks what must hold however large the work was.
func staysUp(t *testing.T, w *rig.Workspace) {
	t.Helper()
	for _, trouble := range []string{"dropping a node", "was not acknowledged"} {
		if strings.Contains(w.Server.Stderr(), trouble) {
			t.Errorf("the server logged %q", trouble)
		}
	}
	if server, err := procfs.NewProc(w.Server.PID()); err == nil { // only Linux tells
		t.Log("the server's peak resident memory was", humanize.IBytes(must(server.NewStatus())(t).VmHWM))
	}
}

func TestLargeSpawnsThatWaitedAllRunWhenANodeArrives(t *testing.T) {
	t.Parallel()
	w := startCapped(t)
	var waiting []api.Invocation
	for i := range sized(8, 130) {
		waiting = append(waiting, must(w.Client.StartSpawn(w.Context(), largeSpawn(i), nil))(t))
	}
	w.Node("alpha")
	for _, v := range waiting {
		must(w.Client.WaitInvocation(w.Context(), v.ID, nil))(t)
	}
	staysUp(t, w)
}

func TestAFloodOfLargeSpawnsIsRefusedAndSinksNoOtherWorkspace(t *testing.T) {
	t.Parallel()
	w := startCapped(t)
	other := w.Server.Workspace("other")
	other.Node("beta")

	var (
		mu       sync.Mutex
		outcomes = map[fault.Code]int{}
		flood    sync.WaitGroup
		ctx      = w.Context()
	)
	for i := range sized(30, 500) {
		flood.Go(func() {
			var reply api.Envelope[json.RawMessage]
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, w.Server.URL+"/v1/agents/spawn", bytes.NewReader(wire.JSON(largeSpawn(i))))
			req.Header.Set("Authorization", "Bearer "+w.Key)
			resp, err := http.DefaultClient.Do(req)
			if err == nil {
				defer resp.Body.Close()
				err = json.NewDecoder(resp.Body).Decode(&reply)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				outcomes[fault.Code(err.Error())]++
			case reply.OK:
				outcomes["accepted"]++
			default:
				outcomes[reply.Error.Code]++
			}
		})
	}
	flood.Wait()
	t.Log(outcomes)
	unexpected := maps.Clone(outcomes)
	delete(unexpected, "accepted")
	delete(unexpected, fault.WorkspaceBusy)
	if accepted := len(w.Events(events.TypeInvocationRequested)); len(unexpected) > 0 || accepted == 0 || accepted != outcomes["accepted"] {
		t.Errorf("the outcomes are %v, and the log has %d spawns", outcomes, accepted)
	}

	for range 8 { // readers that ask for a page and never read it
		conn := must(net.Dial("tcp", strings.TrimPrefix(w.Server.URL, "http://")))(t)
		defer conn.Close()
		must(fmt.Fprintf(conn, "GET /v1/invocations?limit=1000 HTTP/1.1\r\nHost: muster\r\nAuthorization: Bearer %s\r\n\r\n", w.Key))(t)
		must(conn.Read(make([]byte, 1)))(t)
	}
	other.Spawn("unharmed", forever)
	wantCount(t, other, 0, events.TypeNodeOffline)
	staysUp(t, w)
}

package terminal_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/shim"
)

var floodMB = flag.Int("flood-mb", 8, "how much the agent prints in TestAFloodLeavesTheNodeBounded")

func TestFlickerLeavesTheLogBounded(t *testing.T) {
	const flips = 2000
	f := start(t)
	f.spawnAgent("")
	began := time.Now()
	f.mail(fmt.Sprint("flip ", flips))
	f.mail("the end")
	f.expectDiary(fmt.Sprint(flips), "the end")
	f.until(events.ActivityIdle)
	recorded := len(f.Events(events.TypeAgentActivityChanged, events.TypeAgentTurnEnded))
	// Each of the two bursts is 30. A machine that stalls makes a few states last.
	if most := 100 + 25*int(time.Since(began).Seconds()); recorded > min(most, flips/4) {
		t.Errorf("%d events in %s", recorded, time.Since(began))
	}
	t.Logf("%d changes of state made %d events in %s", flips, recorded, time.Since(began).Round(time.Millisecond))
}

func TestAFloodLeavesTheNodeBounded(t *testing.T) {
	const mostShimMB, mostLogMB = 100, 16
	f := start(t)
	f.spawnAgent("")
	f.attach(client.AttachOptions{ReadOnly: true}) // This viewer never reads.
	agent, err := f.Client.Agent(f.Context(), "w", nil)
	f.must(err)
	state, err := shim.Handle{Dir: filepath.Join(f.node.Data, "agents", agent.ID)}.Recorded()
	f.must(err)
	residentMB := func(pid int) uint64 {
		memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo()
		f.must(err)
		return memory.RSS >> 20
	}
	shimBefore, daemonBefore, began := residentMB(state.Shim.PID), residentMB(f.node.PID()), time.Now()
	_, err = f.Client.Prompt(t.Context(), "w", api.PromptInput{Text: fmt.Sprint("flood ", *floodMB)}, nil)
	f.must(err)
	shimAfter, daemonAfter, logMB := residentMB(state.Shim.PID), residentMB(f.node.PID()), agentlog.Size(filepath.Join(f.node.Data, "logs", agent.ID))>>20
	t.Logf("%d MiB in %s: the shim went from %d to %d MiB, the daemon from %d to %d, and the log has %d",
		*floodMB, time.Since(began).Round(time.Millisecond), shimBefore, shimAfter, daemonBefore, daemonAfter, logMB)
	if shimAfter > shimBefore+mostShimMB || daemonAfter > daemonBefore+mostShimMB || logMB > mostLogMB {
		t.Error("that is too much")
	}
}

// BenchmarkQuestionToFeed times a dialog from its appearance on the agent's terminal to a subscriber of the feed.
func BenchmarkQuestionToFeed(b *testing.B) {
	f := start(b)
	f.spawnAgent("")
	asked := make(chan time.Time, 1)
	ids := make(chan string, 1)
	query := client.EventQuery{After: f.Now(), Types: []events.Type{events.TypeAgentActivityChanged}}
	go func() {
		last := ""
		for e, err := range f.Client.Follow(b.Context(), query) {
			if err != nil {
				return
			}
			if q := e.Data.(*events.AgentActivityChanged).Question; q != nil && q.ID != last {
				last = q.ID
				asked <- time.Now()
				ids <- q.ID
			}
		}
	}()
	var delays []time.Duration
	for b.Loop() {
		f.mail("ask 1")
		heard := <-asked
		diary := f.diary()
		drawn, err := strconv.ParseInt(strings.TrimPrefix(diary[len(diary)-1], "asked at "), 10, 64)
		f.must(err)
		delays = append(delays, heard.Sub(time.Unix(0, drawn)))
		f.must(f.answer(<-ids, api.Deny))
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "max-ms")
}

package performance_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/rig"
)

// BenchmarkNextJob sets the time from a job's exit to the process of the job that needs it against the time
// from a plain spawn's request to its process. Each process only prints the time, which takes GNU date.
func BenchmarkNextJob(b *testing.B) {
	const count = 30
	w, f := rig.Start(b), figures{}
	w.Node("alpha")
	stamps := func(file string) (times []time.Time) {
		text, err := os.ReadFile(w.Path(file))
		must(b, err)
		for line := range strings.FieldsSeq(string(text)) {
			ns, err := strconv.ParseInt(line, 10, 64)
			must(b, err)
			times = append(times, time.Unix(0, ns))
		}
		return times
	}
	for round := range rounds {
		plain, chained, samples := fmt.Sprint("plain", round), fmt.Sprint("chained", round), figures{}
		var chain api.WorkflowInput
		for i := range count {
			asked := time.Now()
			w.AwaitExit(w.Spawn(fmt.Sprint(plain, "-", i), "exec date +%s%N >>"+w.Path(plain)).AgentID)
			samples.add("spawn", milliseconds(stamps(plain)[i].Sub(asked)))

			chain.Jobs = append(chain.Jobs, api.JobInput{Key: strconv.Itoa(i), Spawn: rig.Script("", "exec date +%s%N >>"+w.Path(chained))})
			if i > 0 {
				chain.Jobs[i].Needs = []string{strconv.Itoa(i - 1)}
			}
		}
		_, err := w.Client.RunWorkflow(w.Context(), chain)
		must(b, err)
		for times := stamps(chained); len(times) > 1; times = times[1:] {
			samples.add("next", milliseconds(times[1].Sub(times[0])))
		}
		f.add("spawn-ms", samples.median("spawn"))
		f.add("next-job-ms", samples.median("next"))
	}
	f.add("ratio", f.median("next-job-ms")/f.median("spawn-ms"))
	f.report(b)
}

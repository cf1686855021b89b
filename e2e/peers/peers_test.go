package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{7: {7}, 2: {9, 1, 2}, 3: {4, 100, 1, 2}} {
		if got := median(values); got != want {
			t.Errorf("median(%v) = %v, want %v", values, got, want)
		}
	}
}

func TestSampleOf(t *testing.T) {
	var took []time.Duration
	for ms := range 200 {
		took = append(took, time.Duration(199-ms)*time.Millisecond)
	}
	if got, want := sampleOf(took, 4*time.Second), (sample{rate: 50, latencyMS: 99, p99MS: 197}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestParsePgbench(t *testing.T) {
	const report = `transaction type: -
number of clients: 16
number of transactions actually processed: 3315
number of failed transactions: 0 (0.000%)
latency average = 4.826 ms
initial connection time = 31.402 ms
tps = 3315.25 (without initial connection time)`
	got, err := parsePgbench(report)
	if want := (sample{rate: 3315.25, latencyMS: 4.826}); err != nil || got != want {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
	cut, _, _ := strings.Cut(report, "tps")
	if _, err := parsePgbench(cut); err == nil {
		t.Error("a report without a rate was accepted")
	}
}

func TestParseBench(t *testing.T) {
	const figures = `{"lifecycles_per_s":900,"p50_ms":1.5,"p99_ms":4`
	got, err := parseBench(figures + `,"errors":0,"nodes":100}`)
	if want := (sample{rate: 900, latencyMS: 1.5, p99MS: 4}); err != nil || got != want {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
	for _, report := range []string{figures + `,"errors":1}`, figures + `}`, figures, `{"errors":0}`} {
		if _, err := parseBench(report); err == nil {
			t.Errorf("%s was accepted", report)
		}
	}
}

func TestParseOptions(t *testing.T) {
	opts, err := parseOptions([]string{"-muster-callers", "1, 8", "muster", "sql", "sql"})
	if err != nil || !slices.Equal(opts.engines, []string{sqlName, musterName}) || !slices.Equal(opts.musterCallers, []int{1, 8}) {
		t.Errorf("got %+v, %v", opts, err)
	}
	for _, args := range []string{"-for 1500ms", "-for 0s", "-rounds 0", "-muster-callers 1,0", "nomad muster", "slurm", "sql -for 1s"} {
		if _, err := parseOptions(strings.Fields(args)); err == nil {
			t.Errorf("%s was accepted", args)
		}
	}
}

func TestReport(t *testing.T) {
	var rs results
	for _, k := range []float64{2, 1, 0.5} {
		rs.add(temporalName, 1, sample{rate: 5 * k, latencyMS: 200 / k, p99MS: 300 / k})
		rs.add(sqlName, 16, sample{rate: 3000 * k, latencyMS: 5 / k})
		rs.add(musterName, 1, sample{rate: 400 * k, latencyMS: 2.5 / k, p99MS: 12 / k})
		rs.add(musterName, 64, sample{rate: 4500 * k, latencyMS: 14 / k, p99MS: 40 / k})
	}
	// River did not run, so it has no ratio.
	const want = `| Engine | Callers | Lifecycles/s | Min–max | p50 ms | p99 ms |
|---|--:|--:|--:|--:|--:|
| temporal | 1 | 5.00 | 2.50–10.0 | 200 | 300 |
| sql | 16 | 3000 | 1500–6000 | 5.00 (mean) | – |
| muster | 1 | 400 | 200–800 | 2.50 | 12.0 |
| muster | 64 | 4500 | 2250–9000 | 14.0 | 40.0 |
- temporal: best rate 5.00/s, one caller 200 ms
- sql: best rate 3000/s
- muster: best rate 4500/s, one caller 2.50 ms
- muster / sql, best rate: 1.50×
- temporal / muster, one-caller latency: 80.00×
`
	if got := rs.table() + rs.summary(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestProcessReport(t *testing.T) {
	var p processResults
	for _, k := range []float64{2, 1, 0.5} {
		p.pipes = append(p.pipes, costs{20 * k, 10 * k, 5 * k, 100 * k, 200 * k, 2 * k})
		p.terminal = append(p.terminal, costs{25 * k, 11 * k, 6 * k, 80 * k, 150 * k, 4 * k})
		p.nomad = append(p.nomad, costs{1000 * k, 250 * k, 200 * k, 4 * k, 20 * k, 50 * k})
		p.bareMS = append(p.bareMS, 2.5*k)
	}
	const want = `| | muster | muster, with a terminal | Nomad | muster's lead |
|---|--:|--:|--:|--:|
| Start, confirmed (ms) | 20.0 | 25.0 | 1000 | 50.0× |
| Stop, confirmed (ms) | 10.0 | 11.0 | 250 | 25.0× |
| From a kill to its event (ms) | 5.00 | 6.00 | 200 | 40.0× |
| 100 starts at once (a second) | 100 | 80.0 | 4.00 | 25.0× |
| 100 stops at once (a second) | 200 | 150 | 20.0 | 10.0× |
| Memory for each agent (MiB) | 2.00 | 4.00 | 50.0 | 25.0× |

Fork and exec alone take 2.50 ms.
`
	if got := p.report(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

package main

import (
	"fmt"
	"slices"
	"strings"
)

// results are the table's rows, in the order in which they were first measured.
type results []row

// A row has a sample from each round, for one engine at one count of callers.
type row struct {
	engine  string
	callers int
	samples []sample
}

func (rs *results) add(engine string, callers int, s sample) {
	for i, r := range *rs {
		if r.engine == engine && r.callers == callers {
			(*rs)[i].samples = append((*rs)[i].samples, s)
			return
		}
	}
	*rs = append(*rs, row{engine: engine, callers: callers, samples: []sample{s}})
}

// figures returns each of the row's figures, round by round.
func (r row) figures() (rates, latencies, p99s []float64) {
	for _, s := range r.samples {
		rates, latencies, p99s = append(rates, s.rate), append(latencies, s.latencyMS), append(p99s, s.p99MS)
	}
	return rates, latencies, p99s
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (rs results) table() string {
	var b strings.Builder
	b.WriteString("| Engine | Callers | Lifecycles/s | Min–max | p50 ms | p99 ms |\n|---|--:|--:|--:|--:|--:|\n")
	for _, r := range rs {
		rates, latencies, p99s := r.figures()
		latency, p99 := figure(median(latencies)), figure(median(p99s))
		if median(p99s) == 0 {
			latency, p99 = latency+" (mean)", "–"
		}
		fmt.Fprintf(&b, "| %s | %d | %s | %s–%s | %s | %s |\n",
			r.engine, r.callers, figure(median(rates)), figure(slices.Min(rates)), figure(slices.Max(rates)), latency, p99)
	}
	return b.String()
}

// summary gives each engine's best rate and one-caller latency, and the ratios of those that ran.
func (rs results) summary() string {
	var engines []string
	best, alone := map[string]float64{}, map[string]float64{}
	for _, r := range rs {
		if !slices.Contains(engines, r.engine) {
			engines = append(engines, r.engine)
		}
		rates, latencies, _ := r.figures()
		best[r.engine] = max(best[r.engine], median(rates))
		if r.callers == 1 {
			alone[r.engine] = median(latencies)
		}
	}
	var b strings.Builder
	for _, name := range engines {
		fmt.Fprintf(&b, "- %s: best rate %s/s", name, figure(best[name]))
		if latency, ok := alone[name]; ok {
			fmt.Fprintf(&b, ", one caller %s ms", figure(latency))
		}
		b.WriteString("\n")
	}
	ratio := func(what string, of map[string]float64, over, under string) {
		if of[over] > 0 && of[under] > 0 {
			fmt.Fprintf(&b, "- %s / %s, %s: %.2f×\n", over, under, what, of[over]/of[under])
		}
	}
	ratio("best rate", best, musterName, riverName)
	ratio("best rate", best, musterName, sqlName)
	ratio("one-caller latency", alone, temporalName, musterName)
	return b.String()
}

// figure gives small numbers the decimals that they need to be compared.
func figure(value float64) string {
	switch {
	case value < 10:
		return fmt.Sprintf("%.2f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

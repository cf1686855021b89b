package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// This file compares muster with Nomad at running real processes.

const (
	// oneByOne is how many stops and exits are timed alone, after twice as many starts.
	oneByOne = 20
	atOnce   = 100
	// settle is the wait between the burst of starts and the reading of memory.
	settle = 3 * time.Second
	// roundTimeout is how long one runner's round may take before it counts as hung.
	roundTimeout = 8 * time.Minute

	quietAgent = `echo $$ > "$0"; exec sleep 600`
	// drawingAgent fills its terminal of 200 by 50 twice over, so that the emulated screen is in use.
	drawingAgent = `i=0; while [ $i -lt 100 ]; do printf '%0199d\n' $i; i=$((i+1)); done; ` + quietAgent
)

// A runner starts and stops processes by name. Each call returns once the runner has confirmed it.
type runner interface {
	boot(ctx context.Context) error
	start(ctx context.Context, name string) error
	stop(ctx context.Context, name string) error
}

// costs are one runner's figures from one round.
type costs struct {
	startMS, stopMS, exitMS    float64
	startsPerS, stopsPerS, mib float64
}

// processResults has the rounds of each runner.
type processResults struct {
	pipes, terminal, nomad []costs
	// bareMS is the time to run a process with nothing around it.
	bareMS []float64
}

func compareProcesses(ctx context.Context, opts options, bin string) error {
	if _, err := os.Stat("/proc/self/smaps_rollup"); err != nil {
		return fmt.Errorf("memory is read from Linux's /proc: %w", err)
	}
	nomad, nomadVersion, err := findNomad(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", nomadName, err)
	}
	muster, musterVersion, err := musterProgram(ctx, opts.muster, bin)
	if err != nil {
		return fmt.Errorf("%s: %w", musterName, err)
	}
	var measured processResults
	runners := []struct {
		name string
		at   func(*site) runner
		into *[]costs
	}{
		{musterName, func(s *site) runner { return musterRunner{s, muster, false} }, &measured.pipes},
		{musterName + " with terminals", func(s *site) runner { return musterRunner{s, muster, true} }, &measured.terminal},
		{nomadName, func(s *site) runner { return nomadRunner{s, nomad} }, &measured.nomad},
	}
	for round := range opts.rounds {
		log.Printf("round %d of %d", round+1, opts.rounds)
		for _, r := range runners {
			c, err := processRound(ctx, r.at)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			log.Printf("  %s: start %.1f ms, stop %.1f ms, %.1f starts/s, %.2f MiB", r.name, c.startMS, c.stopMS, c.startsPerS, c.mib)
			*r.into = append(*r.into, c)
		}
		for range 50 {
			if err := timeInto(&measured.bareMS, exec.CommandContext(ctx, "/bin/sh", "-c", "exec /bin/true").Run); err != nil {
				return err
			}
		}
	}
	versions := []engine{{name: musterName, version: musterVersion}, {name: nomadName, version: nomadVersion}}
	_, err = fmt.Print(measured.report(), "\n", conditions(ctx, fmt.Sprint("-rounds ", opts.rounds), versions))
	return err
}

// processRound boots a runner, measures it, and kills all that it started.
func processRound(ctx context.Context, at func(*site) runner) (c costs, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	s, err := newSite()
	if err != nil {
		return c, err
	}
	defer s.close()
	r := at(s)
	if err := r.boot(ctx); err != nil {
		return c, err
	}
	if err = c.measureAlone(ctx, s, r); err == nil {
		err = c.measureBurst(ctx, s, r)
	}
	if err != nil {
		err = s.daemons[len(s.daemons)-1].withLog(err)
	}
	return c, err
}

// measureAlone starts two processes at a time. It has one stopped, and kills the other behind the runner's back.
func (c *costs) measureAlone(ctx context.Context, s *site, r runner) error {
	var starts, stops, exits []float64
	for i := range oneByOne {
		stopped, killed := fmt.Sprint("a", i), fmt.Sprint("b", i)
		for _, name := range []string{stopped, killed} {
			if err := timeInto(&starts, func() error { return r.start(ctx, name) }); err != nil {
				return err
			}
		}
		if _, err := s.pid(ctx, stopped); err != nil {
			return err
		}
		if err := timeInto(&stops, func() error { return r.stop(ctx, stopped) }); err != nil {
			return err
		}
		pid, err := s.pid(ctx, killed)
		if err != nil {
			return err
		}
		err = timeInto(&exits, func() error { return errors.Join(syscall.Kill(pid, syscall.SIGKILL), s.await(ctx, killed, dead)) })
		if err != nil {
			return err
		}
	}
	c.startMS, c.stopMS, c.exitMS = median(starts), median(stops), median(exits)
	return nil
}

// measureBurst starts many processes at once, sees how much memory that has added, and stops them at once.
func (c *costs) measureBurst(ctx context.Context, s *site, r runner) (err error) {
	rate := func(work func(context.Context, string) error) (float64, error) {
		group, ctx := errgroup.WithContext(ctx)
		began := time.Now()
		for i := range atOnce {
			group.Go(func() error { return work(ctx, fmt.Sprint("c", i)) })
		}
		err := group.Wait()
		return atOnce / time.Since(began).Seconds(), err
	}
	idle := overheadMiB(s.processes())
	if c.startsPerS, err = rate(r.start); err != nil {
		return err
	}
	time.Sleep(settle)
	c.mib = (overheadMiB(s.processes()) - idle) / atOnce
	c.stopsPerS, err = rate(r.stop)
	return err
}

// timeInto adds the milliseconds that work takes to times.
func timeInto(times *[]float64, work func() error) error {
	began := time.Now()
	err := work()
	*times = append(*times, time.Since(began).Seconds()*1000)
	return err
}

// report is a Markdown table of the medians. Its ratios are for agents with pipes, and above 1 where muster is ahead.
func (p processResults) report() string {
	rows := []struct {
		title  string
		isRate bool
		of     func(costs) float64
	}{
		{"Start, confirmed (ms)", false, func(c costs) float64 { return c.startMS }},
		{"Stop, confirmed (ms)", false, func(c costs) float64 { return c.stopMS }},
		{"From a kill to its event (ms)", false, func(c costs) float64 { return c.exitMS }},
		{fmt.Sprint(atOnce, " starts at once (a second)"), true, func(c costs) float64 { return c.startsPerS }},
		{fmt.Sprint(atOnce, " stops at once (a second)"), true, func(c costs) float64 { return c.stopsPerS }},
		{"Memory for each agent (MiB)", false, func(c costs) float64 { return c.mib }},
	}
	var b strings.Builder
	b.WriteString("| | muster | muster, with a terminal | Nomad | muster's lead |\n|---|--:|--:|--:|--:|\n")
	for _, row := range rows {
		middle := func(rounds []costs) float64 {
			var values []float64
			for _, c := range rounds {
				values = append(values, row.of(c))
			}
			return median(values)
		}
		pipes, nomad := middle(p.pipes), middle(p.nomad)
		lead := nomad / pipes
		if row.isRate {
			lead = pipes / nomad
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %.1f× |\n", row.title, figure(pipes), figure(middle(p.terminal)), figure(nomad), lead)
	}
	fmt.Fprintf(&b, "\nFork and exec alone take %s ms.\n", figure(median(p.bareMS)))
	return b.String()
}

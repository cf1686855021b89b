// Command peers times one lifecycle on muster and on the engines that a user
// might pick instead, and prints a Markdown table and the ratios between them.
// A lifecycle is two durable commands in turn, a spawn and then a release, each
// confirmed to the caller. From the root of the repository:
//
//	go run -C e2e/peers . [flags] [temporal] [river] [sql] [muster]
//
// With no names it runs all four. temporal needs the Temporal CLI on PATH, and
// river and sql need PostgreSQL's server programs and pgbench.
//
// With the name nomad alone, it times real processes under muster and under Nomad
// instead. That needs only Linux, and nomad on PATH:
//
//	go run -C e2e/peers . [flags] nomad
//
// One engine runs at a time, on loopback, with a new store under TMPDIR. Point
// TMPDIR at the disk to be measured: on tmpfs a sync costs nothing. The rounds
// are interleaved, so that a slow spell of the machine falls on every engine.
//
// This is a module of its own, to keep the peers' libraries out of muster's go.mod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The engines' names, as the command line and the report give them.
const (
	temporalName = "temporal"
	riverName    = "river"
	sqlName      = "sql"
	musterName   = "muster"
	nomadName    = "nomad"
)

// An engine is something to measure, whose programs have been found.
type engine struct {
	name, version string
	callers       []int
	// start returns once the engine serves, with its store in the empty directory dir.
	start func(ctx context.Context, dir string) (*server, measureFunc, error)
}

// A measureFunc keeps a number of callers busy for a span.
type measureFunc func(ctx context.Context, callers int, span time.Duration) (sample, error)

type options struct {
	span          time.Duration
	rounds        int
	muster        string
	musterCallers []int
	engines       []string
	// processes asks for the comparison with Nomad, in place of the engines.
	processes bool
}

func main() {
	log.SetFlags(0)
	// River's engine and Temporal's worker run in this process. muster gives its own collector about as much room.
	debug.SetGCPercent(800)
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		log.Print("peers: ", err)
		os.Exit(2)
	}
	if err := compare(opts); err != nil {
		log.Fatal("peers: ", err)
	}
}

func parseOptions(args []string) (options, error) {
	all := []string{temporalName, riverName, sqlName, musterName}
	var opts options
	flags := flag.NewFlagSet("peers [flags] ["+strings.Join(all, "] [")+"], or peers [flags] "+nomadName, flag.ExitOnError)
	flags.DurationVar(&opts.span, "for", 8*time.Second, "how long each measurement lasts, in whole seconds")
	flags.IntVar(&opts.rounds, "rounds", 3, "how many times to take each measurement")
	flags.StringVar(&opts.muster, "muster", "", "the `path` of a muster binary, absolute or from e2e/peers (default: build one)")
	callers := flags.String("muster-callers", "1,64,512,1024", "the `counts` of callers to try on muster")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if opts.span < time.Second || opts.span%time.Second != 0 {
		return opts, fmt.Errorf("-for is %s, and must be one or more whole seconds, which is all that pgbench takes", opts.span)
	}
	if opts.rounds < 1 {
		return opts, fmt.Errorf("-rounds is %d, and must be at least 1", opts.rounds)
	}
	for field := range strings.SplitSeq(*callers, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || n < 1 {
			return opts, fmt.Errorf("-muster-callers holds %q, which is not a positive number", field)
		}
		opts.musterCallers = append(opts.musterCallers, n)
	}
	if opts.processes = slices.Equal(flags.Args(), []string{nomadName}); opts.processes {
		return opts, nil
	}
	for _, name := range flags.Args() {
		if !slices.Contains(all, name) {
			return opts, fmt.Errorf("%q is not an engine: choose from %s, or %s alone, after any flags", name, strings.Join(all, ", "), nomadName)
		}
	}
	opts.engines = slices.DeleteFunc(all, func(name string) bool {
		return flags.NArg() > 0 && !slices.Contains(flags.Args(), name)
	})
	return opts, nil
}

func compare(opts options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx) // whatever else failed, it did so because of the signal
		}
	}()
	if err := forgetSettings(); err != nil {
		return err
	}
	bin, err := os.MkdirTemp("", "peers-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	if opts.processes {
		return compareProcesses(ctx, opts, bin)
	}

	// Every program is found first, so that a missing one costs no waiting.
	engines := make([]engine, len(opts.engines))
	for i, name := range opts.engines {
		switch name {
		case temporalName:
			engines[i], err = findTemporal(ctx)
		case riverName:
			engines[i], err = findRiver(ctx)
		case sqlName:
			engines[i], err = findSQL(ctx)
		case musterName:
			engines[i], err = findMuster(ctx, opts.muster, bin, opts.musterCallers)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}

	var measured results
	for round := range opts.rounds {
		log.Printf("round %d of %d", round+1, opts.rounds)
		for _, e := range engines {
			if err := e.round(ctx, opts.span, &measured); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	_, err = fmt.Print(measured.table(), "\n", measured.summary(), "\n", conditions(ctx, fmt.Sprintf("-rounds %d -for %s", opts.rounds, opts.span), engines))
	return err
}

// forgetSettings drops the variables that would move an engine off the settings
// stated here, or point a client at another server.
func forgetSettings() (err error) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "MUSTER_") || strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "PG") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return err
}

// round starts the engine, measures it once at each count of callers, and stops it.
func (e engine) round(ctx context.Context, span time.Duration, into *results) error {
	// overrun is how long a measurement may take to set up and drain before it counts as hung.
	const overrun = 2 * time.Minute
	dir, err := os.MkdirTemp("", "peers-"+e.name+"-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	srv, measure, err := e.start(ctx, dir)
	if err != nil {
		return err
	}
	defer srv.stop()
	for _, callers := range e.callers {
		bounded, cancel := context.WithTimeout(ctx, span+overrun)
		s, err := measure(bounded, callers, span)
		cancel()
		if err != nil {
			return srv.withLog(fmt.Errorf("callers=%d: %w", callers, err))
		}
		log.Printf("  %s callers=%d: %.0f/s", e.name, callers, s.rate)
		into.add(e.name, callers, s)
	}
	return nil
}

package cli

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/text/term"
)

const (
	// commandHarness is the harness that runs the command of `muster dev -- COMMAND`.
	commandHarness = "command"
	// outputEvery is how often the command's log is read.
	outputEvery = 50 * time.Millisecond
	// signalled plus a signal's number is the status that a shell gives a killed process.
	signalled = 128
)

// devRun runs the node of `muster dev`, prints what happens, and sees the command through.
type devRun struct {
	app     *app
	client  *client.Client
	printer *eventPrinter
	// printed is the position in the log up to which events have been shown.
	printed events.Cursor

	// agent is the name that the command runs under, and is empty without one.
	agent string
	// spawn is the id of the command's invocation, once it has one.
	spawn  string
	output logTail
	// exit and failure say how the command ended. One that dies as it starts has both.
	exit    *events.AgentExited
	failure error
}

func (a *app) newDevRun(c *client.Client, command []string) *devRun {
	d := &devRun{app: a, client: c, printer: a.newEventPrinter()}
	if len(command) > 0 {
		d.agent = commandHarness
		if name, err := names.Clean("name", filepath.Base(command[0])); err == nil {
			d.agent = name
		}
		d.output = logTail{to: a.out, prefix: d.agent + " | "}
		if a.json {
			d.output.to = a.err // stdout is for the events alone
		}
	}
	return d
}

// run ends when the node has, which an interrupt or the end of the command brings about.
func (d *devRun) run(interrupt context.Context, cfg node.Config) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(interrupt))
	defer cancel()
	nodeCtx, stopNode := context.WithCancel(interrupt)
	defer stopNode()
	nodeEnded := make(chan error, 1)
	go func() { nodeEnded <- node.Run(nodeCtx, cfg) }()
	defer context.AfterFunc(interrupt, func() { d.app.err.Linef("Stopping the agents.") })()

	feed, feedEnded := make(chan events.Event), make(chan error, 1)
	go func() { feedEnded <- sendEvents(ctx, d.client, client.EventQuery{}, feed) }()
	tick := time.NewTicker(outputEvery)
	defer tick.Stop()

	var failure error
	for {
		var err error
		select {
		case e := <-feed:
			err = d.show(e)
			if e.Type() == events.TypeNodeOnline && d.agent != "" && d.spawn == "" && err == nil {
				err = d.spawnCommand(ctx)
			}
		case <-tick.C:
			err = d.output.show(false)
		case err = <-feedEnded:
		case err = <-nodeEnded:
			if failure == nil {
				failure = errors.Join(configError(err), d.showRest(ctx))
			}
			return d.status(failure, interrupt.Err() != nil)
		}
		if failure == nil {
			failure = err
		}
		if failure != nil || d.exit != nil || d.failure != nil {
			stopNode()
		}
	}
}

func (d *devRun) spawnCommand(ctx context.Context) error {
	inv, err := d.client.StartSpawn(ctx, api.SpawnInput{Name: d.agent, Harness: commandHarness, StableMs: new(int64(0)), Queue: true}, nil)
	d.spawn = inv.ID
	return err
}

// show prints an event, with the command's last output before its exit.
func (d *devRun) show(e events.Event) (err error) {
	d.printed = e.Cursor()
	if d.spawn != "" && e.Refs().InvocationID == d.spawn {
		switch data := e.Data.(type) {
		case *events.AgentStarted:
			d.output.path = data.LogPath
		case *events.AgentExited:
			d.exit, d.output.path = data, data.LogPath
			err = d.output.show(true)
		case *events.InvocationFailed:
			d.failure = &data.Failure
		}
	}
	return errors.Join(err, d.printer.print(e))
}

func (d *devRun) showRest(ctx context.Context) error {
	for e, err := range d.client.History(ctx, client.EventQuery{After: d.printed}) {
		if err == nil {
			err = d.show(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// status is the command's own, as a shell would give it.
func (d *devRun) status(failure error, interrupted bool) error {
	exit := orZero(d.exit)
	switch {
	case failure != nil || d.agent == "":
		return failure
	case interrupted:
		return exitStatus(signalled + unix.SIGINT)
	case exit.ExitCode != nil:
		return exitStatus(*exit.ExitCode)
	case exit.Signal != "":
		return exitStatus(signalled + unix.SignalNum(exit.Signal))
	case d.failure != nil:
		return d.failure
	}
	return statusUnproved
}

// logTail prints an agent's log on this machine as it grows.
type logTail struct {
	to     *term.Printer
	prefix string
	// path is empty until the agent has a log.
	path   string
	offset int64
}

// show prints the whole lines that are new, and if final, the rest.
func (t *logTail) show(final bool) error {
	const chunkBytes = 1 << 20
	for t.path != "" {
		chunk, err := agentlog.Read(filepath.Dir(t.path), t.offset, chunkBytes)
		if err != nil || len(chunk.Data) == 0 {
			return err
		}
		if lost := chunk.Offset - t.offset; lost > 0 {
			t.to.Linef("%s wrote faster than this could print: %d bytes are left out", t.prefix, lost)
		}
		text := chunk.Data
		if whole := bytes.LastIndexByte(text, '\n') + 1; whole > 0 || chunk.Last && !final {
			text = text[:whole]
		}
		t.offset = chunk.Offset + int64(len(text))
		t.to.Quote(t.prefix, string(text))
		if !final || t.to.Err() != nil { // one chunk at a time, so that a flood cannot hold up the events
			return t.to.Err()
		}
	}
	return nil
}

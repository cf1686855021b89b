package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/version"
)

// Exits is the result of [MeasureExits].
type Exits struct {
	Count int `json:"exits"`
	Latency
	Run
}

// lifetime lets the writes of an agent's start end before it is killed, as they have for any real agent.
const lifetime = 25 * time.Millisecond

// MeasureExits runs muster's own node in this process, and kills one real agent
// after another. It times each from the signal to a NATS subscriber's hearing of it.
func MeasureExits(ctx context.Context, cfg Config) (Exits, error) {
	w, err := newWorkspace(ctx, cfg)
	if err != nil {
		return Exits{}, err
	}
	defer w.remove(ctx)
	exits, hangUp, err := w.subscribeToExits(ctx)
	if err != nil {
		return Exits{}, fmt.Errorf("subscribing with NATS: %w", err)
	}
	defer hangUp()
	stop, err := w.startRealNode(ctx)
	if err != nil {
		return Exits{}, fmt.Errorf("starting a node: %w", err)
	}
	defer stop()

	w.say("Killing agents for %s", w.For)
	result, took := Exits{Run: Run{Workspace: w.name}}, []time.Duration{}
	for began, n := time.Now(), 1; time.Since(began) < w.For && ctx.Err() == nil; n++ {
		if heard, err := w.timeExit(ctx, fmt.Sprint("agent-", n), exits); err == nil {
			took = append(took, heard)
		} else {
			result.fail(err)
			_ = pause(ctx, afterError) // the loop looks at ctx
		}
	}
	result.Count, result.Latency = len(took), Summarise(took)
	return result, ctx.Err()
}

func (w *workspace) subscribeToExits(ctx context.Context) (_ *nats.Subscription, hangUp func(), _ error) {
	access, err := w.NATSAccess(ctx)
	if err != nil {
		return nil, nil, err
	}
	conn, err := nats.Connect(strings.Join(access.URLs, ","), nats.Token(w.key), func(o *nats.Options) error {
		o.TLSConfig = w.Server.TLS // it is used only if the URL or the server asks for TLS
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	exits, err := conn.SubscribeSync(events.Subject(w.id, events.TypeAgentExited))
	if err = cmp.Or(err, conn.Flush()); err != nil {
		conn.Close()
	}
	return exits, conn.Close, err
}

// startRealNode returns once the node is online.
func (w *workspace) startRealNode(ctx context.Context) (stop func(), _ error) {
	const name = "node-1"
	dir, err := os.MkdirTemp("", "muster-bench-")
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer end()
		ended <- node.Run(life, node.Config{
			URLs: []string{w.url}, Token: w.key, TLS: w.Server.TLS, Name: name, DataDir: dir, Version: version.String(),
			Harnesses: map[string]harness.Harness{harnessName: harness.Plain("sleep", "600")}, StopAgentsOnExit: true,
		})
	}()
	online, cancel := context.WithTimeout(life, patience)
	defer cancel()
	for _, err = range w.Follow(online, client.EventQuery{Types: []events.Type{events.TypeNodeOnline}}) {
		break
	}
	if err != nil {
		end()
		return nil, errors.Join(cmp.Or(<-ended, err), os.RemoveAll(dir))
	}
	return func() {
		end()
		stopped := <-ended
		_, removed := w.RemoveNode(context.WithoutCancel(ctx), name, &client.RemoveNodeOptions{Force: true})
		if err := errors.Join(stopped, removed, os.RemoveAll(dir)); err != nil {
			w.say("The node did not end cleanly: %s", err)
		}
	}, nil
}

func (w *workspace) timeExit(ctx context.Context, name string, exits *nats.Subscription) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	agent, err := w.Spawn(ctx, api.SpawnInput{Name: name, Harness: harnessName, StableMs: new(int64)}, nil)
	if err != nil {
		return 0, err
	}
	process, err := proc.Identify(agent.PID)
	if err = cmp.Or(err, pause(ctx, lifetime)); err != nil {
		return 0, err
	}
	killed := time.Now()
	if err := process.Signal(syscall.SIGKILL); err != nil {
		return 0, err
	}
	for {
		message, err := exits.NextMsgWithContext(ctx)
		took, e := time.Since(killed), events.Event{}
		if err == nil {
			err = e.UnmarshalJSON(message.Data)
		}
		if err != nil || e.Refs().AgentID == agent.AgentID {
			return took, err
		}
	}
}

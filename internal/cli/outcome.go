package cli

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

// progressEvery is how often a wait that has not changed is mentioned again.
const progressEvery = 15 * time.Second

// invokeFlags are the flags of every command that makes an invocation.
type invokeFlags struct {
	opts   client.InvokeOptions
	noWait bool
}

func (a *app) addInvokeFlags(cmd *cobra.Command) *invokeFlags {
	f := &invokeFlags{opts: client.InvokeOptions{Progress: a.progress()}}
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "print the invocation's id once it is accepted, and return")
	cmd.Flags().StringVar(&f.opts.IdempotencyKey, "idempotency-key", "", "make every run with this `key` one invocation")
	return f
}

// progress returns a function that says on stderr what an invocation waits for.
func (a *app) progress() func(api.Invocation) {
	var (
		said   string
		saidAt time.Time
	)
	return func(inv api.Invocation) {
		now := string(inv.Status) + when(inv.WaitingFor != "", ", and waits for "+inv.WaitingFor)
		if now == said && time.Since(saidAt) < progressEvery {
			return
		}
		a.err.Linef("%s", term.Faint(inv.ID+" is "+now))
		if now != said {
			for _, p := range inv.PassedOver {
				a.err.Linef("%s", term.Faint("  "+p.NodeName+": "+withDetail(p.Reason, p.Detail)))
			}
		}
		said, saidAt = now, time.Now()
	}
}

func (a *app) warn(inv api.Invocation) {
	for _, warning := range inv.Warnings {
		a.err.Linef("%s %s", term.Warn("warning:"), warning)
	}
}

// accepted reports an invocation that the caller will not wait for.
func (a *app) accepted(inv api.Invocation, err error) error {
	if err != nil {
		return a.outcome(inv, err)
	}
	a.warn(inv)
	return a.show(inv, func() {
		a.out.Linef("%s", inv.ID)
		a.err.Linef("Accepted. For its outcome: muster wait %s", inv.ID)
	})
}

// outcome reports how an invocation ended, and gives the exit status that says the same.
func (a *app) outcome(inv api.Invocation, err error) error {
	a.warn(inv)
	if !inv.Status.Ended() {
		return err
	}
	if a.json {
		if err := a.out.JSON(inv); err != nil {
			return err
		}
	}
	if err != nil {
		return a.explain(err)
	}
	if inv.Action == events.ActionPrompt {
		return a.turnOutcome(inv)
	}
	summary, proved, err := summarise(inv)
	if err != nil {
		return err
	}
	if !a.json {
		a.out.Linef("%s", summary)
	}
	if !proved {
		return statusUnproved
	}
	return nil
}

// summarise says in a line what a completed invocation did.
func summarise(inv api.Invocation) (summary term.Styled, proved bool, err error) {
	node := cmp.Or(inv.NodeName, "its node")
	switch inv.Action {
	case events.ActionSpawn:
		var out api.SpawnOutput
		if err = json.Unmarshal(inv.Output, &out); !out.Confirmed {
			return term.Warn(out.Name + " was sent to " + node + ", unconfirmed: the node cannot prove that it runs"), false, err
		}
		return term.Plain(withDetail(out.Name+" started on "+node, phrases(out.AgentID, pid(out.PID), poolPath(inv.Path)))), true, err
	case events.ActionAnswer:
		var out api.AnswerOutput
		err = json.Unmarshal(inv.Output, &out)
		return term.Plain(cmp.Or(inv.AgentName, "The job") + " has the answer to " + out.QuestionID + ": " + out.Answer), true, err
	case events.ActionInterrupt:
		var out api.InterruptOutput
		if err = json.Unmarshal(inv.Output, &out); !out.Interrupted {
			return term.Plain(inv.AgentName + " was idle already"), true, err
		}
		return term.Plain(inv.AgentName + " was interrupted"), true, err
	case events.ActionRelease:
		var out api.ReleaseOutput
		if err = json.Unmarshal(inv.Output, &out); !out.Confirmed {
			return term.Warn(out.Name + " was released, unconfirmed: the name is free, and " + node + " has not proved that the process is gone"), false, err
		}
		return term.Plain(out.Name + " was released: no process and no roster entry remain"), true, err
	case events.ActionRemoveWorktree:
		var out events.WorktreeRemoved
		err = json.Unmarshal(inv.Output, &out)
		return describeRemoval(out, node), out.Confirmed, err
	}
	return term.Plain(string(inv.Output)), true, nil
}

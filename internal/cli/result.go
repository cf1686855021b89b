package cli

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

// printExit prints how an agent ended and its result. With resultOnly, standard output gets the result alone.
func (a *app) printExit(exit events.AgentExited, resultOnly bool) {
	if resultOnly {
		a.err.Linef("%s %s", exit.AgentName, describeExit(exit))
		a.out.Verbatim(exit.Result)
	} else {
		a.out.Linef("%s %s", exit.AgentName, describeExit(exit))
		a.out.Quote("", exit.Result)
	}
	if note := resultNote(exit); note != "" {
		a.err.Linef("%s", term.Warn(note))
	}
}

// resultNote says in what way a result differs from what the agent wrote, if it does.
func resultNote(exit events.AgentExited) string {
	return phrases(exit.ResultProblem, when(exit.ResultCut, "the result was cut at 64 KiB"))
}

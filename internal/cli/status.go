package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/term"
)

// exitStatus is an error that sets the exit status and prints nothing, because
// the command has said all there is to say.
type exitStatus int

const (
	statusFailed   exitStatus = 1
	statusUsage    exitStatus = 2
	statusUnproved exitStatus = 3
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the command line or its environment.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// report prints err, with --json on stdout too, and returns the exit status.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if status, said := errors.AsType[exitStatus](err); said {
		return int(status)
	}
	status := statusFailed
	f, typed := errors.AsType[*fault.Error](err)
	switch _, usage := errors.AsType[usageError](err); {
	case usage || !a.running:
		status, f = statusUsage, fault.New(fault.InvalidRequest, "%v", err)
		a.complain(err.Error())
		a.err.Linef("See '%s --help'.", cmd.CommandPath())
	case typed:
		status = a.explain(err)
	case errors.Is(err, context.Canceled):
		f = fault.New(fault.Unavailable, "interrupted")
		a.complain(f.Message)
	default:
		f = fault.From(err)
		a.complain(err.Error())
	}
	if a.json {
		_ = a.out.JSON(map[string]*fault.Error{"error": f}) // stderr has it, should stdout be closed
	}
	return int(status)
}

func (a *app) complain(message string) {
	first, rest, _ := strings.Cut(message, "\n")
	a.err.Linef("%s %s", term.Bad("muster:"), first)
	a.err.Quote("  ", rest)
}

// explain prints all that a typed error knows, and the next step.
func (a *app) explain(err error) exitStatus {
	f := fault.From(err)
	a.complain(err.Error())
	for _, p := range f.PassedOver {
		a.err.Linef("  %s: %s", p.NodeName, withDetail(p.Reason, p.Detail))
	}
	a.err.Fields(
		term.Row{"  Process", ending(f.ExitCode, f.Signal)},
		term.Row{"  Invocation", f.InvocationID},
		term.Row{"  Node", f.NodeID},
		term.Row{"  Request", f.RequestID},
		term.Row{"  Log", f.LogPath},
	)
	a.err.Quote("  | ", f.LogTail)
	if step := nextStep(err); step != "" {
		a.err.Linef("%s", step)
	}
	if f.Code == fault.OutcomeUnknown {
		return statusUnproved
	}
	return statusFailed
}

func nextStep(err error) string {
	f := fault.From(err)
	if _, private := errors.AsType[x509.UnknownAuthorityError](err); private {
		return "If the server's certificate is from an authority of your own, pass --ca-file."
	}
	if f.Code == fault.OutcomeUnknown && f.InvocationID != "" {
		return "It goes on without this command. For its outcome: muster wait " + f.InvocationID
	}
	if f.InvocationID != "" {
		return strings.TrimSpace(nextSteps[f.Code] + " For the whole story: muster why " + f.InvocationID)
	}
	return nextSteps[f.Code]
}

// nextSteps holds the advice that is particular to the command line.
var nextSteps = map[fault.Code]string{
	fault.Unauthorized:         "Check MUSTER_TOKEN. 'muster context' shows which server and token are in use.",
	fault.Unavailable:          "Check that the server runs. 'muster context' shows which one is in use.",
	fault.OutcomeUnknown:       "'muster events' shows what took effect.",
	fault.NodeNotFound:         "'muster nodes' lists the nodes.",
	fault.AgentNotFound:        "'muster agents' lists the roster, and 'muster agents --status exited' those that have left it.",
	fault.InvocationNotFound:   "'muster invocations' lists the invocations.",
	fault.AgentExists:          "Choose another name, or free this one with 'muster release'.",
	fault.NodeOnline:           "Stop the node first, or pass --force.",
	fault.HandlerUnavailable:   "'muster nodes' shows each node's harnesses and readiness. --queue waits for a node.",
	fault.CapabilityMismatch:   "'muster nodes' shows each node's harnesses and tags.",
	fault.NodeCannotConfirm:    "--allow-unconfirmed uses the node anyway.",
	fault.NodeTimeout:          "'muster nodes' shows whether the node is ready.",
	fault.AgentHostUnavailable: "'muster nodes' shows which nodes are offline. For a release, --force does without proof, and --identity removes an identity.",
}

// ending says how a process ended, if that is known.
func ending(exitCode *int, signal string) string {
	switch {
	case signal != "":
		return "killed by " + signal
	case exitCode != nil:
		return fmt.Sprintf("exit status %d", *exitCode)
	}
	return ""
}

func withDetail(word, detail string) string {
	if detail == "" {
		return word
	}
	return word + " (" + detail + ")"
}

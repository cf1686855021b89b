// Package spec holds the typed specification of a spawn.
//
// A caller's input is read once, at the edge, into a [Spawn]. The dispatcher, pools
// and jobs all start from that, and the launch that a node is sent is made from it.
// The log keeps the input and not the Spawn, so that it holds a task only once. A
// writer that has restarted reads the stored input again with [Open].
package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

// Spawn is what a caller asked for, with no defaults filled in. Copies share its
// maps and slices, so replace those and do not change them.
type Spawn struct {
	api.SpawnInput
	// Extra has the fields that muster does not act on. They are passed to the agent.
	Extra map[string]json.RawMessage
	// leftOut has the names of the fields that the input did not give.
	leftOut []string
}

// Read takes a spawn's fields under all the names that clients give them, and records refusals and warnings on
// `in`. `action` is "spawn:<harness>" if the route names the harness.
//
// It also reads inputs from the log, so it must never become stricter.
func Read(in *input.Object, action string) (s Spawn) {
	var capability string
	input.Take(in, &s.Name, "name", "agent_name", "agent")
	input.Take(in, &s.Harness, "cli", "harness")
	input.Take(in, &capability, "capability")
	input.Take(in, &s.Task, "task", "initial_task", "prompt")
	input.Take(in, &s.Args, "args")
	input.Take(in, &s.Env, "env")
	input.Take(in, &s.Cwd, "worker_cwd", "cwd")
	input.Take(in, &s.Model, "model")
	input.Take(in, &s.SessionRef, "session_ref")
	input.Take(in, &s.Node, "target_node", "node", "target")
	input.Take(in, &s.Tags, "tags")
	input.Take(in, &s.StableMs, "stable_ms")
	input.Take(in, &s.DeadlineMs, "deadline_ms")
	input.Take(in, &s.Queue, "queue")
	input.Take(in, &s.AllowUnconfirmed, "allow_unconfirmed")
	input.Take(in, &s.Metadata, "metadata")
	input.Take(in, &s.Pool, "pool")
	input.Take(in, &s.Reuse, "reuse")
	input.Take(in, &s.ForceCreate, "force_create")
	input.Take(in, &s.Tier, "tier")
	input.Take(in, &s.Eager, "eager")

	// The fields below came after the first release, when their names were free for callers' own use.
	input.TakeIfShaped(in, &s.MaxRunMs, "max_run_ms", "a number", decodeLimit)
	input.TakeIfShaped(in, &s.MaxIdleMs, "max_idle_ms", "a number", decodeLimit)
	input.TakeIfShaped(in, &s.MaxMemoryMB, "max_memory_mb", "a number", decodeLimit)
	input.TakeIfShaped(in, &s.Worktree, "worktree", "an object of the strings repo, name and base", decodeWorktree)
	input.TakeIfShaped(in, &s.Owned, "owned", "true or false", input.As[bool])
	input.TakeIfShaped(in, &s.Labels, "labels", "an object of strings", input.As[events.Labels])

	s.Harness = oneHarness(in, action, capability, s.Harness)
	s.Extra, s.leftOut = in.Extra(), in.Absent()
	s.explainLabels(in)
	s.warnOfUnsealed(in)
	in.Suggest("max_idle_ms", "idle", "inactiv")
	in.Suggest("max_memory_mb", "memory", "maxmem", "memlimit", "memmb", "rammb", "maxrss")
	in.Suggest("max_run_ms", "timeout", "timelimit", "maxrun", "runtimelimit", "maxtime", "maxduration", "lifetime", "ttlms")
	return s
}

// oneHarness returns the harness that the action and the input agree on.
func oneHarness(in *input.Object, action, capability, cli string) (harness string) {
	if action == events.ActionSpawn {
		action = ""
	}
	if strings.Contains(capability, ":") && !strings.HasPrefix(capability, wire.CapSpawn) {
		cli = "" // A capability that is not a harness, such as "workflow:run", overrides "cli".
	}
	for _, given := range []string{action, capability, cli} {
		given = names.Normal(strings.TrimPrefix(names.Normal(given), wire.CapSpawn))
		if harness != "" && given != "" && given != harness {
			in.Refuse("the request names two harnesses, %.128q and %.128q", harness, given)
		}
		harness = cmp.Or(harness, given)
	}
	return harness
}

// Check refuses the values that are bad in any workspace, and gives names their normal form.
func (s *Spawn) Check() *fault.Error {
	name, nameErr := names.Clean("name", s.Name)
	tags, tagErr := names.CleanAll("tags", s.Tags)
	harness, harnessErr := names.Clean("cli (the harness)", s.Harness)
	s.Name, s.Tags, s.Harness, s.Node = name, tags, harness, names.Normal(s.Node)
	return cmp.Or(nameErr, tagErr, s.checkTimers(), s.checkTexts(), harnessErr,
		checkLimit("max_run_ms", s.MaxRunMs, maxLimitMs), checkLimit("max_idle_ms", s.MaxIdleMs, maxLimitMs),
		checkLimit("max_memory_mb", s.MaxMemoryMB, maxLimitMB), s.checkWorktree())
}

func (s *Spawn) checkTimers() *fault.Error {
	if err := cmp.Or(input.CheckMs("stable_ms", s.Stable()), input.CheckMs("deadline_ms", s.DeadlineMs)); err != nil {
		return err
	}
	if s.DeadlineMs != 0 && s.DeadlineMs <= s.Stable() {
		return invalid("deadline_ms (%d) must be longer than stable_ms (%d), or no spawn could be confirmed", s.DeadlineMs, s.Stable())
	}
	return nil
}

func (s *Spawn) checkTexts() *fault.Error {
	texts := slices.Concat([]string{s.Task, s.Cwd, s.Model, s.SessionRef}, s.Args, slices.Collect(maps.Values(s.Env)))
	if slices.ContainsFunc(texts, func(text string) bool { return strings.ContainsRune(text, 0) }) {
		return invalid("a process cannot be given a NUL character, in task, args, env, cwd, model or session_ref")
	}
	for name := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return invalid("env has a name that is empty, or holds = or NUL")
		}
	}
	return nil
}

func invalid(format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidRequest, format, args...)
}

// Stable is stable_ms, or its default.
func (s *Spawn) Stable() int64 {
	if s.StableMs == nil {
		return api.DefaultStableMs
	}
	return *s.StableMs
}

// Deadline is deadline_ms, or its default.
func (s *Spawn) Deadline() int64 {
	return cmp.Or(s.DeadlineMs, max(api.DefaultSpawnDeadlineMs, 2*s.Stable()))
}

// needs returns the capabilities that a node must have, beside the harness. A node
// ignores a field that it does not know, so every field that a node must act on is here.
func (s *Spawn) needs() (capabilities []string) {
	need := func(asked bool, capability string) {
		if asked {
			capabilities = append(capabilities, capability)
		}
	}
	need(s.MaxRunMs != 0, wire.CapMaxRun)
	need(s.MaxIdleMs != 0, wire.CapMaxIdle)
	need(s.MaxMemoryMB != 0, wire.CapMaxMemory)
	need(s.Worktree != nil, wire.CapWorktrees)
	return capabilities
}

// Terms returns what placement and the read models need to know of the spawn. The
// dispatcher adds the terms that depend on the workspace: the capability, the node and the pool.
func (s *Spawn) Terms() *events.SpawnTerms {
	return &events.SpawnTerms{
		Tags: s.Tags, Needs: s.needs(), StableMs: s.Stable(), Queue: s.Queue, AllowUnconfirmed: s.AllowUnconfirmed,
		HasArgs: len(s.Args) > 0, EnvNames: slices.Sorted(maps.Keys(s.Env)), SessionRef: s.SessionRef, Metadata: s.Metadata,
		Limits:   events.Limits{MaxRunMs: s.MaxRunMs, MaxIdleMs: s.MaxIdleMs, MaxMemoryMB: s.MaxMemoryMB},
		Worktree: s.Worktree, Labels: s.Selectable(), Owned: s.Owned,
	}
}

// Launch returns what a node is told. The dispatcher adds what the terms hold, and the time to become ready.
func (s *Spawn) Launch() wire.Launch {
	return wire.Launch{
		Name: s.Name, Task: s.Task, Args: s.Args, Env: s.Env, Cwd: s.Cwd, Model: s.Model, SessionRef: s.SessionRef,
		StableMs: s.Stable(), Labels: s.passedToAgent(),
	}
}

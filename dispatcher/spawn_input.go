package dispatcher

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// readSpawn takes a spawn's fields under all the names that clients give them.
// It also reads inputs from the log, so it must never become stricter.
func readSpawn(in *input) (s api.SpawnInput, capability string) {
	take(in, &s.Name, "name", "agent_name", "agent")
	take(in, &s.Harness, "cli", "harness")
	take(in, &capability, "capability")
	take(in, &s.Task, "task", "initial_task", "prompt")
	take(in, &s.Args, "args")
	take(in, &s.Env, "env")
	take(in, &s.Cwd, "worker_cwd", "cwd")
	take(in, &s.Model, "model")
	take(in, &s.SessionRef, "session_ref")
	take(in, &s.Node, "target_node", "node", "target")
	take(in, &s.Tags, "tags")
	take(in, &s.StableMs, "stable_ms")
	take(in, &s.DeadlineMs, "deadline_ms")
	take(in, &s.Queue, "queue")
	take(in, &s.AllowUnconfirmed, "allow_unconfirmed")
	take(in, &s.Metadata, "metadata")
	readPoolInput(in, &s.PoolInput)
	return s, capability
}

func newSpawn(r Invoke) (*spawn, *fault.Error) {
	in := readInput(r.Input)
	s, capability := readSpawn(in)
	ownDeadline := s.DeadlineMs != 0
	checkSpawn(in, &s)
	s.Harness = oneHarness(in, r.Action, capability, s.Harness)
	if r.Node != "" && s.Node != "" && r.Node != s.Node {
		in.refuse("the route names the node %.128q, and the input names %.128q", r.Node, s.Node)
	}
	s.Node = cmp.Or(r.Node, s.Node)
	if err := in.failure(); err != nil {
		return nil, err
	}
	c := &spawn{admission: admit(r, events.ActionSpawn, in), in: s, ownDeadline: ownDeadline}
	if len(s.Env) > 0 {
		c.shown = redactEnv(in, s.Env)
	}
	return c, nil
}

// checkSpawn refuses bad values, cleans names and fills in the defaults.
func checkSpawn(in *input, s *api.SpawnInput) {
	name, nameErr := names.Clean("name", s.Name)
	tags, tagErr := names.CleanAll("tags", s.Tags)
	s.Name, s.Tags, in.err = name, tags, cmp.Or(in.err, nameErr, tagErr)
	s.Node = names.Normal(s.Node)

	s.StableMs = cmp.Or(s.StableMs, new(int64(api.DefaultStableMs)))
	in.checkMs("stable_ms", *s.StableMs)
	in.checkMs("deadline_ms", s.DeadlineMs)
	if s.DeadlineMs == 0 {
		s.DeadlineMs = max(api.DefaultSpawnDeadlineMs, 2**s.StableMs)
	} else if s.DeadlineMs <= *s.StableMs {
		in.refuse("deadline_ms (%d) must be longer than stable_ms (%d), or no spawn could be confirmed", s.DeadlineMs, *s.StableMs)
	}

	texts := slices.Concat([]string{s.Task, s.Cwd, s.Model, s.SessionRef}, s.Args, slices.Collect(maps.Values(s.Env)))
	if slices.ContainsFunc(texts, func(text string) bool { return strings.ContainsRune(text, 0) }) {
		in.refuse("a process cannot be given a NUL character, in task, args, env, cwd, model or session_ref")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			in.refuse("env has a name that is empty, or holds = or NUL")
		}
	}
}

// oneHarness returns the harness that the action and the input agree on.
func oneHarness(in *input, action, capability, cli string) string {
	if action == events.ActionSpawn {
		action = ""
	}
	if strings.Contains(capability, ":") && !strings.HasPrefix(capability, wire.CapSpawn) {
		cli = "" // a capability that is no harness, such as "workflow:run", decides alone
	}
	harness := ""
	for _, given := range []string{action, capability, cli} {
		given = names.Normal(strings.TrimPrefix(names.Normal(given), wire.CapSpawn))
		if harness != "" && given != "" && given != harness {
			in.refuse("the request names two harnesses, %.128q and %.128q", harness, given)
		}
		harness = cmp.Or(harness, given)
	}
	harness, err := names.Clean("cli (the harness)", harness)
	in.err = cmp.Or(in.err, err)
	return harness
}

func redactEnv(in *input, env map[string]string) json.RawMessage {
	redacted := map[string]string{}
	for name := range env {
		redacted[name] = "[redacted]"
	}
	shown := maps.Clone(in.all)
	for k := range in.spellings("env") {
		shown[k.typed] = wire.JSON(redacted)
	}
	return wire.JSON(shown)
}

func sealEnv(tx *decide.Tx, owner string, env map[string]string) string {
	if len(env) == 0 {
		return ""
	}
	return tx.Key.Seal(owner, wire.JSON(env))
}

func openEnv(tx *decide.Tx, owner, sealed string) (env map[string]string, _ *fault.Error) {
	if sealed == "" {
		return nil, nil
	}
	text, err := tx.Key.Open(owner, sealed)
	if err == nil {
		err = json.Unmarshal(text, &env)
	}
	if err != nil {
		return nil, fault.New(fault.SpawnFailed, "env cannot be read: %v", err)
	}
	return env, nil
}

// Launch returns the frame that asks a node for a spawn which has this long left.
func Launch(tx *decide.Tx, v *projections.Invocation, left time.Duration) (*wire.Invoke, *fault.Error) {
	in := readInput(v.Input)
	s, _ := readSpawn(in)
	launch := wire.Launch{
		Name: v.AgentName, Harness: strings.TrimPrefix(v.Spawn.Capability, wire.CapSpawn),
		Task: s.Task, Args: s.Args, Cwd: s.Cwd, Model: s.Model, SessionRef: s.SessionRef,
		StableMs: v.Spawn.StableMs, Labels: in.labels(),
	}
	// The margin lets the node's account of an agent that is not ready arrive before the deadline.
	forReadiness := left - decide.Ms(v.Spawn.StableMs)
	launch.ReadyMs = max(1, (forReadiness - min(2*time.Second, forReadiness/4)).Milliseconds())
	var err *fault.Error
	if launch.Env, err = openEnv(tx, v.InvocationID, v.Spawn.SealedEnv); err != nil {
		return nil, err
	}
	return &wire.Invoke{InvocationID: v.InvocationID, Action: v.Spawn.Capability, Input: wire.JSON(launch)}, nil
}

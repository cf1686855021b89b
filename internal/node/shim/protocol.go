// Package shim is the small process that each agent runs under, and the
// daemon's way to talk to it.
//
// The shim holds the agent's pipes or terminal, writes its log, judges its
// readiness and records its exit. It has a session of its own and needs nothing
// from the daemon once started, so an agent outlives the daemon and no exit
// status is lost. Its directory holds:
//
//	state.json     the State, replaced whole at each change
//	observed.json  the activity that the server had not acknowledged at the exit
//	socket         one request to a connection, answered with States
//
// It makes them again when the daemon nudges it.
//
// The Spec, which holds secrets, comes on standard input and is never on disk.
package shim

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/driver/acp"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/worktree"
	"github.com/muster/muster/internal/wire"
)

// Format is the version of the node's files and of the shim's messages. A daemon
// and a shim of different releases meet after an upgrade, so fields are only
// ever added. It rises only if an older reader would misunderstand.
const Format = 1

const (
	stateFile  = "state.json"
	socketFile = "socket"
	// listenerFD is where the shim finds its socket, already listening.
	listenerFD = 3
)

// Spec is what a shim is to run.
type Spec struct {
	Format int `json:"format"`
	// Program is the file to run. If there is none, Problem says why.
	Program string   `json:"program"`
	Problem string   `json:"problem,omitempty"`
	Argv    []string `json:"argv"`
	Env     []string `json:"env"`
	Cwd     string   `json:"cwd,omitempty"`
	// Mark is an entry for the agent's environment by which its descendants can be found.
	Mark     string `json:"mark"`
	Terminal bool   `json:"terminal,omitempty"`

	// Rules say how to read the agent and how to type to it.
	Rules driver.Rules `json:"rules,omitzero"`
	// Protocol names what the agent speaks on its pipes, if anything. See newProtocol.
	Protocol string `json:"protocol,omitempty"`
	// ACP and Output are each the settings of one protocol.
	ACP    acp.Options   `json:"acp,omitzero"`
	Output []driver.Hook `json:"output,omitempty"`

	// ReadyActivity makes the agent ready once it is first known to be idle or working.
	ReadyActivity bool `json:"ready_activity,omitempty"`
	// If none of ReadyActivity, ReadyPattern, ReadyNotify and Protocol is set, a process is ready once it has
	// started.
	ReadyPattern string `json:"ready_pattern,omitempty"`
	ReadyNotify  bool   `json:"ready_notify,omitempty"`
	// ReadyMs is 0 for no limit.
	ReadyMs  int64 `json:"ready_ms,omitempty"`
	StableMs int64 `json:"stable_ms,omitempty"`

	// Task is written to the agent's input, at once or when it is ready.
	Task          string `json:"task,omitempty"`
	TaskWhenReady bool   `json:"task_when_ready,omitempty"`
	CloseStdin    bool   `json:"close_stdin,omitempty"`
	// TaskInArgs says that Argv has a task.
	TaskInArgs bool `json:"task_in_args,omitempty"`
	// NoMail leaves the agent's mail in its mailbox.
	NoMail bool `json:"no_mail,omitempty"`

	// Needs is given to the agent as the file $MUSTER_NEEDS.
	Needs  json.RawMessage `json:"needs,omitempty"`
	Limits events.Limits   `json:"limits,omitzero"`
	// Cgroup is the folder of a cgroup that was delegated to the node. Without one, memory is sampled.
	Cgroup string `json:"cgroup,omitempty"`
	// Worktree is made and set up before the agent starts.
	Worktree *worktree.Tree `json:"worktree,omitempty"`

	LogDir      string `json:"log_dir"`
	LogCapBytes int64  `json:"log_cap_bytes"`
}

// State is what a shim knows of its agent.
type State struct {
	Format int `json:"format"`
	// AgentID and Mark are copied from the launch. They tell this file from another agent's, and are used if the
	// launch's own file is lost.
	AgentID   string    `json:"agent_id,omitempty"`
	Mark      string    `json:"mark,omitempty"`
	Shim      proc.ID   `json:"shim"`
	Agent     proc.ID   `json:"agent,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// Stable says that the agent was ready and then lived through its window.
	Stable bool `json:"stable,omitempty"`
	// Worktree and WorktreeMark are the folder and the mark of the agent's worktree, once that exists.
	Worktree     string `json:"worktree,omitempty"`
	WorktreeMark string `json:"worktree_mark,omitempty"`
	// Limited says that the agent has limits, which only its shim can hold.
	Limited bool `json:"limited,omitempty"`
	// NotReady is set if the agent's time to become ready ran out.
	NotReady *NotReady `json:"not_ready,omitempty"`
	// Exit is set once the agent has ended and its descendants have been dealt with.
	Exit *wire.Exit `json:"exit,omitempty"`
	// Survivors outlived KILL. If the agent is one of them, there is no Exit.
	Survivors []proc.ID `json:"survivors,omitempty"`
	// Outcome is set only in the answer to a steering request, which has no other field. It is never on disk.
	Outcome *Outcome `json:"outcome,omitempty"`
}

// NotReady is the account of an agent that never became ready.
type NotReady struct {
	Detail string `json:"detail"`
	Screen string `json:"screen,omitempty"`
}

// Stop asks for an agent's end. Of several, the first gives the reason and the
// earliest end of grace counts.
type Stop struct {
	GraceMs int64 `json:"grace_ms"`
	// Released says that the server asked. Otherwise Detail says why.
	Released bool   `json:"released,omitempty"`
	Detail   string `json:"detail,omitempty"`
	// Limit names the limit that the agent has passed, if that is why it is stopped.
	Limit events.ExitReason `json:"limit,omitempty"`
}

// Grace is the time between TERM and KILL.
func (s Stop) Grace() time.Duration { return time.Duration(s.GraceMs) * time.Millisecond }

// The times between TERM and KILL where no caller chooses one.
const (
	// DefaultGraceMs is for an agent at work.
	DefaultGraceMs = 10_000
	// SweepGraceMs is for one that never got to work, and for what an agent leaves behind.
	SweepGraceMs = 2_000
)

// request is what the daemon sends on a connection to the shim. The shim acts on only one field.
type request struct {
	// Follow asks for the State now and at each change.
	Follow bool  `json:"follow,omitempty"`
	Stop   *Stop `json:"stop,omitempty"`
	// Deliver is answered once it has been submitted, now or before.
	Deliver *delivery `json:"deliver,omitempty"`
	// AwaitOutput is answered once the log has grown past this offset.
	AwaitOutput *int64 `json:"await_output,omitempty"`
	// Steer is answered with an Outcome.
	Steer *steering `json:"steer,omitempty"`
}

type delivery struct {
	Seq uint64 `json:"seq"`
	// ID is the message's.
	ID   string `json:"id,omitempty"`
	Text string `json:"text"`
}

package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// Advice names things by id. A name is its user's text, and does not belong in a command to be pasted.

const checkDaemon = "Check that the machine is awake, that its daemon runs, and that it can reach the server."

// unsettled reports whether what the node does from now on is still part of the story.
func (s subject) unsettled() bool {
	return s.invocation != nil && s.invocation.Open() || s.agent != nil && (s.agent.OnRoster() || !s.agent.Absent)
}

// present returns the story without its steps.
func (s subject) present() api.Story {
	story := api.Story{Kind: s.kind}
	if v := s.invocation; v != nil {
		story.InvocationID, story.AgentID, story.NodeID = v.InvocationID, v.AgentID, v.NodeID
		if v.Failure != nil {
			story.LogTail = v.Failure.LogTail
		}
	}
	if a := s.agent; a != nil {
		story.InvocationID, story.AgentID, story.NodeID = cmp.Or(story.InvocationID, a.SpawnID), a.ID, a.NodeID
		if a.Exit != nil {
			story.LogTail = cmp.Or(a.Exit.LogTail, story.LogTail)
		}
	}
	switch s.kind {
	case api.StoryAgent:
		story.ID, story.Name = s.agent.ID, s.agent.Name
		story.State, story.Next = s.agentNow()
	case api.StoryInvocation:
		story.ID, story.Name = s.invocation.InvocationID, title(s.invocation.InvocationRef)
		story.State, story.Next = s.invocationNow()
	case api.StoryNode:
		story.ID, story.Name, story.NodeID = s.node.ID, s.node.Name, s.node.ID
		story.State, story.Next = nodeNow(s.node)
	}
	return story
}

func (s subject) agentNow() (state, next string) {
	a, node := s.agent, nodeName(s.node, s.agent.NodeID)
	switch {
	case a.Exit != nil:
		return s.exitedNow(node)
	case !a.OnRoster():
		return a.Name + " has left the roster. It had no process.", ""
	case a.Deferred != nil:
		return a.Name + " is a reserved name, and nothing runs.", "Spawn it again to start it, or release it."
	case s.node == nil:
		return a.Name + " is on the roster. It is an identity, with no process.", ""
	case !s.node.Online && a.Stopping:
		return a.Name + " is to be stopped, and " + node + " is offline. The node will stop it when it returns.",
			checkDaemon + " To free the name without proof: muster release --force " + a.ID
	case !s.node.Online:
		return fmt.Sprintf("%s is unreachable: %s has been offline since %s. It may well be running.", a.Name, node, instant(s.node.StatusSince.Time)),
			checkDaemon + " If the node stays away for --lost-after, the agent is given up."
	case a.Stopping:
		return a.Name + " is being stopped by " + node + ".", "For the proof: muster wait " + a.ID
	case a.Started == 0:
		return a.Name + " is starting on " + node + ", and is not confirmed yet.", "To see what it is doing: muster logs --follow " + a.ID
	}
	state, next = doing(a)
	return a.Name + " is running on " + node + aside(pid(a.PID)) + "." + state, next
}

func (s subject) exitedNow(node string) (state, next string) {
	a := s.agent
	state = a.Name + " " + exit(a.Exit, node) + "."
	switch {
	case !a.Absent && s.nameTaken:
		return state + " Nothing proves that the process is gone, and a later launch has its name.", "If " + node + " returns, it is told to stop the process."
	case !a.Absent:
		return state + " Its name is free, but nothing proves that the process is gone.",
			"If " + node + " returns, it is told to stop the process. The name can be spawned on another node now."
	case a.Exit.Reason == events.ExitSpawnFailed && s.invocation != nil && s.invocation.Failure != nil:
		next = advise(s.invocation)
	case a.Exit.Reason == events.ExitCrashed, a.Exit.Reason == events.ExitSpawnFailed:
		next = "Fix what the log shows, and spawn it again. For all of the log: muster logs " + a.ID
	case a.Exit.Reason == events.ExitMissing, a.Exit.Reason == events.ExitDeregistered:
		next = "See whether " + node + " was restarted or ran out of memory, and spawn it again."
	}
	if s.nameTaken {
		return state + " The process is gone, and a later launch has its name.", next
	}
	return state + " The process is gone, and the name is free.", next
}

func (s subject) invocationNow() (state, next string) {
	v := s.invocation
	state = "The " + title(v.InvocationRef)
	switch {
	case v.Failure != nil:
		return state + " failed with " + v.Failure.Error() + ".", advise(v)
	case v.Open():
		next = "For its outcome: muster wait " + v.InvocationID
		if v.Spawn != nil && v.Status == api.Pending {
			next = "It starts by itself once a node can take it: " + makeRoom(v.PassedOver) + ". " + next
		}
		return fmt.Sprintf("%s waits for %s. Its deadline is %s.", state, v.View().WaitingFor, instant(v.Deadline())), next
	case s.agent == nil:
		return state + " completed.", ""
	}
	agent, next := s.agentNow()
	return state + " completed. " + agent, next
}

// advise says what to do about a failed invocation.
func advise(v *projections.Invocation) string {
	var logs string
	if v.AgentID != "" {
		logs = " For all of the log: muster logs " + v.AgentID
	}
	node := labelled(" For the node's story: muster why ", cmp.Or(v.Failure.NodeID, v.NodeID))
	if v.Failure.NodeFault {
		return "The fault is the node's own: repair it, or ask again for another node." + node
	}
	switch v.Failure.Code {
	case fault.SpawnFailed:
		return "Fix the command or its harness, and spawn it again. A job that is meant to end at once needs a stability window of 0." + logs
	case fault.SpawnNotReady:
		return "See whether it waits at a prompt, such as a login, and whether the harness's \"ready\" fits its output." + logs
	case fault.SpawnCancelled:
		return ""
	case fault.NodeTimeout, fault.SpawnUnconfirmed:
		return "Ask again. If the node keeps its link and does no work, restart its daemon: its agents run on." + node
	case fault.AgentHostUnavailable:
		return checkDaemon + node
	case fault.QueueTimeout:
		return "Before you ask again, with a longer deadline if need be, " + makeRoom(v.Failure.PassedOver) + "."
	case fault.ReleaseFailed, fault.ReleaseIncomplete:
		return "Look on the node for the processes that survived, and release it again."
	}
	if len(v.Tried) > 0 {
		return "If the node that ignored it stays in quarantine, restart that node's daemon. Ask again once a node is ready. For the node's story: muster why " + v.Tried[len(v.Tried)-1]
	}
	if v.Failure.Retryable {
		return "Asking again may succeed."
	}
	return "Asking again will fail in the same way until the cause is removed."
}

// makeRoom says what would give a spawn a node, going by the one that came nearest to taking it.
func makeRoom(passedOver []fault.PassedOver) string {
	var nearest string
	if len(passedOver) > 0 {
		nearest = roomAdvice[passedOver[0].Reason]
	}
	return cmp.Or(nearest, "bring a node online that fits it")
}

var roomAdvice = map[string]string{
	api.ReasonFull:               "free a slot, or bring a node online",
	api.ReasonOwesStop:           "let the earlier agent of that name be stopped",
	api.ReasonHarnessUnavailable: "repair the harness on a node that has it",
	api.ReasonQuarantined:        "restart the daemon of a node that is in quarantine",
	api.ReasonDrained:            "undrain a node",
	api.ReasonUnsupported:        "upgrade a node",
	api.ReasonUnsupportedInput:   "upgrade a node, or leave out what it cannot do",
	api.ReasonInputNotAllowed:    "allow its args or env in a node's harness, or leave them out",
	api.ReasonMissingTag:         "give a node its tags",
	api.ReasonMissingRepo:        "give a node its repository key",
}

const failingAdvice = "Repair the harness on that machine, as by logging in. It is tried again within a minute, and a spawn that names the node tries it at once."

var nodeAdvice = map[string]string{
	api.ReasonOffline:            checkDaemon,
	api.ReasonUnsupported:        "Upgrade its daemon.",
	api.ReasonQuarantined:        "It is probed, and returns by itself once it answers. If it does not, restart its daemon.",
	api.ReasonCannotConfirm:      "Run muster's own node on that machine.",
	api.ReasonNoHarness:          "Start its daemon with --harness or --config.",
	api.ReasonHarnessUnavailable: "Repair the harness on that machine.",
}

func nodeNow(n *projections.Node) (state, next string) {
	if n.Removed {
		return n.Name + " has been removed.", ""
	}
	load := fmt.Sprintf(" Agents on it: %d.", n.Agents)
	switch reason, detail := n.Unready(); {
	case reason == api.ReasonDrained:
		return n.Name + " takes no spawns: " + detail + "." + load, "To put it back: muster node undrain " + n.ID
	case len(n.Failing) > 0 && (reason == "" || reason == api.ReasonHarnessFailing):
		var failing []string
		for _, harness := range slices.Sorted(maps.Keys(n.Failing)) {
			failing = append(failing, harness+aside(n.Failing[harness]))
		}
		return n.Name + " is online, and the last resort for " + strings.Join(failing, " and ") + "." + load, failingAdvice
	case reason != "":
		return n.Name + " takes no spawns: " + detail + "." + load, nodeAdvice[reason]
	case n.Full():
		return n.Name + " is online, and every slot is taken." + load, "Release an agent, or raise the node's limit."
	}
	return n.Name + " is online and ready." + load, ""
}

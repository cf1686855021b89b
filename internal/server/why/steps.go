package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/term"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

var (
	rules = map[string]string{
		"named":        "the caller named it",
		"least_loaded": "it was the least loaded node that could take it",
		"last_resort":  "no other could take it, though this one has a known problem",
		"trial":        "its harness had kept failing, and was due for another try",
		"claimed":      "the pool had set it aside",
	}
	paths = map[events.Path]string{
		events.PathReuse:    "reused the caller's agent of that name",
		events.PathShared:   "gave it a free slot on a shared node",
		events.PathDeferred: "reserved the name and started nothing",
		events.PathWarm:     "gave it a node that was ready and idle",
		events.PathCold:     "had no node ready, so it waits for a new one",
	}
	stopReasons = map[events.StopReason]string{
		events.StopRelease:     "it was released",
		events.StopSpawnFailed: "its spawn failed or moved on",
		events.StopNodeLost:    "it was given up, in case the node returns",
		events.StopOwnerExited: "its owner had left the roster",
		events.StopStray:       "the roster does not have it there",
	}
	offlineReasons = map[events.OfflineReason]string{
		events.OfflineDisconnected: "its link closed and no new one came",
		events.OfflineSilent:       "it missed three heartbeats",
		events.OfflineDeregistered: "it said that it was leaving",
	}
)

// tell words an event. node is the name of the node that it concerns.
func tell(e events.Event, node string, who actor) string {
	return cmp.Or(tellInvocation(e, node, who), tellAgent(e, node), tellActivity(e, who), tellNode(e, node, who), tellEntry(e), tellJob(e, node, who), string(e.Type()))
}

func tellEntry(e events.Event) string {
	switch d := e.Data.(type) {
	case *events.AgentTokenRotated:
		return d.AgentName + " was given a new token"
	case *events.ChannelJoined:
		return d.AgentName + " joined the channel " + d.Channel
	case *events.ChannelLeft:
		return d.AgentName + " left the channel " + d.Channel
	}
	return ""
}

func tellInvocation(e events.Event, node string, who actor) string {
	switch d := e.Data.(type) {
	case *events.InvocationRequested:
		asker := cmp.Or(d.CallerName, who.subject(), "The workspace key")
		if d.Action == events.ActionAnswer && d.Steer != nil {
			return tellAnswer(d, asker)
		}
		var needs string
		if d.Spawn != nil {
			needs = "harness " + strings.TrimPrefix(d.Spawn.Capability, wire.CapSpawn) + labelled(", tags ", strings.Join(d.Spawn.Tags, " "))
		}
		return asker + " asked for the " + title(d.InvocationRef) +
			aside(needs, d.InvocationID, labelled("request ", e.Cause.RequestID))
	case *events.InvocationWaiting:
		return "The " + d.Action + " had to wait for " + d.WaitingFor + passedOver(d.PassedOver) + unlisted(d.Unlisted)
	case *events.InvocationDispatched:
		return "The " + d.Action + " was sent to " + cmp.Or(d.NodeName, d.AgentName) + labelled(": ", cmp.Or(rules[d.Rule], d.Rule)) + passedOver(d.PassedOver)
	case *events.InvocationRequeued:
		return "The " + d.Action + " was taken back from " + node + ": " + d.Detail
	case *events.InvocationCompleted:
		return "The " + d.Action + " completed"
	case *events.InvocationFailed:
		return "The " + d.Action + " failed with " + d.Failure.Error()
	case *events.PoolPathTaken:
		return "Pool " + d.Pool + " " + cmp.Or(paths[d.Path], string(d.Path))
	}
	return ""
}

func tellAgent(e events.Event, node string) string {
	switch d := e.Data.(type) {
	case *events.AgentRegistered:
		return node + " put " + d.AgentName + " on the roster" + aside(d.AgentID)
	case *events.AgentStarted:
		if !d.Confirmed {
			return d.AgentName + " was taken as started, which " + node + " cannot prove"
		}
		return d.AgentName + " was ready, and alive after the stability window" + aside(pid(d.PID))
	case *events.AgentStopRequested:
		return node + " was to stop " + d.AgentName + ": " + cmp.Or(stopReasons[d.Reason], string(d.Reason)) + aside(labelled("reason: ", d.ReleaseReason))
	case *events.AgentStopCompleted:
		if !d.Confirmed {
			return node + " was told to stop " + d.AgentName + ", and cannot prove that it did" + aside(d.Unproved)
		}
		return node + " proved that the process is gone" + aside(ending(d.ExitCode, d.Signal))
	case *events.AgentExited:
		return d.AgentName + " " + exit(d, node)
	case *events.AgentDeferred:
		return "The name " + d.AgentName + " was reserved"
	case *events.IdentityRegistered:
		return d.AgentName + " joined the roster, with no process"
	case *events.IdentityRemoved:
		return d.AgentName + " was removed from the roster"
	}
	return ""
}

func tellNode(e events.Event, node string, who actor) string {
	switch d := e.Data.(type) {
	case *events.NodeEnrolled:
		return d.NodeName + " was enrolled"
	case *events.NodeUpdated:
		var harnesses []string
		for _, c := range d.Profile.Capabilities {
			if name, ok := strings.CutPrefix(c.Name, wire.CapSpawn); ok {
				harnesses = append(harnesses, name+aside(c.Metadata.Problem))
			}
		}
		return d.NodeName + " offered " + cmp.Or(strings.Join(harnesses, ", "), "no harness") + aside(d.Profile.Version, d.Unsupported)
	case *events.NodeOnline:
		return d.NodeName + " came online"
	case *events.NodeOffline:
		return d.NodeName + " went offline: " + cmp.Or(offlineReasons[d.Reason], string(d.Reason))
	case *events.NodeQuarantined:
		return d.NodeName + " was quarantined: " + d.Detail
	case *events.NodeRecovered:
		return d.NodeName + " answered a probe, and left quarantine"
	case *events.HarnessFailing:
		return d.NodeName + " became the last resort for " + d.Capability + ": " + d.Detail
	case *events.HarnessRecovered:
		return "An agent of " + d.Capability + " lived on " + d.NodeName + ", which took its usual place again"
	case *events.NodeDrained:
		return cmp.Or(who.subject(), "An operator") + " drained " + d.NodeName
	case *events.NodeUndrained:
		return cmp.Or(who.subject(), "An operator") + " put " + d.NodeName + " back into placement"
	case *events.NodeRemoved:
		return d.NodeName + " was removed" + labelled(" by ", who.object())
	case *events.PoolNodeRetired:
		return "Pool " + d.Pool + " retired " + node + ": " + d.Detail
	case *events.JobRequested:
		return fmt.Sprintf("Pool %s asked its provisioner to %s %s", d.Pool, d.Kind, d.NodeName)
	case *events.JobStarted:
		return fmt.Sprintf("Provisioner %s began to %s %s", d.Worker, d.Kind, d.NodeName)
	case *events.JobCompleted:
		return fmt.Sprintf("The job to %s %s completed", d.Kind, d.NodeName)
	case *events.JobFailed:
		return fmt.Sprintf("The job to %s %s failed: %s", d.Kind, d.NodeName, d.Detail)
	}
	return ""
}

// exit says how an agent ended, as the rest of a sentence that begins with its name.
func exit(x *events.AgentExited, node string) string {
	how := map[events.ExitReason]string{
		events.ExitCompleted:    "finished",
		events.ExitCrashed:      "crashed",
		events.ExitReleased:     "was released",
		events.ExitSpawnFailed:  "never became a running agent",
		events.ExitDeregistered: "ended, and " + node + " did not say how",
		events.ExitMissing:      "was no longer among the processes that " + node + " lists",
		events.ExitTimedOut:     "ran out of time",
		events.ExitOutOfMemory:  "ran out of memory",
		events.ExitOwnerExited:  "was stopped, because its owner had left the roster",
		events.ExitNodeLost:     "was given up, because " + node + " was lost",
	}[x.Reason]
	var ran string
	if x.RanMs > 0 && x.Confirmed {
		ran = "ran " + term.Millis(x.RanMs)
	}
	return cmp.Or(how, string(x.Reason)) + aside(ending(x.ExitCode, x.Signal), ran, x.Detail, x.Unproved)
}

func title(v events.InvocationRef) string {
	if v.Action == events.ActionSpawn || v.Action == events.ActionRelease {
		return v.Action + " of " + v.AgentName
	}
	return "action " + v.Action
}

func passedOver(nodes []fault.PassedOver) string {
	var each []string
	for _, p := range nodes {
		each = append(each, p.NodeName+aside(cmp.Or(p.Detail, p.Reason)))
	}
	return labelled(". Passed over: ", strings.Join(each, "; "))
}

func unlisted(nodes int) string {
	if nodes == 0 {
		return ""
	}
	return fmt.Sprintf("; and %d more", nodes)
}

func nodeName(n *projections.Node, id string) string {
	if n == nil {
		return cmp.Or(id, "its node")
	}
	return n.Name
}

func ending(code *int, signal string) string {
	if signal == "" && code != nil {
		return fmt.Sprint("exit status ", *code)
	}
	return labelled("killed by ", signal)
}

func pid(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint("pid ", n)
}

func instant(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// labelled is a value behind its label, or nothing if there is no value.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

// aside puts the parts that are not empty in brackets.
func aside(parts ...string) string {
	if parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" }); len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

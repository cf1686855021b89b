package projections

import (
	"errors"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/core/steering"
)

// byLabels reports whether a sight goes by a key's labels, and not by family. An agent that has both limits needs
// only its family's, since all that it starts is given the labels.
func (v *sight) byLabels() bool { return v.reader.Rights != events.RightsOwn }

// hasLabels reports whether a row belongs to work that has all of the reader's labels.
func (v *sight) hasLabels(row any) bool {
	wanted := v.reader.Limits.Labels
	switch r := row.(type) {
	case *Agent:
		return r.Labels.Includes(wanted)
	case *Invocation:
		if r.Spawn != nil {
			return r.Spawn.Labels.Includes(wanted)
		}
		// The release of a spawn that never started, and the answer to a job's approval, are about no agent.
		return r.Cause.Actor == v.reader.ID || v.inFamily(r.AgentID)
	case *jobrow.Job:
		return r.Labels.Includes(wanted)
	case *jobrow.Workflow:
		return r.Labels.Includes(wanted)
	case *steering.Question:
		if r.JobID == "" {
			return v.inFamily(r.AgentID)
		}
		j, err := jobs.read(v.db, r.JobID)
		v.err = errors.Join(v.err, err)
		return j != nil && v.hasLabels(j)
	case *Action:
		return v.inFamily(r.HandlerAgentID)
	case *Worktree:
		return r.Labels.Includes(wanted)
	}
	return true
}

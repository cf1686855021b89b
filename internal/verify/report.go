package verify

import (
	"fmt"

	"github.com/muster/muster/events"
)

// Check names something that must hold.
type Check string

// The checks. docs/verify.md says what each demands.
const (
	Contiguous   Check = "contiguous"
	WholeCommits Check = "whole_commits"
	UniqueIDs    Check = "unique_ids"
	OneWorkspace Check = "one_workspace"
	EndsOnce     Check = "ends_once"
	Deadline     Check = "deadline"
	Placement    Check = "placement"
	SpawnProof   Check = "spawn_proof"
	Window       Check = "stability_window"
	OneHolder    Check = "one_holder"
	ExitsOnce    Check = "exits_once"
	ExitReason   Check = "exit_reason"
	Stops        Check = "stops"
	ReleaseProof Check = "release_proof"
	Unconfirmed  Check = "unconfirmed"
	NodeStatus   Check = "node_status"
	RemovedNode  Check = "removed_node"
	Pools        Check = "pools"
	Answers      Check = "answers"
	Activity     Check = "activity"
	Owned        Check = "owned"
	Rights       Check = "rights"
	Worktrees    Check = "worktrees"
	JobEndsOnce  Check = "job_ends_once"
	JobOrder     Check = "job_order"
	JobGroup     Check = "job_group"
	JobProof     Check = "job_proof"
	ReadModels   Check = "read_models"
)

// Severity says how sure a finding is.
type Severity string

const (
	// Violation is a broken promise.
	Violation Severity = "violation"
	// Warning is what a stall or a step of the wall clock could also explain.
	Warning Severity = "warning"
)

// Finding is one thing that is wrong, or may be.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    Check    `json:"check"`
	// Sequence is where it shows. Type is set when the event there is the one at fault.
	Sequence uint64      `json:"sequence"`
	Type     events.Type `json:"type,omitempty"`
	Message  string      `json:"message"`
}

func (f Finding) String() string {
	at := fmt.Sprint("event ", f.Sequence)
	if f.Type != "" {
		at += " (" + string(f.Type) + ")"
	}
	return fmt.Sprintf("%s of %s at %s: %s", f.Severity, f.Check, at, f.Message)
}

// maxListed bounds the findings of each severity that a report lists. All are counted.
const maxListed = 200

// Report is the verdict on one workspace.
type Report struct {
	Workspace string `json:"workspace_id"`
	Name      string `json:"workspace_name"`
	// Events is how many were checked, and Sequence that of the last.
	Events   uint64 `json:"events"`
	Sequence uint64 `json:"sequence"`
	// Nodes, Roster and Open count the nodes, roster entries and open invocations at the end.
	Nodes  int `json:"nodes"`
	Roster int `json:"roster"`
	Open   int `json:"open_invocations"`
	// Compared is how many rows of the read models were compared with the log.
	Compared int `json:"rows_compared"`

	// Unchecked says what could not be checked, because the log has been trimmed.
	Unchecked []string `json:"unchecked,omitempty"`

	Violations int       `json:"violations"`
	Warnings   int       `json:"warnings"`
	Findings   []Finding `json:"findings"`
}

// Add counts a finding, and lists it if there is room.
func (r *Report) Add(f Finding) {
	count := &r.Violations
	if f.Severity == Warning {
		count = &r.Warnings
	}
	if *count++; *count <= maxListed {
		r.Findings = append(r.Findings, f)
	}
}

package decide

import (
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/secret/mask"
	"github.com/muster/muster/internal/text/blanks"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// An agent may print the secrets that muster gave it. They are masked here, before
// its words enter the log, and not on the node, so that it holds for every kind of node.

// secrets are the values of a spawn's env and its agent's token. Either id may be empty.
func (tx *Tx) secrets(spawnID, agentID string) mask.Secrets {
	var values []string
	if v := tx.Invocation(spawnID); v != nil && v.Spawn != nil {
		// It fails only once the sealing key has been replaced, and the values are then unknown.
		env, _ := spec.OpenEnv(tx.Key, spawnID, v.Spawn.SealedEnv)
		tx.dropResults(env, v.Spawn.JobID)
		values = slices.Collect(maps.Values(env))
	}
	if agentID != "" {
		values = append(values, tx.DeriveToken(events.TokenAgent, agentID))
	}
	return mask.New(values...)
}

// dropResults removes the variables by which a job is given other jobs' results.
// Those are in the log already, and a job may well hand them on in its own.
func (tx *Tx) dropResults(env map[string]string, jobID string) {
	if len(env) == 0 || jobID == "" {
		return
	}
	j := tx.JobRows().Job(jobID)
	if j == nil || !j.UsesResults {
		return
	}
	unfilled, _ := spec.OpenEnv(tx.Key, j.JobID, j.SealedEnv) // If it fails, all stay masked.
	for name, value := range unfilled {
		if text, err := blanks.Parse(value); err == nil && len(text.Names(blanks.Result)) > 0 {
			delete(env, name)
		}
	}
}

// maskExit returns an agent's exit without its secrets.
func (tx *Tx) maskExit(a *projections.Agent, exit *wire.Exit) *wire.Exit {
	if exit.LogTail == "" && exit.Detail == "" && exit.Result == "" {
		return exit
	}
	secrets, masked := tx.secrets(a.SpawnID, a.ID), *exit
	masked.LogTail, masked.Detail = secrets.In(exit.LogTail, wire.MaxTextBytes), secrets.In(exit.Detail, wire.MaxTextBytes)
	masked.Result = secrets.In(exit.Result, api.MaxResultBytes)
	return &masked
}

// MaskObservation returns what was seen of an agent without its secrets.
func (tx *Tx) MaskObservation(a *projections.Agent, seen wire.Observation) wire.Observation {
	if seen.Turn == nil && seen.Dialog == nil {
		return seen
	}
	secrets := tx.secrets(a.SpawnID, a.ID)
	if seen.Turn != nil {
		turn := *seen.Turn
		turn.Result, turn.Detail = secrets.In(turn.Result, api.MaxResultBytes), secrets.In(turn.Detail, wire.MaxTextBytes)
		seen.Turn = &turn
	}
	if seen.Dialog != nil {
		dialog := *seen.Dialog
		dialog.Text, dialog.Options = secrets.In(dialog.Text, wire.MaxQuestionBytes), nil
		for _, option := range seen.Dialog.Options[:min(len(seen.Dialog.Options), wire.MaxOptions)] {
			dialog.Options = append(dialog.Options, secrets.In(option, wire.MaxOptionBytes))
		}
		seen.Dialog = &dialog
	}
	return seen
}

// MaskFailure takes an agent's secrets out of the failure that its node gave for its spawn, or for steering it.
func (tx *Tx) MaskFailure(v *projections.Invocation, why *fault.Error) {
	spawnID := v.InvocationID
	if a := tx.Agent(v.AgentID); v.Spawn == nil && a != nil {
		spawnID = a.SpawnID
	}
	secrets := tx.secrets(spawnID, v.AgentID)
	why.Message, why.LogTail = secrets.In(why.Message, wire.MaxTextBytes), secrets.In(why.LogTail, wire.MaxTextBytes)
}

package dispatcher

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// confine holds a spawn to the limits of the narrow key that it descends from, if
// there is one. It records the key in the terms, from which the agent's token gets its bounds.
func (c *spawn) confine(tx *decide.Tx, terms *events.SpawnTerms) (err *fault.Error) {
	var key *projections.Token
	if j := tx.JobRows().Job(c.origin.JobID); j != nil {
		key = tx.NarrowKey(j.KeyID) // An attempt starts long after its request.
	} else {
		key = tx.AskingKey()
	}
	terms.KeyID, terms.Labels, err = decide.Confine(key, c.in.Harness, terms.Labels)
	return err
}

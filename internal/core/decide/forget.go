package decide

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Forget removes rows that a search of the read models found to be old and unneeded.
type Forget struct{ Rows *events.HistoryForgotten }

// Decide implements [Command].
func (c Forget) Decide(tx *Tx) (Outcome, *fault.Error) {
	if !tx.MayForget(c.Rows) {
		return Outcome{}, fault.New(fault.WorkspaceBusy, "a row that was to be forgotten has been used again")
	}
	tx.Emit(tx.Request, c.Rows)
	return Outcome{}, nil
}

package decide

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Forget removes rows that a search of the read models found to be old and unneeded.
type Forget []*events.HistoryForgotten

// Decide implements [Command].
func (c Forget) Decide(tx *Tx) (Outcome, *fault.Error) {
	for _, rows := range c {
		if !tx.MayForget(rows) {
			return Outcome{}, fault.New(fault.WorkspaceBusy, "a row that was to be forgotten has been used again")
		}
	}
	for _, rows := range c {
		tx.Emit(tx.Request, rows)
		tx.Boundary()
	}
	return Outcome{}, nil
}

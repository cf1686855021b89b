package machine

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
)

// measureFrom is the weight from which an event is encoded to learn its exact size.
const measureFrom = 8

// oversize is the panic value that abandons a decision whose first event is too large for the log.
type oversize struct{ bytes int }

// decide runs a command, or refuses it if its first event is too large. Only the first is checked: it is the one
// that carries the caller's input, and once an event has been applied the decision cannot be taken back.
func (m *Machine) decide(command decide.Command) (outcome decide.Outcome, refusal *fault.Error) {
	m.tx.Vet = func(first events.Event) {
		m.tx.Vet = nil
		if m.maxEventBytes == 0 || Weight(first) < measureFrom {
			return
		}
		if encoded, _ := first.MarshalJSON(); len(encoded) > m.maxEventBytes {
			panic(oversize{len(encoded)})
		}
	}
	defer func() {
		m.tx.Vet = nil
		switch cause := recover().(type) {
		case nil:
		case oversize:
			refusal = TooLarge(cause.bytes, m.maxEventBytes)
		default:
			panic(cause)
		}
	}()
	return command.Decide(m.tx)
}

// TooLarge is the refusal of a request that makes an event of this size.
func TooLarge(bytes, limit int) *fault.Error {
	return fault.New(fault.TooLarge, "the request makes an event of %d bytes, and the log takes %d: send less, or raise max_payload in NATS", bytes, limit)
}

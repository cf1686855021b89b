package sim

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/internal/core/machine"
)

// Agents handle custom actions, and answer them late, wrongly, or not before they exit.
func init() {
	extend(func(w *world) {
		w.sometimes("a caller invokes an agent's own action", 4, func() {
			handler := w.agentName()
			action := api.NewAction{Name: "ask " + handler, HandlerAgent: handler}
			w.request(dispatcher.RegisterAction{NewAction: action}, func(machine.Reply) { w.invokeCustom(action.Name) })
		})
	})
}

func (w *world) invokeCustom(action string) {
	command, err := dispatcher.Invoke{Action: action, Input: []byte(`{"deadline_ms":20000}`)}.Command()
	if err != nil {
		w.failf("invoking %s: %v", action, err)
	}
	w.request(command, func(r machine.Reply) {
		if r.Refusal == nil {
			answer := dispatcher.AnswerInvocation{InvocationID: r.Outcome.ID, Answer: pick(w, api.Answer{}, api.Answer{Error: "no"})}
			w.after(w.between(0, 30*second), func() { w.request(answer, nil) })
		}
	})
}

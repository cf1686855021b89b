package sim

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
)

// The operator drains and removes nodes, and takes names that spawns want.
func init() {
	extend(func(w *world) {
		w.sometimes("operator: drains a node for a while", 3, func() {
			name := pick(w, w.hosts...).name
			w.request(dispatcher.DrainNode{Node: name, Drained: true}, nil)
			w.after(w.outageTime(), func() { w.request(dispatcher.DrainNode{Node: name}, nil) })
		})
		w.sometimes("operator: removes a node", 2, func() {
			w.request(dispatcher.RemoveNode{Node: w.victim().name, Force: w.oneIn(2)}, nil)
		})
		w.sometimes("operator: registers an identity for a while", 2, func() {
			name := w.agentName()
			w.request(dispatcher.RegisterIdentity{Name: name}, nil)
			w.after(w.outageTime(), func() { w.release(api.ReleaseInput{Name: name, DeleteAgent: true}) })
		})
	})
}

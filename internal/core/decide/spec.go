package decide

import (
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/projections"
)

// KeepSpec remembers the specification of a spawn that has just been accepted, until the
// spawn ends. A large one is not kept, as that would double the memory of a spawn that waits.
func (tx *Tx) KeepSpec(v *projections.Invocation, s *spec.Spawn) {
	const largeBytes = 64 << 10
	if len(v.Input) <= largeBytes {
		tx.specs[v.InvocationID] = s
	}
}

// Spec returns the specification of an open spawn, which must not be changed. One
// that was not kept, or that an earlier writer accepted, is read from the input that the log holds.
func (tx *Tx) Spec(v *projections.Invocation) (*spec.Spawn, *fault.Error) {
	if s := tx.specs[v.InvocationID]; s != nil {
		return s, nil
	}
	s, err := spec.Open(tx.Key, v.InvocationID, v.Input, v.Spawn.SealedEnv)
	if err != nil {
		return nil, err
	}
	s.Name = v.AgentName // The input has the name as it was typed.
	return &s, nil
}

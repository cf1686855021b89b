package decide

import (
	"maps"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// AskingKey returns the narrow key that confines whoever made the request being decided, or nil.
func (tx *Tx) AskingKey() *projections.Token { return tx.NarrowKey(tx.Request.Actor) }

// AskingKeyID is the id of [Tx.AskingKey], or "".
func (tx *Tx) AskingKeyID() string {
	if key := tx.AskingKey(); key != nil {
		return key.TokenID
	}
	return ""
}

// Asker names a caller for the purpose of its idempotency keys. All full keys are one caller, so that a retry
// may use another of them. Each narrow key is its own, so that it cannot be given a stranger's earlier answer.
func (tx *Tx) Asker(callerID string) string {
	if callerID != "" {
		return callerID
	}
	return tx.AskingKeyID()
}

// WithinLabels reports whether the request being decided may see and touch something that has these labels.
func (tx *Tx) WithinLabels(labels events.Labels) bool {
	key := tx.AskingKey()
	return key == nil || labels.Includes(key.Limits.Labels)
}

// Confine checks a spawn against the limits of a key, which may be nil. It returns
// the key's id, and the spawn's labels with the key's added.
func Confine(key *projections.Token, harness string, labels events.Labels) (keyID string, _ events.Labels, _ *fault.Error) {
	if key == nil {
		return "", labels, nil
	}
	limits := key.Limits
	if len(limits.Harnesses) > 0 && !slices.Contains(limits.Harnesses, harness) {
		return "", nil, fault.New(fault.Forbidden, "the key %q and its agents may start only the harnesses %q, and not %.128q", key.Name, limits.Harnesses, harness)
	}
	for _, name := range slices.Sorted(maps.Keys(limits.Labels)) {
		if value, given := labels[name]; given && value != limits.Labels[name] {
			return "", nil, fault.New(fault.Forbidden, "the key %q and its agents are limited to the label %s=%s, and the spawn has %s=%s", key.Name, name, limits.Labels[name], name, value)
		}
	}
	if !labels.Includes(limits.Labels) {
		all := maps.Clone(limits.Labels)
		maps.Copy(all, labels)
		labels = all
	}
	return key.TokenID, labels, nil
}

package keys

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

// brings has every scope that a key can have, with the others that come with it. A
// caller that asks for something must be able to read how it ended.
var brings = map[string][]string{
	api.ScopeNodes: nil, api.ScopeAgents: nil, api.ScopeActivity: nil, api.ScopeStream: nil, api.ScopeLogs: nil,

	api.ScopeSpawn:       {api.ScopeAgents, api.ScopeActivity},
	api.ScopeRelease:     {api.ScopeAgents, api.ScopeActivity},
	api.ScopeSteer:       {api.ScopeAgents, api.ScopeActivity},
	api.ScopeActions:     {api.ScopeActivity},
	api.ScopeManageNodes: {api.ScopeNodes, api.ScopeActivity},
}

// Scopes lists those that a key can have.
func Scopes() []string { return slices.Sorted(maps.Keys(brings)) }

// shared reports whether a scope acts on what all agents share, which has no harness and no labels.
func shared(scope string) bool {
	return scope == api.ScopeActions || scope == api.ScopeManageNodes
}

// cleanScopes returns the scopes that are stored, which are none only for a full key.
func cleanScopes(asked []string, limits events.KeyLimits) ([]string, *fault.Error) {
	labelled := len(limits.Labels) > 0
	switch {
	case asked != nil && len(asked) == 0: // A list that a program left empty must not give every right.
		return nil, invalid("scopes is empty: list some, or leave it out to have them all")
	case asked == nil && (labelled || len(limits.Harnesses) > 0):
		return slices.DeleteFunc(Scopes(), shared), nil
	}
	var all []string
	for _, scope := range asked {
		scope = names.Normal(scope)
		brought, known := brings[scope]
		if !known {
			return nil, invalid("scopes has %.64q, and takes %s", scope, strings.Join(Scopes(), ", "))
		} else if labelled && shared(scope) {
			return nil, invalid("the scope %s reaches agents of every label, so a key that is limited by label cannot have it", scope)
		}
		all = append(append(all, scope), brought...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

func cleanLimits(asked events.KeyLimits) (limits events.KeyLimits, _ *fault.Error) {
	switch {
	case asked.Harnesses != nil && len(asked.Harnesses) == 0:
		return limits, invalid("limits.harnesses is empty: list some, or leave it out to allow them all")
	case asked.Labels != nil && len(asked.Labels) == 0:
		return limits, invalid("limits.labels is empty: give some, or leave it out to reach every agent")
	case len(asked.Labels) > api.MaxLabels:
		return limits, invalid("limits.labels has %d labels, and the limit is %d", len(asked.Labels), api.MaxLabels)
	}
	harnesses, err := names.CleanAll("limits.harnesses", asked.Harnesses)
	for _, harness := range harnesses {
		limits.Harnesses = append(limits.Harnesses, strings.TrimPrefix(harness, wire.CapSpawn))
	}
	for _, typed := range slices.Sorted(maps.Keys(asked.Labels)) {
		name, value, labelErr := names.CleanLabel(typed, asked.Labels[typed])
		if limits.Labels == nil {
			limits.Labels = events.Labels{}
		}
		limits.Labels[name], err = value, cmp.Or(err, labelErr)
	}
	return limits, err
}

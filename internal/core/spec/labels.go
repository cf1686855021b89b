package spec

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

// Selectable returns the labels that go on the roster, in their normal form, or nil.
//
// A label that could not be selected by is left out with a warning. It is not
// refused, because callers sent such labels before muster gave them a meaning.
func (s *Spawn) Selectable() events.Labels {
	labels, _ := s.sortLabels()
	return labels
}

func (s *Spawn) sortLabels() (selectable events.Labels, problems []string) {
	for _, typed := range slices.Sorted(maps.Keys(s.Labels)) {
		name, value, err := names.CleanLabel(typed, s.Labels[typed])
		if err == nil && len(selectable) == api.MaxLabels {
			err = invalid("the label %q is beyond the first %d", name, api.MaxLabels)
		}
		if err != nil {
			problems = append(problems, err.Message)
			continue
		}
		if selectable == nil {
			selectable = events.Labels{}
		}
		selectable[name] = value
	}
	return selectable, problems
}

func (s *Spawn) explainLabels(in *input.Object) {
	_, problems := s.sortLabels()
	for _, problem := range problems {
		in.Warn("%s, so it is only passed to the agent, and selects nothing", problem)
	}
	for name := range s.Labels {
		in.Meant(name) // The CLI sends each label as an extra too.
	}
}

// passedToAgent returns the contents of MUSTER_LABELS, which are the extras. The field "labels" was an extra too
// before muster gave it a meaning, so it is still included, unless every label is also there as an extra.
func (s *Spawn) passedToAgent() map[string]json.RawMessage {
	for name, value := range s.Labels {
		if extra, ok := input.As[string](s.Extra[name]); !ok || extra != value {
			passed := map[string]json.RawMessage{"labels": wire.JSON(s.Labels)}
			maps.Copy(passed, s.Extra)
			return passed
		}
	}
	return s.Extra
}

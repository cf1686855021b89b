package names

import (
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// CleanLabel returns the normal form of a label, or says why "name=value" could not select it.
func CleanLabel(name, value string) (_, _ string, _ *fault.Error) {
	name, value = Normal(name), Normal(value)
	switch {
	case name == "" || len(name) > api.MaxNameBytes || strings.Contains(name, "="):
		return "", "", fault.New(fault.InvalidRequest, "the label %.128q needs a name of 1 to %d bytes with no =", name, api.MaxNameBytes)
	case len(value) > api.MaxLabelBytes:
		return "", "", fault.New(fault.InvalidRequest, "the label %q has %d bytes, and the limit is %d", name, len(value), api.MaxLabelBytes)
	case !utf8.ValidString(name) || !utf8.ValidString(value) || strings.ContainsFunc(name+value, isControl):
		return "", "", fault.New(fault.InvalidRequest, "the label %q has a control character", name)
	}
	return name, value, nil
}

// Selector reads labels that are written as name=value. It refuses an empty one,
// which an unset variable in a script leaves behind, and which must not select everything.
func Selector(pairs []string) (labels events.Labels, _ *fault.Error) {
	if len(pairs) > api.MaxLabels {
		return nil, fault.New(fault.InvalidRequest, "%d labels are asked for, and nothing has more than %d", len(pairs), api.MaxLabels)
	}
	for _, pair := range pairs {
		name, value, isPair := strings.Cut(pair, "=")
		if !isPair {
			return nil, fault.New(fault.InvalidRequest, "the label %.128q must be written as name=value", pair)
		}
		name, value, err := CleanLabel(name, value)
		if err != nil {
			return nil, err
		}
		if other, given := labels[name]; given && other != value {
			return nil, fault.New(fault.InvalidRequest, "the label %q is asked for with two values, and nothing has both", name)
		}
		if labels == nil {
			labels = events.Labels{}
		}
		labels[name] = value
	}
	return labels, nil
}

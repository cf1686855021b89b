package names

import (
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/api"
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

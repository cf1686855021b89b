package dispatcher

import (
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

func TestInputIsBlamedOnlyIfNoNodeCouldEverTakeIt(t *testing.T) {
	for other, want := range map[string]fault.Code{
		api.ReasonNoHarness: fault.InputNotAllowed,
		api.ReasonPooled:    fault.InputNotAllowed,
		api.ReasonFull:      fault.HandlerUnavailable,
		api.ReasonOffline:   fault.HandlerUnavailable,
	} {
		if got := overallCode(map[string]int{api.ReasonInputNotAllowed: 1, other: 1}); got != want {
			t.Errorf("beside a node that is %s, the code is %s, want %s", other, got, want)
		}
	}
}

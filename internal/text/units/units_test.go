package units

import (
	"testing"
	"time"
)

func TestADurationMayBeginWithDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "0d5ms": 5 * time.Millisecond, "90s": 90 * time.Second} {
		if got, err := Duration(text); got != want || err != nil {
			t.Errorf("%q is %s, %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "7", "d", "1.5d", "-1d", "1d-1h", "2 days", "1d5", "1d1d", "4000000000d"} {
		if got, err := Duration(text); err == nil {
			t.Errorf("%q was taken for %s", text, got)
		}
	}
}

package since_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/text/since"
)

func TestParse(t *testing.T) {
	now := time.Date(2030, 1, 31, 9, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"7d": "2030-01-24T08:00:00Z", " 2W ": "2030-01-17T08:00:00Z", "1h30m": "2030-01-31T06:30:00Z", "2030-01-02": "2030-01-01T23:00:00Z",
		"2030-01-02T03:00:00Z": "2030-01-02T03:00:00Z", "2030-01-02T03:00:00 02:00": "2030-01-02T01:00:00Z",
		"7": "", "-1h": "", "-1d": "", "d": "", "1/2/2030": "",
	} {
		got, err := since.Parse(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q gave %v and %v, want %q", text, got, err, want)
		}
	}
}

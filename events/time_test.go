package events_test

import (
	"testing"
	"time"

	"github.com/muster/muster/events"
)

func TestATimeHasExactlyThreeDecimals(t *testing.T) {
	for _, year := range []int{1, 987, 2030, 9999} {
		for ms := range 1000 {
			at := time.Date(year, 2, 3, 4, 5, 6, ms*1e6+999, time.FixedZone("", 3600))
			if got, err := (events.Time{Time: at}).MarshalJSON(); err != nil || string(got) != at.UTC().Format(`"2006-01-02T15:04:05.000Z"`) {
				t.Fatalf("%s is written %s (%v)", at, got, err)
			}
		}
	}
}

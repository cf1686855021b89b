package since_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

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

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 11, 5, 10, 0, 0, 0, time.UTC)
	for want, texts := range map[string][]string{
		"2026-11-05T08:00:00Z": {
			"2h", "2H", " 2 h ", "2\u00a0hours", "2 hrs ago", "1h60m", "1 hour 60 mins", "120 minutes ago", "7200s", "0.5h1.5h",
			"09:00", "9:00", "09:00:00", "2026-11-05 09:00", "2026-11-05  9:00:00", "2026-11-05T09:00", "2026-11-05t08:00:00z", "2026-11-05 08:00Z",
			"2026-11-05T09:00+01:00", "2026-11-05T09:00:00 01:00", "2026-11-05 09:00:00 +0100", "2026-11-05 03:00:00-05", "2026-11-05 08:00:00 utc",
		},
		"2026-11-05T08:00:00.25Z": {"2026-11-05T08:00:00.250Z", "2026-11-05 09:00:00,25"},
		"2026-11-03T22:00:00Z":    {"1d12h", "1.5 days"},
		"2026-11-05T10:00:00Z":    {"now", "0s"},
		"2026-06-30T22:00:00Z":    {"2026-07-01"},
		"2026-10-25T02:00:00Z":    {"2026-10-25 03:00"},
		"sequence 2026":           {"2026", " 2026\r\n"},

		"came twice here, as the clocks went back: give 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00": {"2026-10-25 02:30"},
		"the clocks went forward": {"2026-03-29 02:30"},
		"months or minutes":       {"2M"},
		"takes no sign":           {"+2h", "1d+2h"},
		"counts events from 1":    {"0", "99999999999999999999"},
		"at most 200 years":       {"99999999d"},
		"before any log began":    {"0001-01-01T00:00:00Z"},
		"or a sequence":           {"", "h", "h2", "2 2h", "1.5", "-2h", "2mo", "1e3s", "1,5h", "05/11/2026", "2026-02-30", "25:00", "2026-11-05 09:00 CST", "9:00 pm"},
	} {
		for _, text := range texts {
			at, err := since.Moment(text, now, berlin)
			got := at.Time.Format(time.RFC3339Nano)
			if err != nil {
				got = err.Error()
			} else if at.Sequence > 0 {
				got = fmt.Sprint("sequence ", at.Sequence)
			}
			if got != want && (err == nil || want[0] == '2' || !strings.Contains(got, want)) {
				t.Errorf("%q gave %s, want %s", text, got, want)
			}
		}
	}
	if _, err := since.Moment("2026-11-05 09:00", now, nil); err == nil || !strings.Contains(err.Error(), "names no zone") {
		t.Errorf("a local time with no zone to read it in gave %v", err)
	}
}

// What the CLI has read, it sends to the server as RFC 3339, which must mean the same there.
func FuzzMoment(f *testing.F) {
	for _, text := range []string{"1d 2 hours ago", "2026-11-05 09:00:00 +0100", "9:00", "12"} {
		f.Add(text)
	}
	now := time.Date(2026, 11, 5, 10, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		at, err := since.Moment(text, now, time.FixedZone("", 3600))
		if err != nil || at.Sequence > 0 {
			return
		}
		if again, err := since.Moment(at.Time.Format(time.RFC3339Nano), now, nil); err != nil || again != at {
			t.Errorf("%q is %v, which reads back as %v and %v", text, at, again, err)
		}
	})
}

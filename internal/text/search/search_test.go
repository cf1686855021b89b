package search_test

import (
	"testing"

	"github.com/muster/muster/internal/text/search"
)

func TestMatch(t *testing.T) {
	const id = "agt_01KW1Z5J4M7Q2X9B3T6VWYHN0C"
	shown := func() []string { return []string{"Café-fixer", "mac mini", "ticket=T12", "οδός"} }
	for text, want := range map[string]bool{
		"": true, "  ": true, "FIX": true, "cafe": true, "cafe\u0301": true, "mini\u00a0café": true, "ticket=t1": true, "ＭＡＣ": true, "ΟΔΟΣ": true,
		id: true, " " + id + " mac": true,
		"w1": false, "agt_": false, "fixermac": false, "fix linux": false, ".*": false,
	} {
		if got := search.For(text).Match(id, shown); got != want {
			t.Errorf("%q matches: %v, want %v", text, got, want)
		}
	}
}

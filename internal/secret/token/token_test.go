package token_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/secret/token"
)

// route is the start of the SHA-256 of "ws_1". Tokens that were given out depend on it.
const route = "ee92e879"

func TestForms(t *testing.T) {
	secret := [32]byte([]byte(strings.Repeat("\xab", 32)))
	short, long := route+strings.Repeat("ab", 12), route+strings.Repeat("ab", 20)
	for kind, want := range map[events.TokenKind]string{
		events.TokenWorkspace: "rk_live_" + short,
		events.TokenAgent:     "at_live_" + short,
		events.TokenNode:      "nt_live_" + long,
		events.TokenObserver:  "ot_live_" + long,
		events.TokenEnrolment: "et_live_" + long,
	} {
		if got := token.New(kind, "ws_1", secret); got != want {
			t.Errorf("New(%s) = %s, want %s", kind, got, want)
		}
		for text, wantRoute := range map[string]string{want: route, want[:len(want)-1]: "", want[:8]: "", want + "0": ""} {
			if gotKind, gotRoute := token.Parse(text); gotKind != kind || gotRoute != wantRoute {
				t.Errorf("Parse(%s) = %q, %q; want %q, %q", text, gotKind, gotRoute, kind, wantRoute)
			}
		}
	}
}

func TestParseOfWhatIsNoToken(t *testing.T) {
	for _, text := range []string{"", "rk_live", "xx_live_" + strings.Repeat("0", 32)} {
		if kind, route := token.Parse(text); kind != "" || route != "" {
			t.Errorf("Parse(%q) = %q, %q", text, kind, route)
		}
	}
}

func TestHashIsSHA256InHex(t *testing.T) {
	if got := token.Hash("abc"); got != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("Hash = %s", got)
	}
}

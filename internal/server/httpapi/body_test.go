package httpapi

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestDepthCountsOnlyStructure(t *testing.T) {
	for body, want := range map[string]bool{
		nested(api.MaxDepth):                         false,
		nested(api.MaxDepth + 1):                     true,
		`[1e999,` + nested(api.MaxDepth) + `]`:       true,
		`"\"` + nested(2*api.MaxDepth) + `"`:         false,
		"[" + strings.Repeat("{},null,", 200) + "0]": false,
	} {
		if got := wire.TooDeep([]byte(body)); got != want {
			t.Errorf("%.40s…: too deep is %v", body, got)
		}
	}
}

func TestOnlyAValidTraceParentIsKept(t *testing.T) {
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	const good, later = "00-" + trace + "-" + span + "-01", "01-" + trace + "-" + span + "-01"
	for header, want := range map[string]string{
		good: good, later + "-more": later, good + "-more": "", "ff" + good[2:]: "", strings.ToUpper(good): "", "": "",
		strings.Replace(good, trace, strings.Repeat("0", 32), 1): "", strings.Replace(good, span, strings.Repeat("0", 16), 1): "",
	} {
		if got := traceParent(header); got != want {
			t.Errorf("%q gave %q", header, got)
		}
	}
}

func TestASyntaxErrorNamesTheCharacterThatWasTyped(t *testing.T) {
	if _, err := unmarshal[api.SpawnInput]([]byte("{\n“name”: 1}")); err == nil || !strings.Contains(err.Error(), "'“', on line 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{"", "\xef\xbb\xbf{}", "\xff\xfe{\x00}\x00", `{"expires_at":7}`, `{"filters":{"agentIds":[]}}`, "{\n", nested(70)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		body, err := cleanBody(raw)
		if err == nil {
			err = checkSpelling(body, reflect.TypeFor[api.NewObserverToken]())
		}
		if err == nil {
			_, err = unmarshal[api.NewObserverToken](body)
		}
		if err != nil && fault.From(err).Code == fault.Internal {
			t.Fatalf("an untyped error: %v", err)
		}
		if err == nil && (!json.Valid(body) || !utf8.Valid(body)) {
			t.Fatalf("accepted %q", body)
		}
	})
}

package portable

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

var cases = map[string]string{
	`{"a":"\ud83d"}`:                    `{"a":"\ufffd"}`,
	`{"\uDE00":"x\ud83d\ud83d\ude00"}`:  `{"\ufffd":"x\ufffd\ud83d\ude00"}`,
	`["\\ud83d","\"1e999","\u00e9\n"]`:  `["\\ud83d","\"1e999","\u00e9\n"]`,
	`[1e999,-1E+400,1e308,1e-999,true]`: `[null,null,1e308,1e-999,true]`,
	`["\\",1e999]`:                      `["\\",null]`,
	`9` + strings.Repeat("0", 400):      `null`,
	`12345678901234567890123`:           `12345678901234567890123`,
	`"\ud83d`:                           `"\ud83d`,
}

func TestJSON(t *testing.T) {
	for text, want := range cases {
		if got, huge := JSON([]byte(text)); string(got) != want || huge != strings.Contains(want, "null") {
			t.Errorf("%s gave %s and %t, want %s", text, got, huge, want)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for text := range cases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, huge := JSON(text)
		if !json.Valid(text) {
			return
		}
		var before, after any
		if err := json.Unmarshal(got, &after); err != nil {
			t.Fatalf("%s became %s: %v", text, got, err)
		}
		// Go itself reads a lone surrogate as U+FFFD, so to Go only a huge number changes.
		if err := json.Unmarshal(text, &before); huge != (err != nil) || !huge && !reflect.DeepEqual(before, after) {
			t.Fatalf("%s became %s, which means something else", text, got)
		}
		if again, _ := JSON(got); !bytes.Equal(again, got) {
			t.Fatalf("%s became %s, and then %s", text, got, again)
		}
	})
}

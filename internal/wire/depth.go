package wire

import (
	"bytes"
	"encoding/json"

	"github.com/muster/muster/api"
)

// TooDeep reports whether JSON nests beyond api.MaxDepth before any error of syntax.
func TooDeep(body []byte) bool { return deeper(body, api.MaxDepth) }

// FrameTooDeep reports whether a frame nests beyond [MaxFrameDepth].
func FrameTooDeep(frame []byte) bool { return deeper(frame, MaxFrameDepth) }

func deeper(body []byte, most int) bool {
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= most {
		return false
	}
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.UseNumber() // or a number too large for a float would end the walk
	for depth := 0; depth <= most; {
		token, err := dec.Token()
		switch {
		case err != nil:
			return false
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
	return true
}

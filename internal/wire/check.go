package wire

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// CheckJSON refuses well-formed JSON that an event should not carry: what is
// not UTF-8, and what nests so deeply that a reader might fail to decode it.
func CheckJSON(what string, value []byte) *fault.Error {
	if !utf8.Valid(value) {
		return fault.New(fault.InvalidJSON, "%s is not UTF-8", what)
	}
	tokens := json.NewDecoder(bytes.NewReader(value))
	tokens.UseNumber()
	for depth := 0; depth <= api.MaxDepth; {
		switch token, err := tokens.Token(); {
		case err != nil:
			return nil //nolint:nilerr // the end, or a fault that is for the decoder of the value to name
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return fault.New(fault.InvalidRequest, "%s is nested more than %d deep", what, api.MaxDepth)
}

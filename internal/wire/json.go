package wire

import (
	"bytes"
	"fmt"

	"github.com/goccy/go-json"
)

// JSON encodes a value of one of muster's own types, which cannot fail. It does
// not escape HTML, which could grow a caller's text sixfold.
func JSON[T any](v T) json.RawMessage {
	out, err := json.MarshalWithOption(v, json.DisableHTMLEscape())
	mustEncode(v, err)
	return out
}

// AppendJSON is JSON for a caller that has a buffer.
func AppendJSON[T any](to []byte, v T) []byte {
	out := bytes.NewBuffer(to)
	mustEncode(v, json.NewEncoder(out).EncodeWithOption(v, json.DisableHTMLEscape()))
	return out.Bytes()[:out.Len()-len("\n")]
}

func mustEncode[T any](v T, err error) {
	if err != nil {
		panic(fmt.Sprintf("wire: encoding %T: %v", v, err))
	}
}

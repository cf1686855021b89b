package httpapi

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/portable"
	"github.com/muster/muster/internal/text/textfile"
	"github.com/muster/muster/internal/wire"
)

// Decode reads a call's body. Unknown fields are ignored, and no body is the same as {}.
func Decode[T any](c *Call) (T, error) {
	if body, err := c.body(); err == nil {
		if err := checkSpelling(body, reflect.TypeFor[T]()); err != nil {
			return *new(T), err
		}
	}
	return Peek[T](c)
}

// Peek is Decode with no check of spelling, for a reader that knows only some of the fields.
func Peek[T any](c *Call) (T, error) {
	body, err := c.body()
	if err != nil {
		return *new(T), err
	}
	return unmarshal[T](body)
}

// readBody returns the request's body as UTF-8, whatever its content type.
func (c *Call) readBody() ([]byte, error) {
	if encoding := c.Request.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, fault.New(fault.InvalidRequest, "Content-Encoding %.40q is not taken: send the body as it is", encoding)
	}
	if c.Request.ContentLength > api.MaxBodyBytes {
		return nil, errTooLarge()
	}
	if err := c.reserveBody(c.workspaceID()); err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(http.MaxBytesReader(c.Writer, c.Request.Body, api.MaxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, errTooLarge()
	} else if err != nil {
		return nil, fault.New(fault.InvalidRequest, "the body was cut short, or did not arrive in time")
	}
	c.api.load.charge(c, len(raw))
	return cleanBody(raw)
}

func cleanBody(raw []byte) ([]byte, error) {
	text, err := textfile.Decode(raw)
	body := []byte(text)
	switch {
	case err != nil || !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0:
		return nil, fault.New(fault.InvalidJSON, "the body is not text in UTF-8, or in UTF-16 with a byte order mark")
	case len(body) > api.MaxBodyBytes:
		return nil, errTooLarge()
	case len(bytes.TrimSpace(body)) == 0:
		return []byte("{}"), nil
	case wire.TooDeep(body):
		return nil, fault.New(fault.InvalidRequest, "the body is nested more than %d deep", api.MaxDepth)
	}
	body, hadHugeNumber := portable.JSON(body)
	if hadHugeNumber {
		return nil, fault.New(fault.InvalidRequest, "the body has a number beyond 1.8e308, which most readers of JSON refuse: send it as a string")
	}
	return body, nil
}

func errTooLarge() error {
	return fault.New(fault.TooLarge, "the body is over the limit of %d bytes", api.MaxBodyBytes)
}

// unmarshal words errors in terms of JSON. It quotes no string, which may be a secret.
func unmarshal[T any](body []byte) (v T, _ error) {
	err := json.Unmarshal(body, &v)
	if err == nil {
		return v, nil
	}
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		at, problem := max(0, bad.Offset-1), bad.Error()
		if c, size := utf8.DecodeRune(body[at:]); size > 1 { // encoding/json would name its first byte
			problem = fmt.Sprintf("invalid character %q", c)
		}
		return v, fault.New(fault.InvalidJSON, "the body is not JSON: %s, on line %d", problem, 1+bytes.Count(body[:at], []byte("\n")))
	}
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		got, _, _ := strings.Cut(bad.Value, " ")
		return v, fault.New(fault.InvalidRequest, "%s: expected %s, got %s", cmp.Or(wirePath(bad.Field), "the body"), inJSON(bad.Type), got)
	}
	field := failingField[T](body)
	if _, ok := errors.AsType[*time.ParseError](err); ok || strings.HasPrefix(err.Error(), "Time.") {
		return v, fault.New(fault.InvalidRequest, "%s: expected a time such as \"2030-01-31T09:00:00Z\"", field)
	}
	return v, fault.New(fault.InvalidRequest, "%s: %.200s", field, err)
}

// wirePath drops the names of embedded structs, which encoding/json puts in a field's path.
func wirePath(field string) string {
	var path []string
	for part := range strings.SplitSeq(field, ".") {
		if part == strings.ToLower(part) {
			path = append(path, part)
		}
	}
	return strings.Join(path, ".")
}

// failingField names a field whose own decoder refuses it. encoding/json does not.
func failingField[T any](body []byte) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // if it is no object, no field is to blame
	for name, value := range fields {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: value})
		if json.Unmarshal(alone, new(T)) != nil {
			return name
		}
	}
	return "the body"
}

func inJSON(t reflect.Type) string {
	if text := reflect.TypeFor[encoding.TextUnmarshaler](); t.Implements(text) || reflect.PointerTo(t).Implements(text) {
		return "a string"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	}
	return "a whole number"
}

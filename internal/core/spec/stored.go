package spec

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/wire"
)

// A spawn is stored in two parts: an input that anybody who reads the log may see,
// in which the values of env are redacted, and env, sealed for the id that owns it.

// Seal returns the two parts under which s is stored. [Open] reads them.
func (s *Spawn) Seal(key *seal.Key, ownerID string) (shown json.RawMessage, sealedEnv string) {
	return s.Shown(), s.SealEnv(key, ownerID)
}

// SealEnv returns env, encrypted, or "" if there is none.
func (s *Spawn) SealEnv(key *seal.Key, ownerID string) string {
	if len(s.Env) == 0 {
		return ""
	}
	return key.Seal(ownerID, wire.JSON(s.Env))
}

// Shown writes s as an input, with the values of env redacted.
func (s *Spawn) Shown() json.RawMessage {
	fields := s.SpawnInput
	fields.Env = s.RedactedEnv()
	if len(s.Extra) == 0 {
		return wire.JSON(fields)
	}
	all := maps.Clone(s.Extra)
	own, _ := input.As[map[string]json.RawMessage](wire.JSON(fields))
	maps.Copy(all, own)
	return wire.JSON(all)
}

// RedactedEnv returns the names of env, without their values.
func (s *Spawn) RedactedEnv() map[string]string {
	redacted := make(map[string]string, len(s.Env))
	for name := range s.Env {
		redacted[name] = "[redacted]"
	}
	return redacted
}

// Open returns the spawn that was stored. Its input was accepted once, and is not judged again.
func Open(key *seal.Key, ownerID string, shown json.RawMessage, sealedEnv string) (Spawn, *fault.Error) {
	s := Read(input.Read(shown), events.ActionSpawn)
	env, err := OpenEnv(key, ownerID, sealedEnv)
	if err != nil {
		return Spawn{}, fault.New(fault.SpawnFailed, "env cannot be read: %v", err)
	}
	s.Env = env
	return s, nil
}

// OpenEnv is [Open] for the env alone.
func OpenEnv(key *seal.Key, ownerID, sealedEnv string) (env map[string]string, err error) {
	if sealedEnv == "" {
		return nil, nil
	}
	text, err := key.Open(ownerID, sealedEnv)
	if err == nil {
		err = json.Unmarshal(text, &env)
	}
	return env, err
}

// Inherit fills the fields that the input of s left out with those of an earlier spawn.
func (s *Spawn) Inherit(earlier Spawn) {
	own, old := reflect.ValueOf(&s.SpawnInput).Elem(), reflect.ValueOf(earlier.SpawnInput)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[api.SpawnInput]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// A field that is left out and yet has a value was named by the route.
		if to := own.FieldByIndex(field.Index); slices.Contains(s.leftOut, name) && to.IsZero() {
			to.Set(old.FieldByIndex(field.Index))
		}
	}
	extra := map[string]json.RawMessage{}
	maps.Copy(extra, earlier.Extra)
	for name, value := range s.Extra {
		if extra[name] == nil || string(value) != "null" {
			extra[name] = value
		}
	}
	s.Extra = extra
}

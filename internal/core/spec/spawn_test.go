package spec_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/wire"
)

// read returns the spawn of w1 with these other fields, and the input that has its warnings and refusal.
func read(fields string) (spec.Spawn, *input.Object) {
	in := input.Read(json.RawMessage(`{"name":"w1","cli":"sh",` + fields + `}`))
	s := spec.Read(in, events.ActionSpawn)
	in.Fail(s.Check())
	return s, in
}

// fill gives every field of v a value that is not zero.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte("7"))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("k"), value)
	case v.Kind() == reflect.String:
		v.SetString("secret")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(7)
	}
}

// A field that is added to api.SpawnInput and not to Read fails here.
func TestEveryFieldIsStoredReadAndInherited(t *testing.T) {
	key, want := seal.NewKey("test"), spec.Spawn{Extra: map[string]json.RawMessage{"team": []byte(`"a"`)}}
	fill(reflect.ValueOf(&want.SpawnInput).Elem())
	want.Env = map[string]string{"KEY": "hunter2"}
	shown, sealed := want.Seal(key, "job_1")
	if strings.Contains(string(shown)+sealed, "hunter2") {
		t.Errorf("env can be read in %s %s", shown, sealed)
	}
	got, err := spec.Open(key, "job_1", shown, sealed)
	if err != nil || !reflect.DeepEqual(got.SpawnInput, want.SpawnInput) || !reflect.DeepEqual(got.Extra, want.Extra) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	if _, err := spec.Open(key, "job_2", shown, sealed); err == nil {
		t.Error("another owner opened env")
	}

	heir := spec.Read(input.Read([]byte(`{"prompt":"new","queue":false,"model":null}`)), events.ActionSpawn)
	heir.Inherit(want)
	want.Task, want.Queue = "new", false
	if !reflect.DeepEqual(heir.SpawnInput, want.SpawnInput) || !reflect.DeepEqual(heir.Extra, want.Extra) {
		t.Errorf("inherited %+v, want %+v", heir, want)
	}
}

func TestAValueOfAnotherShapeStaysALabel(t *testing.T) {
	for name, values := range map[string][]string{
		"max_run_ms":    {`"30m"`, `true`, `[1]`},
		"maxIdleMs":     {`"5000"`},
		"max_memory_mb": {`{"soft":1}`},
		"owned":         {`"yes"`, `1`},
		"worktree":      {`"/src/app"`, `true`, `{}`, `{"repo":"app","branch":"x"}`, `{"repo":"app","name":7}`},
		"labels":        {`["bug"]`, `"a=b"`, `{"ticket":7}`},
	} {
		for _, value := range values {
			s, in := read(fmt.Sprintf(`%q:%s`, name, value))
			if in.Failure() != nil || !reflect.DeepEqual(s.SpawnInput, api.SpawnInput{Name: "w1", Harness: "sh"}) || string(s.Launch().Labels[name]) != value {
				t.Errorf("%s: %s gave %+v and %v", name, value, s, in.Failure())
			}
			if w := in.Warnings(); len(w) != 1 || !strings.Contains(w[0], name+`" is not `) {
				t.Errorf("%s: %s warned %q", name, value, w)
			}
		}
	}
}

func TestLimitsAreAnyNumberInRange(t *testing.T) {
	for value, want := range map[string]int64{"1500": 1500, "1500.0": 1500, "1e3": 1000, "0.2": 1, "0": 0, "null": 0} {
		if s, in := read(`"max_run_ms":` + value); s.MaxRunMs != want || in.Failure() != nil || in.Warnings() != nil || (len(s.Terms().Needs) > 0) != (want > 0) {
			t.Errorf("%s gave %d, %v, %q and needs %q", value, s.MaxRunMs, in.Failure(), in.Warnings(), s.Terms().Needs)
		}
	}
	for _, fields := range []string{`"max_run_ms":-1`, `"max_idle_ms":-0.5`, `"max_memory_mb":1e30`, `"max_run_ms":1,"maxRunMs":2`, `"worktree":{"repo":"app"}`} {
		if _, in := read(fields); in.Failure() == nil {
			t.Errorf("%s was accepted", fields)
		}
	}
}

func TestAFieldThatLooksLikeALimitNamesTheRightOne(t *testing.T) {
	for typed, want := range map[string]string{
		"timeout_ms": "max_run_ms", "timeout": "max_run_ms", "timeoutSeconds": "max_run_ms", "max_run": "max_run_ms", "max_runtime_ms": "max_run_ms",
		"idle_timeout_ms": "max_idle_ms", "memory_mb": "max_memory_mb", "max_mem": "max_memory_mb", "memoryLimit": "max_memory_mb", "label": "labels",
	} {
		if _, in := read(fmt.Sprintf(`%q:1000`, typed)); len(in.Warnings()) != 1 || !strings.HasSuffix(in.Warnings()[0], fmt.Sprintf("did you mean %q?", want)) {
			t.Errorf("%s warned %q, and should name %s", typed, in.Warnings(), want)
		}
	}
	for _, honest := range []string{`"ticket":7`, `"ttl_override_ms":1`, `"timeout_ms":1,"max_run_ms":1`, `"owner":"bob","labels":{"owner":"bob"}`} {
		if _, in := read(honest); in.Warnings() != nil {
			t.Errorf("%s warned %q", honest, in.Warnings())
		}
	}
}

func TestTheAgentFindsLabelsWhereItAlwaysDid(t *testing.T) {
	for fields, want := range map[string]string{
		`"team":"a"`:                       `{"team":"a"}`,
		`"labels":{"team":"a"}`:            `{"labels":{"team":"a"}}`,
		`"labels":{"team":"a"},"team":"a"`: `{"team":"a"}`,
		`"labels":{"team":"a"},"team":"b"`: `{"labels":{"team":"a"},"team":"b"}`,
	} {
		if s, _ := read(fields); string(wire.JSON(s.Launch().Labels)) != want {
			t.Errorf("%s gave the agent %s, want %s", fields, wire.JSON(s.Launch().Labels), want)
		}
	}
}

func TestALabelThatCannotSelectIsLeftOutAndNotRefused(t *testing.T) {
	s, in := read(`"labels":{" team ":"e\u0301 ","note":"two\nlines","a=b":"c","long":"` + strings.Repeat("x", api.MaxLabelBytes+1) + `"}`)
	if got := s.Terms().Labels; in.Failure() != nil || !reflect.DeepEqual(got, events.Labels{"team": "é"}) || len(in.Warnings()) != 3 {
		t.Errorf("got %q, %v and %q", got, in.Failure(), in.Warnings())
	}
	many := events.Labels{}
	for i := range api.MaxLabels + 1 {
		many[fmt.Sprint(i)] = ""
	}
	if s, in := read(`"labels":` + string(wire.JSON(many))); len(s.Terms().Labels) != api.MaxLabels || len(in.Warnings()) != 1 {
		t.Errorf("kept %d labels, and warned %q", len(s.Terms().Labels), in.Warnings())
	}
}

// What a writer reads back from the log must launch the same process as what it was given.
func FuzzAStoredSpawnLaunchesTheSame(f *testing.F) {
	f.Add(`"prompt":"hi","Env":{"A":"b"},"maxRunMs":1.5,"labels":{"a":"b"},"x":[1]`)
	f.Add(`"worktree":{"repo":"r","name":"n"},"Worktree":"mine","owned":"no"`)
	key := seal.NewKey("test")
	f.Fuzz(func(t *testing.T, fields string) {
		s, in := read(fields)
		if !json.Valid([]byte("{"+fields+"}")) || in.Failure() != nil {
			return
		}
		shown, sealed := s.Seal(key, "id")
		stored, err := spec.Open(key, "id", shown, sealed)
		if err != nil || !slices.Equal(wire.JSON(stored.Launch()), wire.JSON(s.Launch())) {
			t.Errorf("%s launches as %s, and after storage as %s (%v)", fields, wire.JSON(s.Launch()), wire.JSON(stored.Launch()), err)
		}
	})
}

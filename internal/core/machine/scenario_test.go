package machine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

var rewrite = flag.Bool("rewrite", false, "write what the scenarios print into their files, to be reviewed as a diff")

// TestScenarios plays each file in testdata against a Machine. A line at the
// margin is a command (see stage.do) or a comment. The indented lines after a
// command are all that it must cause: events, frames (→) and answers (=).
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := newStage(t)
			for line := range strings.Lines(string(want)) {
				s.play(line)
			}
			s.checkLog()
			if got := s.transcript.String(); *rewrite {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("%s played as:\n%s", file, got)
			}
		})
	}
}

func (s *stage) play(line string) {
	if strings.HasPrefix(line, " ") {
		return
	}
	s.transcript.WriteString(line)
	command, given := strings.CutPrefix(strings.TrimSpace(line), "given ")
	if command != "" && !strings.HasPrefix(command, "#") {
		s.quiet, s.began = given, s.now.Mono
		s.do(command)
	}
}

// say adds a line to the transcript, with the time since the command began.
func (s *stage) say(format string, args ...any) {
	line := s.shorten(fmt.Sprintf(format, args...)) // even if quiet, so that ids get their numbers
	if elapsed := s.now.Mono - s.began; elapsed > 0 {
		line = fmt.Sprintf("[%s] %s", elapsed, line)
	}
	if !s.quiet {
		s.transcript.WriteString("  " + line + "\n")
	}
}

var (
	longID  = regexp.MustCompile(`(inv|agt|qst|job|wf|act|probe|node)_[0-9A-Z]{26}`)
	shortID = regexp.MustCompile(`(inv|agt|qst|job|wf|probe)\d+`)
)

// shorten numbers ids in the order that they appear: inv1, agt1, probe1.
func (s *stage) shorten(text string) string {
	return longID.ReplaceAllStringFunc(text, func(id string) string {
		if kind, _, _ := strings.Cut(id, "_"); s.short[id] == "" {
			s.counts[kind]++
			s.short[id] = fmt.Sprint(kind, s.counts[kind])
			s.long[s.short[id]] = id
		}
		return s.short[id]
	})
}

// fillerBytes is the size from which a text is there only for its size. Searching it for ids would take many
// seconds under the race detector.
const fillerBytes = 32 << 10

func (s *stage) lengthen(text string) string {
	if len(text) >= fillerBytes {
		return text
	}
	return shortID.ReplaceAllStringFunc(text, func(short string) string {
		if s.long[short] == "" {
			s.t.Fatalf("%s has not appeared yet:\n%s", short, s.transcript.String())
		}
		return s.long[short]
	})
}

// noise are the fields that a transcript leaves out, as random, redundant or only an echo.
var noise = strings.Fields(`token token_hash fingerprint idempotency_key input spawn release metadata profile node_name
	action deadline_ms ran_ms retry_after_ms request_id harness kind role server version format caller_name spawned released v type id ok`)

// fields prints an object as key=value, nested objects included.
func fields(object json.RawMessage) string {
	var all map[string]json.RawMessage
	if json.Unmarshal(object, &all) != nil {
		return string(object)
	}
	var parts []string
	for _, k := range slices.Sorted(maps.Keys(all)) {
		value := string(all[k])
		var list []json.RawMessage
		switch {
		case slices.Contains(noise, k) || value == `""`:
			continue
		case value[0] == '{':
			value = "{" + fields(all[k]) + "}"
		case strings.HasPrefix(value, "[{") && json.Unmarshal(all[k], &list) == nil:
			value = ""
			for _, item := range list {
				value += "{" + fields(item) + "}"
			}
		case len(value) >= fillerBytes:
			value = fmt.Sprintf("(%d bytes)", len(value))
		case !strings.Contains(value, " "):
			value = strings.Trim(value, `"`)
		}
		parts = append(parts, k+"="+value)
	}
	return strings.Join(parts, " ")
}

func (s *stage) sayEvent(e events.Event) {
	s.say("%s", strings.TrimSpace(string(e.Type())+" "+fields(wire.JSON(e.Data))))
}

func (s *stage) sayFrame(node string, f wire.Frame) {
	switch f := f.(type) {
	case *wire.Invoke:
		s.say("%s", strings.TrimSpace(fmt.Sprintf("→ %s %s %s %s", node, f.Action, f.InvocationID, fields(f.Input))))
	case *wire.Reply:
		if f.ID != "" && f.ID != silentID {
			s.say("%s", strings.TrimSpace(fmt.Sprintf("→ %s ok %s", node, fields(f.Data))))
		}
	case *wire.Refusal:
		s.say("→ %s refused %s", node, f.Code)
	}
}

// Package workflowfile reads a workflow from its TOML file.
//
// It checks the file's keys and the shapes of their values. Everything else is
// checked by the code that the server runs, so a file that passes here is refused
// only for what depends on the workspace. Each problem is given with its line.
package workflowfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/core/jobs"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/text/textfile"
	"github.com/muster/muster/internal/wire"
)

// maxFileBytes leaves room for UTF-16 and for comments.
const maxFileBytes = 4 * api.MaxBodyBytes

// Load reads and checks a workflow file. inputs override the defaults in its [inputs].
func Load(path string, inputs map[string]string) (api.WorkflowInput, error) {
	f, err := os.Open(path)
	if err != nil {
		return api.WorkflowInput{}, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return api.WorkflowInput{}, err
	}
	return Parse(path, raw, inputs)
}

// Parse is Load for a file that has been read. path names it in messages, and is the workflow's name unless it has its own.
func Parse(path string, raw []byte, inputs map[string]string) (api.WorkflowInput, error) {
	d, err := decode(path, raw)
	if err != nil {
		return api.WorkflowInput{}, err
	}
	var w api.WorkflowInput
	if name, bad := names.Clean("name", strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))); bad == nil {
		w.Name = name
	}
	var members map[string]value
	d.root().fields("a workflow file", map[string]func(value){
		"name":   text(&w.Name),
		"inputs": texts(&w.Inputs),
		"job":    func(v value) { members = v.table() },
	})
	if len(members) == 0 {
		d.root().refuse("there is no job: give each a table such as [job.build]")
	}
	given := map[string]string{}
	for _, from := range []map[string]string{w.Inputs, inputs} {
		for name, input := range from {
			given[names.Normal(name)] = input
		}
	}
	defaults := w.Inputs
	w.Inputs = given
	for _, key := range d.inOrder(members) {
		w.Jobs = append(w.Jobs, readJob(key, members[key]))
	}
	if d.err == nil {
		d.check(w, members)
	}
	if d.err == nil {
		d.checkInputsAreKnown(w, defaults)
	}
	return w, d.err
}

// checkInputsAreKnown refuses an input that the file neither uses nor declares. If its name is misspelt, the
// workflow would otherwise run on the default.
func (d *document) checkInputsAreKnown(w api.WorkflowInput, defaults map[string]string) {
	var known []string
	for name := range defaults {
		known = append(known, names.Normal(name))
	}
	for _, j := range w.Jobs {
		known = append(known, jobs.InputsUsed(j.Spawn)...)
	}
	slices.Sort(known)
	for _, name := range slices.Sorted(maps.Keys(w.Inputs)) {
		if _, found := slices.BinarySearch(known, name); !found {
			d.root().refuse("the input %.128q was given, and this file has no use for it%s", name, didYouMean(name, known))
			return
		}
	}
}

// document is a file that is valid TOML, with the first problem that has been found in it.
type document struct {
	path string
	meta toml.MetaData
	top  toml.Primitive
	err  error
}

func decode(path string, raw []byte) (*document, error) {
	if len(raw) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", path, maxFileBytes)
	}
	source, err := textfile.Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if at := tooDeep(source); at >= 0 {
		return nil, fmt.Errorf("%s:%d: tables are nested more than %d deep", path, 1+strings.Count(source[:at], "\n"), maxNesting)
	}
	d := &document{path: path}
	d.meta, err = toml.Decode(source, &d.top)
	if bad, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", path, bad.Position.Line, bad.Message)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

// maxNesting is far above real use, since braces in a task's text count too. The decoder's memory grows with the square of the depth.
const maxNesting = 500

// dottedKey matches a key of several parts, and harmlessly any text that looks like one.
var dottedKey = regexp.MustCompile(`(?:(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*\.[ \t]*)+`)

// tooDeep returns where braces, or the parts of a key, pass maxNesting, or -1.
func tooDeep(source string) int {
	depth := 0
	for i, c := range source {
		switch c {
		case '}':
			depth = max(0, depth-1)
		case '{':
			depth++
		}
		if depth > maxNesting {
			return i
		}
	}
	for _, at := range dottedKey.FindAllStringIndex(source, -1) {
		if key := source[at[0]:at[1]]; strings.Count(quoted.ReplaceAllString(key, ""), ".") > maxNesting {
			return at[0]
		}
	}
	return -1
}

var quoted = regexp.MustCompile(`"[^"]*"|'[^']*'`)

func (d *document) root() value { return value{d: d, raw: d.top} }

// inOrder returns the keys of the jobs as they stand in the file, since earlier jobs go first.
func (d *document) inOrder(members map[string]value) (keys []string) {
	left := maps.Clone(members)
	for _, key := range d.meta.Keys() {
		if len(key) < 2 || key[0] != "job" {
			continue
		} else if _, first := left[key[1]]; first {
			keys = append(keys, key[1])
			delete(left, key[1])
		}
	}
	return append(keys, slices.Sorted(maps.Keys(left))...)
}

// check runs the server's checks, and one of its own: the jobs of a file need only each other.
func (d *document) check(w api.WorkflowInput, members map[string]value) {
	byKey := map[string]value{}
	for key, v := range members {
		byKey[names.Normal(key)] = v
	}
	body := wire.JSON(w)
	if len(body) > api.MaxBodyBytes {
		d.root().refuse("with its inputs, the workflow has %d bytes, and the limit is %d", len(body), api.MaxBodyBytes)
		return
	}
	if _, p := jobs.NewSubmitWorkflow(jobs.Caller{}, body); p != nil {
		where, inJob := byKey[p.Job]
		if !inJob {
			where = d.root()
		}
		where.find(cmp.Or(inFile[p.Field], p.Field)).refuse("%s", p.Refusal.Message)
		return
	}
	for _, j := range w.Jobs {
		for _, need := range j.Needs {
			if _, known := byKey[names.Normal(need)]; !known {
				members[j.Key].find("needs").refuse("job %q needs %.128q, which is not in this file%s", j.Key, need, didYouMean(need, slices.Sorted(maps.Keys(byKey))))
				return
			}
		}
	}
}

// inFile has the keys that a file spells otherwise than the API does.
var inFile = map[string]string{
	"cli": "harness", "backoff_ms": "backoff", "deadline_ms": "deadline", "max_run_ms": "max_run", "max_idle_ms": "max_idle", "max_memory_mb": "max_memory",
}

// didYouMean ends a message with the known word that a typed one looks like, if there is one.
func didYouMean(typed string, known []string) string {
	for _, word := range known {
		if alike, _ := names.LooksLike(typed, word); alike {
			return fmt.Sprintf(": did you mean %q?", word)
		}
	}
	return ""
}

// Package blanks fills in the {{…}} of a workflow's texts.
//
// There are two kinds of blank, {{inputs.NAME}} and {{jobs.KEY.result}}, and no
// expressions. {{"{{"}} stands for two braces. Braces around anything but a
// dotted word, as in style={{a: 1}}, are text.
//
// Invariant: what fills a blank is text, and is never read for blanks itself.
// Inputs are known when a workflow is submitted and results only later, so
// [Text.String] escapes all that is not a blank for the second pass.
package blanks

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// Kind says what a part of a text is.
type Kind int

// The kinds of part.
const (
	Literal Kind = iota
	Input
	Result
)

// Part is a piece of literal text, or the blank for the input or job that Value names.
type Part struct {
	Kind  Kind
	Value string
}

// Text is a text that may have blanks.
type Text []Part

const (
	word    = `[\pL\pM\pN_-]+`
	escaped = `{{"{{"}}`
)

var (
	// blank also matches what was probably meant as one, so that a slip is refused and not passed on.
	blank = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\{\{[\s\p{Zs}]*("\{\{"|` + word + `(?:\.` + word + `)+)[\s\p{Zs}]*\}\}`)
	})
	name = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + word + `$`) })
)

// IsName reports whether an input or a job of this name can be written in a blank.
func IsName(s string) bool { return name().MatchString(s) }

// Parse finds the blanks in s.
func Parse(s string) (t Text, _ error) {
	from := 0
	for _, at := range blank().FindAllStringSubmatchIndex(s, -1) {
		t = append(t, Part{Literal, s[from:at[0]]})
		from = at[1]
		switch path := strings.Split(s[at[2]:at[3]], "."); {
		case len(path) == 1:
			t = append(t, Part{Literal, "{{"})
		case len(path) == 2 && path[0] == "inputs":
			t = append(t, Part{Input, path[1]})
		case len(path) == 3 && path[0] == "jobs" && path[2] == "result":
			t = append(t, Part{Result, path[1]})
		default:
			return nil, fmt.Errorf("%.80s is neither {{inputs.NAME}} nor {{jobs.KEY.result}}; to keep it as text, write its first two braces as %s", s[at[0]:at[1]], escaped)
		}
	}
	return append(t, Part{Literal, s[from:]}), nil
}

// Has reports whether s has a blank for an input or a result.
func Has(s string) bool {
	for _, match := range blank().FindAllStringSubmatch(s, -1) {
		if strings.HasPrefix(match[1], "inputs.") || strings.HasPrefix(match[1], "jobs.") {
			return true
		}
	}
	return false
}

// Names returns the names in the blanks of one kind, in order.
func (t Text) Names(kind Kind) (names []string) {
	for _, p := range t {
		if p.Kind == kind {
			names = append(names, p.Value)
		}
	}
	return names
}

// Fill returns t with the blanks of one kind turned into literal text.
func (t Text) Fill(kind Kind, value func(name string) string) Text {
	filled := make(Text, len(t))
	for i, p := range t {
		if filled[i] = p; p.Kind == kind {
			filled[i] = Part{Literal, value(p.Value)}
		}
	}
	return filled
}

// Len is the length of t's literal text. It lets a caller refuse a text before it is built.
func (t Text) Len() (bytes int) {
	for _, p := range t {
		if p.Kind == Literal {
			bytes += len(p.Value)
		}
	}
	return bytes
}

// Plain returns t's literal text, which is all of it once every blank is filled.
func (t Text) Plain() string { return strings.Join(t.Names(Literal), "") }

// String writes t so that Parse gives the same blanks and the same literal text.
func (t Text) String() string {
	var out, literal strings.Builder
	// Neighbouring literals are escaped as one, since each may hold one brace of a pair.
	flush := func() {
		out.WriteString(strings.ReplaceAll(literal.String(), "{{", escaped))
		literal.Reset()
	}
	for _, p := range t {
		switch p.Kind {
		case Literal:
			literal.WriteString(p.Value)
		case Input:
			flush()
			out.WriteString("{{inputs." + p.Value + "}}")
		case Result:
			flush()
			out.WriteString("{{jobs." + p.Value + ".result}}")
		}
	}
	flush()
	return out.String()
}

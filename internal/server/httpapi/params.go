package httpapi

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// ParamKind is the form of a query parameter's value.
type ParamKind int

// The forms of a value.
const (
	// Text is any text, or one of the Choices.
	Text ParamKind = iota
	// Number is a whole number, 0 or more.
	Number
	// Flag is true or false. With no value it is true.
	Flag
	// Words is a list, given with commas or by repeating the parameter.
	Words
	// Pairs is a list of name=value, given by repeating the parameter.
	Pairs
)

// Param is a query parameter. Except for Pairs, an empty value is the same as none.
type Param struct {
	Name    string
	Kind    ParamKind
	Choices []string
	// MaxBytes bounds a Text, unless it is 0.
	MaxBytes int
	Doc      string
}

// defaultPage is the size of a page when the caller does not choose one.
const defaultPage = 200

// Parameters that many routes take.
var (
	WaitParam   = Param{Name: "wait", Kind: Number, Doc: "Milliseconds to hold the answer for an outcome, at most 300000. It then shows the present state."}
	LimitParam  = Param{Name: "limit", Kind: Number, Doc: "The most items in the page: 200 by default, and at most 1000."}
	BeforeParam = Param{Name: "before", Doc: "The \"next\" of the page before."}
)

func (c *Call) readQuery(params []Param) (err error) {
	if c.Request.URL.RawQuery == "" {
		return nil
	}
	if c.query, err = url.ParseQuery(c.Request.URL.RawQuery); err != nil {
		return fault.New(fault.InvalidRequest, "the query cannot be read: %v", err)
	}
	if c.Request.Method == http.MethodGet {
		c.warnings = c.unknownParams(params)
	}
	for _, p := range params {
		if p.Kind == Pairs {
			if _, bad := names.Selector(c.query[p.Name]); bad != nil {
				return fault.New(fault.InvalidRequest, "?%s=: %s", p.Name, bad.Message)
			}
			continue
		}
		if p.Kind != Words && len(slices.Compact(slices.Clone(c.query[p.Name]))) > 1 {
			return fault.New(fault.InvalidRequest, "?%s= is given twice, with different values", p.Name)
		}
		if value := c.Query(p.Name); value != "" {
			if want := p.wants(value); want != "" {
				return fault.New(fault.InvalidRequest, "?%s= is %.80q, and must be %s", p.Name, value, want)
			}
		}
	}
	return nil
}

// wants says what a bad value should have been, and nothing of a good one.
func (p Param) wants(value string) string {
	switch {
	case p.Kind == Number:
		if _, err := strconv.ParseUint(value, 10, 31); errors.Is(err, strconv.ErrSyntax) {
			return "a whole number, with no unit or sign"
		}
	case p.Kind == Flag:
		if _, err := strconv.ParseBool(value); err != nil {
			return "true or false"
		}
	case p.MaxBytes > 0 && len(value) > p.MaxBytes:
		return "at most " + strconv.Itoa(p.MaxBytes) + " bytes"
	case len(p.Choices) > 0 && !slices.Contains(p.Choices, value):
		return "one of " + strings.Join(p.Choices, ", ")
	}
	return ""
}

// Path returns a wildcard of the route's pattern, in the normal form of names.
func (c *Call) Path(name string) string { return names.Normal(c.Request.PathValue(name)) }

// Query returns a Text parameter, in the normal form of names.
func (c *Call) Query(name string) string { return names.Normal(c.query.Get(name)) }

// Number returns a Number parameter, cut to most, or 0.
func (c *Call) Number(name string, most int) int {
	n, _ := strconv.ParseUint(c.Query(name), 10, 31) // out of range, it is the largest
	return min(int(n), most)
}

// Flag returns a Flag parameter.
func (c *Call) Flag(name string) bool {
	set, _ := strconv.ParseBool(c.Query(name))
	return set || c.query.Has(name) && c.Query(name) == ""
}

// Words returns a Words parameter.
func (c *Call) Words(name string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(c.query[name], " "), ",", " "))
}

// Wait returns [WaitParam].
func (c *Call) Wait() time.Duration {
	return time.Duration(c.Number(WaitParam.Name, api.MaxWaitMs)) * time.Millisecond
}

// Page returns [LimitParam] and [BeforeParam].
func (c *Call) Page() projections.Page {
	page := projections.Page{Before: c.Query(BeforeParam.Name), Limit: c.Number(LimitParam.Name, api.MaxPage)}
	if page.Limit == 0 {
		page.Limit = defaultPage
	}
	return page
}

package httpapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/text/search"
	"github.com/muster/muster/projections"
)

var (
	// LabelParam selects by labels. [Call.Labels] reads it.
	LabelParam  = Param{Name: "label", Kind: Pairs, Doc: "Only those with this label, as name=value. Repeat it to ask for several."}
	searchParam = Param{Name: "q", MaxBytes: api.MaxSearchBytes, Doc: "Only those that have all of these words in their names, labels and the like, whatever the case. An id matches only if it is whole."}
	countsParam = Param{Name: "counts", Kind: Flag, Doc: "Also count the rows of all pages, by status."}
	// limitOnRequest is LimitParam for a list that is whole by default.
	limitOnRequest = Param{Name: LimitParam.Name, Kind: Number, Doc: "The most items in a page, at most 1000. Without it the list is whole."}
)

// Labels returns [LabelParam], or nil.
func (c *Call) Labels() events.Labels {
	labels, _ := names.Selector(c.query[LabelParam.Name]) // readQuery has refused a bad one.
	return labels
}

// pageOnRequest is [Call.Page] for a list that is whole by default. Its Limit is then 0.
func (c *Call) pageOnRequest() projections.Page {
	return projections.Page{Before: c.Query(BeforeParam.Name), Limit: c.Number(LimitParam.Name, api.MaxPage)}
}

// search returns the call's search, if its route takes one.
func (c *Call) search(r Route) string {
	if !r.takes(searchParam) {
		return ""
	}
	return c.Query(searchParam.Name)
}

// searched returns the items that match the call's search. shown gives an item's id, and the texts to look in.
func searched[Item any](c *Call, items []Item, shown func(Item) (id string, texts []string)) []Item {
	words := search.For(c.Query(searchParam.Name))
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
		id, texts := shown(item)
		return !words.Match(id, func() []string { return texts })
	})
}

// counted returns a page that asks for counts if the call does.
func (c *Call) counted(page projections.Page) projections.Page {
	page.Count = c.Flag(countsParam.Name)
	return page
}

// Paged is [List] for a list that is read whole, and cut into pages if the caller asks.
// Pages run in the order of key, which must be unique and must not be empty.
func Paged[Item any](r Route, key func(Item) string, handle func(*Call) (projections.List[Item], error)) Route {
	r.Query = append(slices.Clip(r.Query), limitOnRequest, BeforeParam)
	return List(r, func(c *Call) (projections.List[Item], error) {
		list, err := handle(c)
		page := c.pageOnRequest()
		if page == (projections.Page{}) {
			return list, err
		}
		list.Items = slices.DeleteFunc(list.Items, func(item Item) bool { return key(item) <= page.Before })
		slices.SortFunc(list.Items, func(a, b Item) int { return strings.Compare(key(a), key(b)) })
		if page.Limit > 0 && len(list.Items) > page.Limit {
			list.Items, list.Next = list.Items[:page.Limit], key(list.Items[page.Limit-1])
		}
		return list, err
	})
}

// unknownParams warns of each query parameter that a route does not take. A list that
// ignored a filter in silence would pass for a selection, and might be piped into a release.
func (c *Call) unknownParams(known []Param) (warnings []string) {
	const most = 8
	for _, given := range slices.Sorted(maps.Keys(c.query)) {
		if given == "token" || len(warnings) == most || slices.ContainsFunc(known, func(p Param) bool { return p.Name == given }) {
			continue
		}
		warning := fmt.Sprintf("%.64q is not a parameter here, and was ignored", given)
		if i := slices.IndexFunc(known, func(p Param) bool { alike, _ := names.LooksLike(given, p.Name); return alike }); i >= 0 {
			warning += fmt.Sprintf(": did you mean %q?", known[i].Name)
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

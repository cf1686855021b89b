package httpapi

import (
	"path"
	"slices"
	"strings"
)

// Shadowing completes a route whose path is also that of one thing under the route with
// this name, as /v1/agents/presence is that of an agent called presence. A request that
// gives any query parameter of the named route is for that thing. Both must have the same Access.
func Shadowing(name string, route Route) Route {
	routes := Routes()
	general := routes[slices.IndexFunc(routes, func(r Route) bool { return r.Name == name })]
	wildcard, value, special := strings.Trim(path.Base(general.Pattern), "{}"), path.Base(route.Pattern), route.serve
	route.Query = general.Query
	return Raw(route, func(c *Call) error {
		if !slices.ContainsFunc(general.Query, func(p Param) bool { return c.query.Has(p.Name) }) {
			return special(c)
		}
		c.Request.SetPathValue(wildcard, value)
		return general.serve(c)
	})
}

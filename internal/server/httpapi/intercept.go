package httpapi

import "errors"

// ErrPass is returned by an interceptor that leaves a request to the route behind it.
var ErrPass = errors.New("the request is not the interceptor's")

// Intercept puts each route in front of the one that has the same pattern, for an
// adapter whose clients use a route in a way of their own. The route behind gets
// the requests that the interceptor's Access does not admit, and those that it passes.
func (a *API) Intercept(routes ...Route) {
	for _, route := range routes {
		a.interceptors[route.Pattern] = route
	}
}

func (c *Call) intercept(pattern string) error {
	route, found := c.api.interceptors[pattern]
	if !found || c.authorise(route.Access) != nil || c.checkOwn(pattern) != nil {
		return ErrPass
	}
	return route.serve(c)
}

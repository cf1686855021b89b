package httpapi

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/projections"
)

// Route is one operation. [Data], [List], [Body], [Empty] or [Raw] gives it its handler.
type Route struct {
	// Pattern is as [http.ServeMux] takes it, such as "GET /v1/nodes/{node}".
	Pattern string
	// Name is its operationId, such as "get-node".
	Name    string
	Summary string
	Access  Access
	Query   []Param
	// Status is that of a success. The default is 200.
	Status int
	// Idempotent says that it honours an Idempotency-Key.
	Idempotent bool
	// Urgent says that a flood of other requests must not keep it out: it stops an agent, or shows that a provisioner lives.
	Urgent bool
	// Takes is the type of the request's body, and Gives that of the reply's data.
	Takes, Gives reflect.Type

	serve func(*Call) error
}

func (r *Route) takes(param Param) bool {
	return slices.ContainsFunc(r.Query, func(p Param) bool { return p.Name == param.Name })
}

// Raw completes a route whose handler writes its own reply. It returns an error only if it has written nothing.
func Raw(r Route, handle func(*Call) error) Route {
	r.Status, r.serve = cmp.Or(r.Status, http.StatusOK), handle
	return r
}

// Empty completes a route that answers 204.
func Empty(r Route, handle func(*Call) error) Route {
	r.Status = http.StatusNoContent
	return Raw(r, func(c *Call) error {
		err := handle(c)
		if err == nil {
			c.Writer.WriteHeader(http.StatusNoContent)
		}
		return err
	})
}

// Data completes a route that answers with one value.
func Data[Out any](r Route, handle func(*Call) (Out, error)) Route {
	r.Gives = reflect.TypeFor[Out]()
	return Raw(r, func(c *Call) error {
		out, err := handle(c)
		if err != nil {
			return err
		}
		reply(c, cmp.Or(r.Status, http.StatusOK), api.Envelope[*Out]{OK: true, Data: &out})
		return nil
	})
}

// Body is [Data] for a route that takes a JSON body.
func Body[In, Out any](r Route, handle func(*Call, In) (Out, error)) Route {
	r.Takes = reflect.TypeFor[In]()
	return Data(r, func(c *Call) (none Out, _ error) {
		in, err := Decode[In](c)
		if err != nil {
			return none, err
		}
		return handle(c, in)
	})
}

// List completes a route that answers with a list and the sequence that it reflects.
func List[Item any](r Route, handle func(*Call) (projections.List[Item], error)) Route {
	r.Gives = reflect.TypeFor[[]Item]()
	return Raw(r, func(c *Call) error {
		list, err := handle(c)
		if err != nil {
			return err
		}
		if list.Items == nil {
			list.Items = []Item{}
		}
		reply(c, http.StatusOK, api.Envelope[[]Item]{OK: true, Data: list.Items, Sequence: list.Sequence, Next: list.Next, Counts: list.Counts, Search: c.search(r)})
		return nil
	})
}

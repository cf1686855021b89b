package httpapi

import (
	"net/http"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

func nodeRoutes() []Route {
	readers := membersAndNodes.OrScope(api.ScopeNodes)
	return []Route{
		Body(Route{
			Pattern: "POST /v1/enrolments", Name: "create-enrolment", Access: Operator, Status: http.StatusCreated,
			Summary: "Make a single-use token that a node trades for its own",
		}, createEnrolment),
		Body(Route{
			Pattern: "POST /v1/nodes", Name: "enrol-node", Access: Only(events.TokenWorkspace, events.TokenEnrolment), Status: http.StatusCreated, Idempotent: true,
			Summary: "Enrol a node, or give a known node a new token",
		}, enrolNode),
		Paged(Route{
			Pattern: "GET /v1/nodes", Name: "list-nodes", Access: readers,
			Summary: "List every node, by name", Query: nodeFilters,
		}, func(n api.Node) string { return n.Name }, listNodes),
		Data(Route{
			Pattern: "GET /v1/nodes/{node}", Name: "get-node", Access: readers,
			Summary: "Read a node", Query: []Param{atParam},
		}, func(c *Call) (api.Node, error) { return c.node(c.Path("node")) }),
		List(Route{
			Pattern: "GET /v1/nodes/{node}/agents", Name: "list-node-agents", Access: membersAndNodes.OrScope(api.ScopeAgents),
			Summary: "List the agents on a node", Query: []Param{LabelParam, atParam, limitOnRequest, BeforeParam},
		}, listNodeAgents),
		Data(Route{
			Pattern: "POST /v1/nodes/{node}/drain", Name: "drain-node", Access: Operator,
			Summary: "Take a node out of placement. Its agents run on",
		}, func(c *Call) (api.Node, error) { return drainNode(c, true) }),
		Data(Route{
			Pattern: "POST /v1/nodes/{node}/undrain", Name: "undrain-node", Access: Operator,
			Summary: "Put a drained node back into placement",
		}, func(c *Call) (api.Node, error) { return drainNode(c, false) }),
		Data(Route{
			Pattern: "POST /v1/nodes/{node}/probe", Name: "probe-node", Access: Operator,
			Summary: "Ask a node what it holds now. Any process that is not on the roster is then stopped",
		}, func(c *Call) (api.Probe, error) { return c.Workspace.Probe(c.Context(), c.Path("node")) }),
		Data(Route{
			Pattern: "DELETE /v1/nodes/{node}", Name: "remove-node", Access: Operator,
			Summary: "Forget a node and end its token. Its agents exit as lost",
			Query:   []Param{{Name: "force", Kind: Flag, Doc: "Remove a node that is online."}},
		}, removeNode),
		Raw(Route{
			Pattern: "GET " + wire.Path, Name: "open-node-link", Access: Access{Kinds: []events.TokenKind{events.TokenNode}, InQuery: true},
			Summary: "Open a node's link, a WebSocket", Status: http.StatusSwitchingProtocols,
		}, func(c *Call) error { return c.api.cfg.Links.Accept(c.Writer, c.Request, c.Caller) }),
	}
}

// everyStatus is the ?status= that selects all.
const everyStatus = "all"

// hasStatus reports whether a status is one that the call asks for.
func (c *Call) hasStatus() func(string) bool {
	wanted := c.Query("status")
	return func(status string) bool { return wanted == "" || wanted == everyStatus || wanted == status }
}

func createEnrolment(c *Call, in api.NewEnrolment) (api.Enrolment, error) {
	out, err := c.Do(dispatcher.IssueEnrolment(in))
	if err != nil {
		return api.Enrolment{}, err
	}
	t, err := c.Store().Token(out.ID)
	if err != nil {
		return api.Enrolment{}, unread(err)
	}
	return api.Enrolment{ID: t.TokenID, Name: t.Name, Token: out.Token, ExpiresAt: t.ExpiresAt}, nil
}

func enrolNode(c *Call, in api.NewNode) (api.Node, error) {
	key, err := c.IdempotencyKey()
	if err != nil {
		return api.Node{}, err
	}
	command := dispatcher.EnrolNode{NewNode: in, IdempotencyKey: key}
	if c.Principal.Kind == events.TokenEnrolment {
		command.EnrolmentID = c.Principal.ID
	}
	out, err := c.Do(command)
	if err != nil {
		return api.Node{}, err
	}
	node, err := c.node(out.ID)
	node.Token = out.Token
	return node, unread(err)
}

func (c *Call) node(nameOrID string) (api.Node, error) {
	n, err := c.Store().Node(nameOrID)
	if err != nil {
		return api.Node{}, err
	}
	view := n.View()
	c.addHeartbeat(&view)
	return view, nil
}

func (c *Call) addHeartbeat(n *api.Node) {
	if heard := c.Workspace.LastHeard(n.ID); !heard.IsZero() && c.past == nil {
		n.LastHeartbeatAt = new(events.At(heard))
	}
}

func listNodeAgents(c *Call) (list projections.List[api.NodeAgent], _ error) {
	node := c.Path("node")
	if node == "" {
		return list, projections.NoSuchNode(node)
	}
	roster, err := c.Store().Agents(projections.AgentFilter{Node: node, Labels: c.Labels()}, c.pageOnRequest())
	list.Sequence, list.Next = roster.Sequence, roster.Next
	for _, a := range roster.Items {
		list.Items = append(list.Items, api.NodeAgent{Agent: a, AgentID: a.ID, AgentName: a.Name})
	}
	return list, err
}

func drainNode(c *Call, drained bool) (api.Node, error) {
	out, err := c.Do(dispatcher.DrainNode{Node: c.Path("node"), Drained: drained})
	if err != nil {
		return api.Node{}, err
	}
	node, err := c.node(out.ID)
	return node, unread(err)
}

func removeNode(c *Call) (api.RemovedNode, error) {
	n, err := c.Store().Node(c.Path("node")) // its name cannot be read afterwards
	if err != nil {
		return api.RemovedNode{}, err
	}
	_, err = c.Do(dispatcher.RemoveNode{Node: n.ID, Force: c.Flag("force")})
	return api.RemovedNode{ID: n.ID, Name: n.Name, Deleted: true}, err
}

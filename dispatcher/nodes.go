package dispatcher

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// EnrolNode gives a node its identity, or gives it back. The outcome has the node's id and its new token.
type EnrolNode struct {
	api.NewNode
	// EnrolmentID is the id of the single-use token that was presented, if one was.
	EnrolmentID string
	// IdempotencyKey lets the node that used the token up ask again, if the reply was lost.
	IdempotencyKey string
}

// Decide implements [decide.Command].
func (c EnrolNode) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	out := decide.Outcome{Token: tx.NewToken(events.TokenNode)}
	if c.EnrolmentID != "" {
		t := tx.Token(c.EnrolmentID)
		if c.IdempotencyKey != "" {
			out.Token = tx.DeriveToken(events.TokenNode, t.TokenID, c.IdempotencyKey)
		}
		if n := tx.FindNode(t.UsedBy); n != nil && n.TokenHash == token.Hash(out.Token) {
			return decide.Outcome{ID: n.ID, Token: out.Token, Replayed: true}, nil
		}
		if !t.RevokedAt.IsZero() {
			return decide.Outcome{}, fault.New(fault.Unauthorized, "this enrolment token has been revoked")
		}
		if t.UsedBy != "" {
			return decide.Outcome{}, fault.New(fault.Unauthorized, "this enrolment token has been used: make another with `muster node enrol`")
		}
		if c.Name != "" && names.Normal(c.Name) != t.Name {
			return decide.Outcome{}, fault.New(fault.Forbidden, "this enrolment token is for the node %q, not %.128q", t.Name, c.Name)
		}
		c.Name, c.NodeID, c.NodeGrant = t.Name, "", t.Grant
	}
	name, nameErr := cleanNodeName(c.Name)
	grant, grantErr := cleanGrant(c.NodeGrant)
	if err := cmp.Or(nameErr, grantErr, c.checkLabels()); err != nil {
		return decide.Outcome{}, err
	}
	known, err := c.known(tx, name)
	if err != nil {
		return decide.Outcome{}, err
	}
	out.ID = cmp.Or(c.NodeID, tx.NewID("node"))
	if known != nil {
		out.ID = known.ID
		if reflect.ValueOf(grant).IsZero() {
			grant = known.Grant // a node that enrols itself again keeps what its operator gave it
		}
	}
	tx.Emit(tx.Request, &events.NodeEnrolled{
		NodeRef: events.NodeRef{NodeID: out.ID, NodeName: name}, TokenHash: token.Hash(out.Token), EnrolmentID: c.EnrolmentID,
		MachineID: c.MachineID, Kind: cmp.Or(c.Kind, "ws"), Role: cmp.Or(c.Role, "broker"), Version: c.Version, Grant: grant,
	})
	return out, nil
}

// known returns the existing node that is enrolling again, or nil for a new one. A name can always be reused,
// except while another machine is linked under it.
func (c EnrolNode) known(tx *decide.Tx, name string) (*projections.Node, *fault.Error) {
	byName, byID := tx.FindNode(name), tx.Node(c.NodeID)
	if byID != nil && byID.Removed {
		byID = nil
	}
	switch {
	case byName == nil || byName == byID:
		return byID, nil
	case byID != nil || byName.Name != name:
		return nil, fault.New(fault.NodeNameConflict, "the name %q belongs to the node %s", name, byName.ID)
	case tx.Links[byName.ID] != 0 && (c.NodeID != "" || c.MachineID != "") && (c.MachineID == "" || c.MachineID != byName.MachineID):
		return nil, fault.New(fault.NodeNameConflict, "another machine is linked as %q: stop it, or choose another name", name)
	}
	return byName, nil
}

func (c EnrolNode) checkLabels() *fault.Error {
	for _, label := range []string{c.NodeID, c.MachineID, c.Kind, c.Role, c.Version} {
		if len(label) > api.MaxNameBytes || slices.ContainsFunc([]byte(label), func(b byte) bool { return b < ' ' || b > '~' }) {
			return fault.New(fault.InvalidRequest, "node_id, machine_id, kind, role and version are each at most %d ASCII characters", api.MaxNameBytes)
		}
	}
	return nil
}

func cleanNodeName(name string) (string, *fault.Error) {
	name, err := names.Clean("the node's name", name)
	if name == self {
		err = fault.New(fault.InvalidRequest, "the node's name %q is reserved", self)
	}
	if err != nil {
		err.Code = fault.InvalidNodeName
	}
	return name, err
}

func cleanGrant(g events.NodeGrant) (events.NodeGrant, *fault.Error) {
	if g.MaxAgents < 0 || g.LostAfterMs < -1 || g.LostAfterMs > input.MaxMs {
		return g, fault.New(fault.InvalidRequest, "max_agents must be 0 or more, and lost_after_ms from -1 (never) to %d", input.MaxMs)
	}
	tags, tagErr := names.CleanAll("tags", g.Tags)
	capabilities, capabilityErr := names.CleanAll("capabilities", g.Capabilities)
	g.Tags, g.Capabilities = tags, capabilities
	return g, cmp.Or(tagErr, capabilityErr)
}

// DrainNode takes a node out of placement, or puts it back. The outcome has the node's id.
type DrainNode struct {
	Node    string
	Drained bool
}

// Decide implements [decide.Command].
func (c DrainNode) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	n := tx.FindNode(c.Node)
	switch {
	case n == nil:
		return decide.Outcome{}, projections.NoSuchNode(c.Node)
	case n.Drained == c.Drained:
	case c.Drained:
		tx.Emit(tx.Request, &events.NodeDrained{NodeRef: n.Ref()})
	default:
		tx.Emit(tx.Request, &events.NodeUndrained{NodeRef: n.Ref()})
	}
	return decide.Outcome{ID: n.ID}, nil
}

// RemoveNode forgets a node for good. Its agents then exit as lost. The outcome has the node's id.
type RemoveNode struct {
	Node string
	// Force removes a node that is online.
	Force bool
}

// Decide implements [decide.Command].
func (c RemoveNode) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	n := tx.FindNode(c.Node)
	switch {
	case n == nil:
		return decide.Outcome{}, projections.NoSuchNode(c.Node)
	case n.Online && !c.Force:
		return decide.Outcome{}, fault.New(fault.NodeOnline, "node %s is online: stop it first, or force its removal", n.Name)
	case n.Pool.MayExist && !c.Force:
		return decide.Outcome{}, fault.New(fault.Forbidden, "pool %s would never destroy node %s: drain it and the pool will, or force its removal", n.Pool.Name, n.Name)
	}
	tx.RemoveNode(tx.Request, n)
	return decide.Outcome{ID: n.ID}, nil
}

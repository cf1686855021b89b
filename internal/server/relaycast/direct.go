package relaycast

import (
	"context"
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/server/outbound/mailbox"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// An agent of Relaycast's SDK gets its mail by posing as a node. Here it is no
// node: its "node token" is its own token, and its link carries only its mailbox.
// So it is in no list, takes no spawn, and its comings and goings are not events.

// typeExpired stands for an action.invoked whose invocation ended while its handler was away.
const typeExpired = "action.expired"

type directNode struct {
	NodeID   string `json:"node_id"`
	NodeName string `json:"node_name"`
	Token    string `json:"token"`
}

func (*adapter) directRoutes() []httpapi.Route {
	return []httpapi.Route{httpapi.Data(httpapi.Route{Pattern: "POST /v1/agent/node-token", Access: agentsOnly}, func(c *httpapi.Call) (directNode, error) {
		return directNode{"node_direct_" + c.Principal.ID, "direct-" + c.Principal.ID, c.Bearer()}, checkUnhosted(c)
	})}
}

func checkUnhosted(c *httpapi.Call) error {
	agent, err := c.Store().Agent(c.Principal.ID)
	if err == nil && agent.NodeID != "" {
		return fault.New(fault.Forbidden, "%s runs on a node, which is sent its deliveries", agent.Name)
	}
	return err
}

func (a *adapter) directLinkRoute() httpapi.Route {
	access := agentsOnly
	access.InQuery = true
	return httpapi.Raw(httpapi.Route{Pattern: "GET " + wire.Path, Access: access}, func(c *httpapi.Call) error {
		if err := checkUnhosted(c); err != nil {
			return err
		}
		take := func(s socket, message []byte) { takeDirect(c, s, message) }
		return a.serveSocket(c, take, func(ctx context.Context, s socket) error {
			return mailbox.PushToOwner(ctx, c.Workspace, c.Principal.ID, func(f *wire.Deliver) error {
				if err := c.Recheck(); err != nil {
					return err
				}
				f.Payload, f.Text = reword(c.Store(), f), ""
				return s.send(wire.Encode(f))
			})
		})
	})
}

func takeDirect(c *httpapi.Call, s socket, message []byte) {
	f, refusal := wire.Decode(message)
	switch f := f.(type) {
	case *wire.Register, *wire.Heartbeat, *wire.Deregister:
	case *wire.DeliveryAck:
		if f.UpToSeq > 0 && c.Recheck() == nil {
			// If this fails, the delivery is sent again.
			ack := dispatcher.Acknowledge{OwnerID: c.Principal.ID, DeliveryID: projections.DeliveryID(c.Principal.ID, f.UpToSeq), Cumulative: true}
			_, _ = c.Workspace.Do(c.Context(), ack, events.Cause{Actor: c.Principal.ID})
		}
	default:
		if refusal == nil {
			refusal = fault.New(fault.InvalidMessage, "an agent's own link carries only its deliveries")
		}
	}
	// A failure to send closes the socket, which the next read finds.
	if id := wire.RequestID(f); id != "" && refusal != nil {
		_ = s.send(wire.Encode(wire.Refuse(id, refusal)))
	} else if id != "" {
		_ = s.send(wire.Encode(&wire.Reply{ID: id, OK: true, Data: json.RawMessage("{}")}))
	}
}

// reword gives a delivery the type and data that the SDK knows. Any other stays as it is.
func reword(store *projections.Store, f *wire.Deliver) wire.Delivery {
	var payload events.Payload
	switch events.Type(f.Payload.Type) {
	case mailbox.TypeDM:
		var m api.Message
		_ = json.Unmarshal(f.Payload.Data, &m) // the mailbox has just encoded it
		return wire.Delivery{Type: mailbox.TypeDM, Data: wire.JSON(received(m, f.Agent))}
	case events.TypeInvocationRequested:
		payload = new(events.InvocationRequested)
	case events.TypeInvocationCompleted:
		payload = new(events.InvocationCompleted)
	case events.TypeInvocationFailed:
		payload = new(events.InvocationFailed)
	default:
		return f.Payload
	}
	_ = json.Unmarshal(f.Payload.Data, payload) // as above
	t, data := notice(payload)
	if asked, ok := payload.(*events.InvocationRequested); ok {
		if v, err := store.Invocation(asked.InvocationID); err == nil && !v.Open() {
			t = typeExpired
		}
	}
	return wire.Delivery{Type: string(t), Data: data}
}

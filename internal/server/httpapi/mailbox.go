package httpapi

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/outbound/mailbox"
	"github.com/muster/muster/projections"
)

func mailboxRoutes() []Route {
	return []Route{
		List(Route{
			Pattern: "GET /v1/deliveries", Name: "list-deliveries", Access: Members,
			Summary: "List what waits in the caller's mailbox, oldest first, or wait for it",
			Query: []Param{
				{Name: "after", Kind: Number, Doc: "Only deliveries with a higher seq."},
				{Name: "limit", Kind: Number, Doc: "The most deliveries in the page: 200 by default, and at most."},
				{Name: "status", Choices: []string{string(api.DeliveryQueued)}, Doc: "A mailbox keeps only what is queued."},
				WaitParam,
			},
		}, listDeliveries),
		Data(Route{
			Pattern: "POST /v1/deliveries/{id}/ack", Name: "ack-delivery", Access: Members,
			Summary: "Take a delivery out of the caller's mailbox",
			Query:   []Param{{Name: "cumulative", Kind: Flag, Doc: "Take every earlier delivery too."}},
		}, ackDelivery),
		Raw(Route{
			Pattern: "POST /v1/deliveries/{id}/fail", Name: "fail-delivery", Access: Members, Status: http.StatusNotImplemented,
			Summary: "Not supported: a delivery waits until it is acknowledged",
		}, onlyAck),
		Raw(Route{
			Pattern: "POST /v1/deliveries/{id}/defer", Name: "defer-delivery", Access: Members, Status: http.StatusNotImplemented,
			Summary: "Not supported: a delivery waits until it is acknowledged",
		}, onlyAck),
		Data(Route{
			Pattern: "GET /v1/inbox", Name: "get-inbox", Access: Members,
			Summary: "Count what waits in the caller's mailbox",
		}, getInbox),
		Body(Route{
			Pattern: "POST /v1/dm", Name: "send-dm", Access: Members, Status: http.StatusCreated, Idempotent: true,
			Summary: "Send a direct message to an agent or an identity",
		}, sendDM),
	}
}

// member is the roster entry that calls. It is empty for the workspace key.
func (c *Call) member() (id, name string) {
	if c.Principal.Kind != events.TokenAgent {
		return "", ""
	}
	return c.Principal.ID, c.Principal.Name
}

func listDeliveries(c *Call) (projections.List[api.Delivery], error) {
	q := mailbox.Query{Limit: min(c.Page().Limit, api.MaxDeliveries)}
	q.OwnerID, _ = c.member()
	q.After, _ = strconv.ParseUint(c.Query("after"), 10, 64) // out of range, it is the largest
	wait, cancel := c.Within(c.Wait())
	defer cancel()
	page, err := mailbox.Read(c.Context(), wait, c.Workspace, q)
	if c.Wait() > 0 {
		err = cmp.Or(c.Recheck(), err) // the token may have ended meanwhile
	}
	return page, err
}

func ackDelivery(c *Call) (api.Delivery, error) {
	owner, _ := c.member()
	out, err := c.Do(dispatcher.Acknowledge{OwnerID: owner, DeliveryID: c.Path("id"), Cumulative: c.Flag("cumulative")})
	_, seq := projections.ParseDeliveryID(out.ID)
	return api.Delivery{ID: out.ID, Status: api.DeliveryAcked, Seq: seq, AgentID: owner}, err
}

func onlyAck(*Call) error {
	return fault.New(fault.NotSupported, "a delivery cannot be failed or deferred: leave it to get it again, or acknowledge it to drop it")
}

func getInbox(c *Call) (api.Inbox, error) {
	owner, _ := c.member()
	mail, err := c.Store().Mail(owner, 0, 0)
	inbox := api.Inbox{Waiting: mail.Waiting()}
	if mail.Gap.Last != 0 {
		inbox.Missed = &mail.Gap.Missed
	}
	return inbox, err
}

func sendDM(c *Call, in api.NewMessage) (api.SentMessage, error) {
	key, err := c.IdempotencyKey()
	if err != nil {
		return api.SentMessage{}, err
	}
	request := dispatcher.SendMessage{NewMessage: in, IdempotencyKey: key}
	request.SenderID, request.SenderName = c.member()
	command, refusal := request.Command()
	if refusal != nil {
		return api.SentMessage{}, refusal
	}
	out, err := c.Do(command)
	recipient, seq := projections.ParseDeliveryID(out.ID)
	return api.SentMessage{ID: out.ID, RecipientID: recipient, Seq: seq}, err
}

package natsauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// Answer is what one NATS server says to a request that all of them receive.
type Answer[T any] struct {
	Server struct{ ID, Name string }
	Data   T
	Error  *struct{ Description string }
}

// AskServers sends a request on a subject that Accounts imports from the system
// account. Nothing says how many servers will answer, so it listens for the whole
// of patience, or until each returns false. The error is nats.ErrNoResponders
// if the subject is not imported.
func AskServers[T any](ctx context.Context, conn *nats.Conn, subject string, request []byte, patience time.Duration, each func(Answer[T]) bool) error {
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	if err := conn.PublishRequest(subject, inbox.Subject, request); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for heard := false; ; heard = true {
		msg, err := inbox.NextMsgWithContext(ctx)
		if heard && errors.Is(err, context.DeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		var answer Answer[T]
		if err := json.Unmarshal(msg.Data, &answer); err != nil {
			return err
		}
		if answer.Error != nil {
			return fmt.Errorf("the NATS server %s: %s", answer.Server.Name, answer.Error.Description)
		}
		if !each(answer) {
			return nil
		}
	}
}

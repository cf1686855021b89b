package dispatcher

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// CreateConsumer records a durable NATS consumer, whose cursor the caller has
// checked against the log. The outcome has its id and its token.
type CreateConsumer api.NewConsumer

// Decide implements [decide.Command].
func (c CreateConsumer) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	name, nameErr := names.Clean("name", c.Name)
	types, typesErr := cleanSubjectTypes(c.EventTypes)
	switch err := cmp.Or(nameErr, typesErr); {
	case err != nil:
		return decide.Outcome{}, err
	case tx.ConsumerNamed(name) != nil:
		return decide.Outcome{}, fault.New(fault.ConsumerExists, "a consumer is called %q already; if its token is lost, rotate it", name)
	case len(tx.Consumers()) >= api.MaxConsumers:
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "the workspace has %d consumers, which is the limit: delete one", api.MaxConsumers)
	}
	created := &events.ConsumerCreated{ConsumerID: tx.NewID("con"), Name: name, EventTypes: types, After: tx.Head().Sequence}
	if c.After != nil {
		created.After = c.After.Sequence
	}
	tx.Emit(tx.Request, created)
	return issueConsumerToken(tx, created), nil
}

// cleanSubjectTypes takes only patterns that a NATS subject can express and that some event fits.
func cleanSubjectTypes(patterns []string) ([]string, *fault.Error) {
	patterns, err := names.CleanAll("event_types", patterns)
	if err != nil {
		return nil, err
	}
	catalogue := events.Catalogue()
	for _, pattern := range patterns {
		fits := func(p events.Payload) bool { return p.EventType().Matches(pattern) }
		if !slices.ContainsFunc(catalogue, fits) || strings.HasSuffix(pattern, "*") && !strings.HasSuffix("."+pattern, ".*") {
			return nil, fault.New(fault.InvalidRequest, "event_types: %q is neither a type of event, such as %q, nor a group of them, such as \"node.*\"", pattern, events.TypeAgentExited)
		}
	}
	return patterns, nil
}

func issueConsumerToken(tx *decide.Tx, c *events.ConsumerCreated) decide.Outcome {
	return issue(tx, events.TokenIssued{TokenID: c.ConsumerID, Kind: events.TokenConsumer, Name: c.Name})
}

// RotateConsumer replaces the token of the consumer with this id or name, and
// keeps its position. The outcome has its id and the new token.
type RotateConsumer string

// Decide implements [decide.Command].
func (c RotateConsumer) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	found, err := findConsumer(tx, string(c))
	if err != nil {
		return decide.Outcome{}, err
	}
	if found.Deleted {
		return decide.Outcome{}, fault.New(fault.ConsumerNotFound, "the consumer %s has been deleted", found.ConsumerID)
	}
	return issueConsumerToken(tx, &found.ConsumerCreated), nil
}

// DeleteConsumer ends the consumer with this id or name, and its token. Repeating it by id is safe.
type DeleteConsumer string

// Decide implements [decide.Command].
func (c DeleteConsumer) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	found, err := findConsumer(tx, string(c))
	if err != nil {
		return decide.Outcome{}, err
	}
	if !found.Deleted {
		tx.Emit(tx.Request, &events.ConsumerDeleted{ConsumerID: found.ConsumerID})
		tx.Emit(tx.Request, &events.TokenRevoked{TokenID: found.ConsumerID})
	}
	return decide.Outcome{ID: found.ConsumerID}, nil
}

func findConsumer(tx *decide.Tx, idOrName string) (*projections.Consumer, *fault.Error) {
	if c := cmp.Or(tx.Consumer(idOrName), tx.ConsumerNamed(names.Normal(idOrName))); c != nil {
		return c, nil
	}
	return nil, fault.New(fault.ConsumerNotFound, "no consumer is called %.128q", idOrName)
}

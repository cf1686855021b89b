package projections

import (
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/search"
)

// Webhook is a subscription. A deleted one keeps its row, so that a server removes its consumer from NATS only
// when the log says so, and never merely because it finds no row.
type Webhook struct {
	events.WebhookCreated
	CreatedAt events.Time `json:"created_at"`
	Deleted   bool        `json:"deleted,omitempty"`
	// Disabled is the reason, or "" while it is active.
	Disabled string `json:"disabled,omitempty"`
	// Retired are earlier secrets, newest first.
	Retired []RetiredSecret `json:"retired,omitempty"`

	// Generation is the sequence of the event that created the subscription, or of the last replay that moved its
	// cursor back.
	Generation uint64 `json:"generation"`
	// Through is the sequence after which delivery resumes if the subscription's consumer is lost.
	Through     uint64 `json:"through"`
	DeadLetters int    `json:"dead_letters,omitempty"`
	// Replays are the single events that wait to be sent again.
	Replays []uint64 `json:"replays,omitempty"`
	// RetryBefore is the sequence of the last request to replay all dead letters. Those recorded before it are due
	// to be sent again.
	RetryBefore uint64 `json:"retry_before,omitempty"`
}

// RetiredSecret is a replaced secret that still signs requests, beside the present one, until its time is up.
type RetiredSecret struct {
	Sealed string      `json:"sealed"`
	Until  events.Time `json:"until"`
}

// maxRetired bounds the signatures on a request when rotations follow closely.
const maxRetired = 4

// deadLetter is stored under its subscription's id and its event's sequence.
type deadLetter struct {
	api.DeadLetter
	SubscriptionID string `json:"subscription_id"`
	// Recorded is the sequence of the latest event that recorded this dead letter.
	Recorded uint64 `json:"recorded"`
}

var (
	webhooks    = define(table[Webhook]{name: "webhook", live: func(h *Webhook) bool { return !h.Deleted }})
	deadLetters = define(table[deadLetter]{
		name:   "dead-letter",
		stored: func(d *deadLetter) []string { return []string{deadLetterID(d.SubscriptionID, d.Sequence)} },
	})
)

func deadLetterID(subscriptionID string, sequence uint64) string {
	return key(subscriptionID) + padded(sequence)
}

func (s *State) foldWebhook(e events.Event) {
	switch d := e.Data.(type) {
	case *events.WebhookCreated:
		webhooks.put(s, d.SubscriptionID, &Webhook{WebhookCreated: *d, CreatedAt: e.Time, Generation: e.Sequence, Through: e.Sequence})
	case *events.WebhookDeleted:
		webhooks.edit(s, d.SubscriptionID, func(h *Webhook) { h.Deleted = true })
	case *events.WebhookDisabled:
		webhooks.edit(s, d.SubscriptionID, func(h *Webhook) { h.Disabled = d.Reason })
	case *events.WebhookEnabled:
		webhooks.edit(s, d.SubscriptionID, func(h *Webhook) { h.Disabled = "" })
	case *events.WebhookSecretRotated:
		webhooks.edit(s, d.SubscriptionID, func(h *Webhook) { h.rotate(d) })
	case *events.WebhookProgressed:
		webhooks.edit(s, d.SubscriptionID, func(h *Webhook) { h.Through = d.Through })
	case *events.WebhookReplayRequested:
		webhooks.edit(s, d.SubscriptionID, func(h *Webhook) { h.replay(e.Sequence, d) })
	case *events.WebhookDeliveryFailed:
		s.settleDelivery(d.SubscriptionID, d.EventSequence, &deadLetter{SubscriptionID: d.SubscriptionID, Recorded: e.Sequence, DeadLetter: api.DeadLetter{
			Sequence: d.EventSequence, EventID: d.FailedEventID, EventType: d.FailedType, Tries: d.Tries, Status: d.Status, Error: d.Error, FailedAt: e.Time,
		}})
	case *events.WebhookDeliveryCleared:
		s.settleDelivery(d.SubscriptionID, d.EventSequence, nil)
	}
}

func (h *Webhook) rotate(d *events.WebhookSecretRotated) {
	var retired []RetiredSecret
	if h.SealedSecret != "" {
		retired = append(retired, RetiredSecret{h.SealedSecret, d.OverlapUntil})
	}
	for _, old := range h.Retired[:min(len(h.Retired), maxRetired-1)] {
		if old.Until.After(d.OverlapUntil.Time) {
			old.Until = d.OverlapUntil
		}
		retired = append(retired, old)
	}
	h.SealedSecret, h.Retired = d.SealedSecret, retired
}

func (h *Webhook) replay(at uint64, d *events.WebhookReplayRequested) {
	switch {
	case d.From > 0:
		h.Generation, h.Through = at, min(h.Through, d.From-1) // never forward, which would skip events
	case d.DeadLetters:
		h.RetryBefore = at
	default:
		h.Replays = append(slices.Clip(h.Replays), d.EventSequence)
	}
}

// settleDelivery replaces an event's dead letter, or removes it for nil, and ends the event's replay.
func (s *State) settleDelivery(subscriptionID string, sequence uint64, letter *deadLetter) {
	id := deadLetterID(subscriptionID, sequence)
	old := deadLetters.get(s, id)
	webhooks.edit(s, subscriptionID, func(h *Webhook) {
		h.Replays = slices.DeleteFunc(slices.Clone(h.Replays), func(replay uint64) bool { return replay == sequence })
		switch {
		case old == nil && letter != nil:
			h.DeadLetters++
		case old != nil && letter == nil:
			h.DeadLetters--
		case old != nil:
			letter.Tries += old.Tries
		}
	})
	deadLetters.replace(s, id, old, letter)
}

// Webhook returns the subscription with this id, or nil if there is none or it is deleted.
func (s *State) Webhook(id string) *Webhook { return webhooks.getLive(s, id) }

// Webhooks returns those that are not deleted.
func (s *State) Webhooks() []*Webhook { return webhooks.allLive(s) }

// IsDeadLetter reports whether a subscription has given up on the event with this sequence.
func (s *State) IsDeadLetter(subscriptionID string, sequence uint64) bool {
	return deadLetters.get(s, deadLetterID(subscriptionID, sequence)) != nil
}

// Webhook returns the subscription with this id, deleted or not, or nil.
func (s *Store) Webhook(id string) (*Webhook, error) {
	return webhooks.lookup(s, id)
}

// Webhooks lists those that are not deleted, oldest first.
func (s *Store) Webhooks() (List[*Webhook], error) {
	return list(s, func(db pebble.Reader, out *List[*Webhook]) error {
		return webhooks.scan(db, span{prefix: liveIndex}, func(_ string, h *Webhook) bool {
			out.Items = append(out.Items, h)
			return true
		})
	})
}

// IsDeadLetter reports whether a subscription has given up on the event with this sequence.
func (s *Store) IsDeadLetter(subscriptionID string, sequence uint64) (bool, error) {
	letter, err := deadLetters.lookup(s, deadLetterID(subscriptionID, sequence))
	return letter != nil, err
}

// DeadLetters lists a subscription's dead letters, newest event first.
func (s *Store) DeadLetters(subscriptionID string, page Page) (List[api.DeadLetter], error) {
	return s.SearchDeadLetters(subscriptionID, "", page)
}

// SearchDeadLetters is [Store.DeadLetters] for those whose type, sequence and error have all the words of a text.
// A page may then be short, and still have a Next.
func (s *Store) SearchDeadLetters(subscriptionID, text string, page Page) (List[api.DeadLetter], error) {
	words := search.For(text)
	in := span{prefix: key(subscriptionID), backward: true}
	if page.Before != "" {
		before, err := strconv.ParseUint(page.Before, 10, 64)
		if err != nil {
			return List[api.DeadLetter]{}, fault.New(fault.InvalidRequest, "before is %.80q, and must be a sequence", page.Before)
		}
		in.before = padded(before)
	}
	return list(s, func(db pebble.Reader, out *List[api.DeadLetter]) error {
		var examined int
		var last uint64
		return deadLetters.scan(db, in, func(_ string, d *deadLetter) bool {
			if n := len(out.Items); n > 0 && n == page.Limit || len(words) > 0 && examined == maxExamined {
				out.Next = strconv.FormatUint(last, 10)
				return false
			}
			examined, last = examined+1, d.Sequence
			shown := func() []string {
				return []string{string(d.EventType), "#" + strconv.FormatUint(d.Sequence, 10), d.Error}
			}
			if words.Match(d.EventID, shown) {
				out.Items = append(out.Items, d.DeadLetter)
			}
			return true
		})
	})
}

// DueDeadLetters returns, in order, the sequences of the dead letters whose replay has been asked for.
func (s *Store) DueDeadLetters(h *Webhook) ([]uint64, error) {
	return query(s, func(db pebble.Reader) (due []uint64, err error) {
		err = deadLetters.scan(db, span{prefix: key(h.SubscriptionID)}, func(_ string, d *deadLetter) bool {
			if d.Recorded < h.RetryBefore {
				due = append(due, d.Sequence)
			}
			return d.Sequence < h.RetryBefore
		})
		return due, err
	})
}

// OldestNeededByWebhooks returns the first sequence that a subscription may still
// have to send, its dead letters and replays included, or 0 if there are no
// subscriptions. Trimming only what is before it loses them nothing.
func (s *Store) OldestNeededByWebhooks() (uint64, error) {
	return query(s, func(db pebble.Reader) (uint64, error) {
		var needed []uint64
		var lettersErr error
		err := webhooks.scan(db, span{prefix: liveIndex}, func(id string, h *Webhook) bool {
			needed = append(append(needed, h.Through+1), h.Replays...)
			lettersErr = deadLetters.scan(db, span{prefix: key(id)}, func(_ string, oldest *deadLetter) bool {
				needed = append(needed, oldest.Sequence)
				return false
			})
			return lettersErr == nil
		})
		if err != nil || len(needed) == 0 {
			return 0, err
		}
		return slices.Min(needed), lettersErr
	})
}

// View is a subscription as the API shows it, less what only its deliverer knows.
func (h *Webhook) View() api.Subscription {
	view := api.Subscription{
		ID: h.SubscriptionID, URL: h.URL, Events: h.Events, Format: h.Format, Ordered: h.Ordered, Headers: map[string]string{},
		Active: h.Disabled == "", DisabledReason: h.Disabled, CreatedAt: h.CreatedAt, DeadLetters: h.DeadLetters,
	}
	for name := range h.SealedHeaders {
		view.Headers[name] = "[redacted]"
	}
	if h.Filter != (events.WebhookFilter{}) {
		view.Filter = &h.Filter
	}
	if len(h.Retired) > 0 {
		view.OverlapUntil = h.Retired[0].Until
	}
	return view
}

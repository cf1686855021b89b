package directory

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"
	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/storage/journal"
)

// maxNameLength bounds a workspace's name, in characters.
const maxNameLength = 200

// Create makes a workspace and returns it with its key, which is stored nowhere.
//
// The log is made first and the entry last, so a listed workspace always has a
// log. A crash in between leaves a small stream that nothing refers to.
func (d *Directory) Create(ctx context.Context, name string) (entry Entry, key string, err error) {
	if name = normalise(name); name == "" || utf8.RuneCountInString(name) > maxNameLength ||
		!utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return Entry{}, "", fault.New(fault.InvalidRequest, "name: a workspace's name is 1 to %d characters of text on one line", maxNameLength)
	}
	if err := d.takeTurn(ctx); err != nil {
		return Entry{}, "", err
	}
	defer d.endTurn()

	entry = Entry{ID: "ws_" + ulid.Make().String(), Name: name, LogID: ulid.Make().String(), CreatedAt: events.At(time.Now())}
	if err := d.admit(ctx, entry); err != nil {
		return Entry{}, "", err
	}
	if key, err = d.startLog(ctx, entry); err == nil {
		err = d.list(ctx, entry)
	}
	if err != nil {
		if !errors.Is(err, fault.OutcomeUnknown) {
			// If this fails too, the stream is left as a crash would leave it.
			_ = d.js.DeleteStream(context.WithoutCancel(ctx), journal.StreamName(entry.ID))
		}
		return Entry{}, "", err
	}
	return entry, key, nil
}

// normalise gives one form to names that look the same when typed.
func normalise(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// admit catches up, and refuses an entry that clashes with a listed one.
func (d *Directory) admit(ctx context.Context, e Entry) error {
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	if _, taken := d.known(d.byName, e.Name); taken {
		return fault.New(fault.WorkspaceExists, "a workspace is already named %q", e.Name)
	}
	if _, taken := d.known(d.byRoute, token.Route(e.ID)); taken { // one chance in 2^32 for each workspace
		return fault.New(fault.Unavailable, "the new workspace drew a token route that is in use; try again")
	}
	return nil
}

func (d *Directory) startLog(ctx context.Context, e Entry) (key string, err error) {
	var secret [32]byte
	rand.Read(secret[:])
	key = token.New(events.TokenWorkspace, e.ID, secret)
	log, err := journal.Create(ctx, d.js, e.ID, d.replicas)
	if err == nil {
		err = log.Append(ctx, []events.Event{
			{
				ID: e.LogID, Workspace: e.ID, Time: e.CreatedAt, Sequence: 1, CommitEnd: 2,
				Data: &events.WorkspaceCreated{WorkspaceID: e.ID, Name: e.Name, Format: events.Format},
			},
			{
				ID: ulid.Make().String(), Workspace: e.ID, Time: e.CreatedAt, Sequence: 2, CommitEnd: 2,
				Cause: events.Cause{EventID: e.LogID},
				Data:  &events.TokenIssued{TokenID: "tok_" + ulid.Make().String(), Kind: events.TokenWorkspace, TokenHash: token.Hash(key)},
			},
		})
	}
	if err != nil {
		return "", fault.New(fault.Unavailable, "the workspace was not created: %v", err)
	}
	return key, nil
}

// list appends an admitted entry, on top of the entries that it was checked against.
func (d *Directory) list(ctx context.Context, e Entry) error {
	r := record{Format: entryFormat, Entry: e}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	for {
		_, err := d.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequence(d.last))
		if err == nil {
			d.apply(r)
			return nil
		}
		if !journal.IsWrongSequence(err) {
			return d.settle(ctx, e, err)
		}
		if err := d.admit(ctx, e); err != nil {
			return err
		}
	}
}

// settle checks whether an entry whose publish got no answer was stored. If it was, Create can still return the
// key. Otherwise the workspace would hold its name with a key that nobody has.
func (d *Directory) settle(ctx context.Context, e Entry, cause error) error {
	if d.catchUp(context.WithoutCancel(ctx)) == nil {
		if _, listed := d.known(d.byID, e.ID); listed {
			return nil
		}
	}
	return fault.New(fault.OutcomeUnknown, "the workspace %q may have been created: %v; try again, and choose another name if this one is then taken", e.Name, cause)
}

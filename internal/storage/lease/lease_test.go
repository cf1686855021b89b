package lease

import (
	"errors"
	"testing"
	"time"

	"github.com/muster/muster/internal/testing/natstest"
)

// There are no elections here, and a synced write on a busy disk can take seconds.
func TestMain(m *testing.M) {
	callTimeout = time.Minute
	m.Run()
}

func TestOfTwoServersWithOneURLTheNewcomerGivesUp(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	old, err := Join(ctx, js, 1, "http://a")
	for i := 0; i < settledBeats && err == nil; i++ {
		err = old.Renew(ctx)
	}
	twin, twinErr := Join(ctx, js, 1, "http://a")
	for i := 0; i < expiryBeats && err == nil && twinErr == nil; i++ {
		err, twinErr = old.Renew(ctx), twin.Renew(ctx)
	}
	if err != nil || !errors.Is(twinErr, ErrTwin) {
		t.Errorf("the old server got %v, and the newcomer %v", err, twinErr)
	}
}

func TestAClaimPassesOnlyByReleaseOrExpiry(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	expect := func(got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	a, err := Join(ctx, js, 1, "http://a")
	expect(err, nil)
	b, err := Join(ctx, js, 1, "http://b")
	expect(err, nil)

	expect(a.Claim(ctx, "ws"), nil)
	expect(b.Claim(ctx, "ws"), ErrTaken) // though b had not read of it
	expect(a.Release(ctx, "ws"), nil)
	expect(b.Renew(ctx), nil)
	expect(b.Claim(ctx, "ws"), nil)
	expect(b.Keep(ctx, "ws"), nil)

	for range expiryBeats + 1 {
		expect(a.Renew(ctx), nil)
	}
	expect(a.Claim(ctx, "ws"), nil)
	if _, mine := b.Owner("ws"); !mine {
		t.Fatal("b knows of a takeover that it has not read")
	}
	expect(b.Keep(ctx, "ws"), ErrTaken)
	expect(b.Release(ctx, "ws"), ErrTaken)
	if owner, mine := b.Owner("ws"); mine || owner.URL != "http://a" {
		t.Errorf("b takes %+v for the owner", owner)
	}
}

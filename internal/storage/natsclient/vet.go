package natsclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/muster/muster/internal/storage/natsauth"
)

const (
	// minVersion is the NATS on which the log's behaviour under crashes was measured.
	minVersion = "2.15.3"
	// minPayloadBytes holds the largest event.
	minPayloadBytes = 8 << 20
	vetPatience     = time.Second
)

// settings are what a NATS server says of itself.
type settings struct {
	Version   string
	JetStream struct {
		// Config is nil on a server that stores nothing.
		Config *struct {
			SyncAlways bool `json:"sync_always"`
		}
	}
}

// vet checks the server at the other end and, where the accounts let muster ask, every other that is up.
func vet(ctx context.Context, js jetstream.JetStream, o Options) error {
	conn := js.Conn()
	name := conn.ConnectedServerName()
	if err := checkVersion(name, conn.ConnectedServerVersion()); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, 2*vetPatience)
	defer cancel()
	if _, err := js.AccountInfo(asking); errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return refusef("the NATS server %s has JetStream off for muster's account", name)
	} else if err != nil {
		return fmt.Errorf("JetStream does not answer yet: %w", err)
	}

	var unfit error
	err := natsauth.AskServers(ctx, conn, natsauth.SettingsSubject, nil, vetPatience, func(a natsauth.Answer[settings]) bool {
		unfit = checkVersion(a.Server.Name, a.Data.Version)
		if storage := a.Data.JetStream.Config; unfit == nil && storage != nil && !storage.SyncAlways {
			unfit = refusef("the NATS server %s acknowledges writes before they are on disk, so a power cut could lose events: "+
				"set sync_interval: always in its jetstream block", a.Server.Name)
		}
		return unfit == nil
	})
	switch {
	case unfit != nil:
		return unfit
	case errors.Is(err, nats.ErrNoResponders) && o.Identity != nil:
		return refusef("the NATS server %s lacks muster's accounts: include deploy/nats/accounts.conf in its configuration", name)
	case errors.Is(err, nats.ErrNoResponders):
		o.Log.Warn().Msg("UNCHECKED: muster cannot see whether these NATS servers sync every write. " +
			"Unless each has sync_interval: always, a power cut can lose events that were acknowledged")
	case err != nil:
		return fmt.Errorf("asking the NATS servers for their settings: %w", err)
	}
	if conn.MaxPayload() < minPayloadBytes {
		o.Log.Warn().Msgf("the NATS server %s takes messages of up to %d bytes, so the largest events would be refused: set max_payload: 8MB", name, conn.MaxPayload())
	}
	return nil
}

func checkVersion(name, version string) error {
	if semver.Compare("v"+version, "v"+minVersion) < 0 {
		return refusef("the NATS server %s has version %s, and muster needs %s or later", name, version, minVersion)
	}
	return nil
}

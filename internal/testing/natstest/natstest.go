// Package natstest gives a test a real JetStream, set up as muster's own is.
package natstest

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/storage/natsd"
)

// JetStream returns an empty JetStream that lasts as long as the test.
func JetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	return Start(t, t.TempDir()).JetStream()
}

// Start runs a server on dir until it is closed or the test ends. A test
// restarts it by closing it and calling Start again.
func Start(t testing.TB, dir string) *natsd.Server {
	t.Helper()
	s, err := natsd.Start(natsd.Options{Dir: dir, Log: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

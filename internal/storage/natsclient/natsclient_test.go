package natsclient

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

func TestAnOldServerIsRefusedByNameAndVersion(t *testing.T) {
	for version, good := range map[string]bool{"2.9.25": false, "2.15.2": false, "2.15.3-RC.1": false, "": false, "2.15.3": true, "2.100.0": true, "3.0.0-beta": true} {
		err := checkVersion("nats-2", version)
		if (err == nil) != good || err != nil && !strings.Contains(err.Error(), "nats-2 has version "+version) {
			t.Errorf("%q: %v", version, err)
		}
	}
	if err := checkVersion("embedded", server.VERSION); err != nil {
		t.Error(err)
	}
}

func TestAPlainServerIsUsedWithAWarning(t *testing.T) {
	plain, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), Username: "muster", Password: "hunter2",
	})
	if err != nil {
		t.Fatal(err)
	}
	plain.Start()
	defer plain.WaitForShutdown()
	defer plain.Shutdown()
	if !plain.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := Connect(ctx, Options{URLs: []string{plain.ClientURL()}}); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("with no password: %v", err)
	}

	var log bytes.Buffer
	c, err := Connect(ctx, Options{URLs: []string{"nats://muster:hunter2@" + plain.Addr().String()}, Log: zerolog.New(&log)})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if said := log.String(); c.Replicas != 1 || !strings.Contains(said, "sync_interval: always") || !strings.Contains(said, "max_payload") {
		t.Errorf("%d replicas, and the log says %s", c.Replicas, said)
	}
}

func TestABadURLIsShownWithoutItsPassword(t *testing.T) {
	for _, url := range []string{"http://muster:hunter2@127.0.0.1", "muster:hunter2@127.0.0.1:4222", "nats://muster:hunter2%@127.0.0.1"} {
		if _, err := Connect(t.Context(), Options{URLs: []string{url}}); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

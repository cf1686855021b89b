package storage_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsd"
	"github.com/muster/muster/internal/testing/rig"
)

func streamDir(w *rig.Workspace) string {
	return natsd.StreamDir(filepath.Join(w.Server.Data, "log"), journal.StreamName(w.ID))
}

func replace(t *testing.T, dir, with string) {
	t.Helper()
	check(t, os.RemoveAll(dir))
	check(t, os.CopyFS(dir, os.DirFS(with)))
}

func TestALogThatIsOlderOrReplacedIsRefusedUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	other := w.Server.Workspace("other")
	log, models := filepath.Join(w.Server.Data, "log"), filepath.Join(w.Server.Data, "projections", w.ID)
	addIdentities(w, "old", 2)
	old := answers(w)
	w.Server.Stop()
	replace(t, w.Path("old-log"), streamDir(w))
	w.Server.Start()
	addIdentities(w, "new", 3)
	current := answers(w)
	w.Server.Stop()
	replace(t, w.Path("right-log"), log)
	replace(t, w.Path("right-models"), models)

	isRefused := func() {
		t.Helper()
		w.Server.Start()
		refused(w, "/v1/agents", fault.LogDamaged, "Put the right log back", "muster rebuild")
		addIdentities(other, other.Now().String(), 1)
		w.Server.Stop()
	}
	replace(t, streamDir(w), w.Path("old-log"))
	isRefused()
	ends(t, w.Command("rebuild", "--data", w.Server.Data), 0, "events 6 to 9 are lost")
	w.Server.Start()
	sameAnswers(w, old)
	ends(t, w.Command("rebuild", "--data", w.Server.Data), 1, "another muster server")

	// The log now runs past the old read models, with other events.
	addIdentities(w, "fork", 6)
	w.Server.Stop()
	replace(t, models, w.Path("right-models"))
	isRefused()
	replace(t, streamDir(w), filepath.Join(w.Path("right-log"), streamDir(w)[len(log):]))
	w.Server.Start()
	sameAnswers(w, current)
}

func TestALostLogIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	addIdentities(w, "kept", 2)
	before := answers(w)
	ends(t, backUp(w, "muster.bak"), 0)
	key := sealKey(w)
	w.Server.Stop()

	check(t, os.RemoveAll(streamDir(w)))
	w.Server.Start()
	refused(w, "/v1/agents", fault.LogDamaged, "restore it from a backup")
	w.Server.Stop()
	ends(t, w.Command("rebuild", "--data", w.Server.Data), 1, "not rebuilt")

	check(t, os.RemoveAll(filepath.Join(w.Server.Data, "log")))
	ends(t, w.Command(w.Server.Args...), 1, w.ID, "restore a backup", "muster rebuild")
	ends(t, w.Command("rebuild", "--data", w.Server.Data), 0, "removed")
	w.Server.Start()
	refused(w, "/v1/agents", fault.Unauthorized)
	w.Server.Stop()

	ends(t, with(w.Command("restore", "muster.bak", "--data", w.Server.Data), "MUSTER_SEAL_KEY="+key), 0)
	w.Server.Start()
	sameAnswers(w, before)
}

func TestADamagedByteIsReportedWithItsSequence(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	other := w.Server.Workspace("other")
	addIdentities(w, "caller", 10)
	victim, before := w.Events()[7], answers(w)
	ends(t, backUp(w, "muster.bak"), 0)
	w.Server.Stop()
	path := filepath.Join(streamDir(w), "msgs", "1.blk")
	block, err := os.ReadFile(path)
	check(t, err)
	block[bytes.Index(block, []byte(victim.ID))] ^= 0x40
	check(t, os.WriteFile(path, block, 0o600))
	sequence := fmt.Sprintf("sequence %d ", victim.Sequence)

	ends(t, w.Command("verify", "--data", w.Server.Data), 1, sequence)
	ends(t, w.Command("rebuild", "--data", w.Server.Data), 1, sequence)
	// The read models were kept, and are past the damage. Whatever reads the log stops at it.
	w.Server.Start()
	sameAnswers(w, before)
	refused(w, fmt.Sprint("/v1/events?after=", victim.Sequence-1), fault.LogDamaged, sequence)
	ends(t, w.Muster("events"), 1, sequence)
	ends(t, backUp(w, "muster.bak"), 1, w.ID, sequence)
	ends(t, backUp(w, "others.bak", "--skip", w.ID), 0, other.ID)
	w.Server.Stop()

	check(t, os.RemoveAll(filepath.Join(w.Server.Data, "projections")))
	w.Server.Start()
	refused(w, "/v1/agents", fault.LogDamaged, sequence, "restore it from a backup")
	addIdentities(other, "unharmed", 1)
	w.Server.Stop()

	with(w.Server.Process, "MUSTER_SEAL_KEY="+sealKey(w))
	check(t, os.RemoveAll(w.Server.Data))
	ends(t, w.Command("restore", "muster.bak", "--data", w.Server.Data), 0)
	w.Server.Start()
	sameAnswers(w, before)
}

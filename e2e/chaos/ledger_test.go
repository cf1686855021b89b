package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/rig"
)

// mortalStatus is what an agent that ends by itself exits with.
const mortalStatus = 7

// ledger is a directory in which agents sign in, so that what ran is known without asking muster.
type ledger string

func (l ledger) path(ticket string) string { return filepath.Join(string(l), ticket+".pids") }

// input starts an agent that signs in, and has the ledger's path among its arguments.
func (l ledger) input(spawn *command) api.SpawnInput {
	life := "sleep 86400; exit 1"
	if spawn.mortal {
		life = fmt.Sprint("sleep 1; exit ", mortalStatus)
	}
	in := rig.Script(spawn.name, `echo $$ >> "$0"; `+life)
	in.Args = append(in.Args, l.path(spawn.ticket))
	return in
}

// launches returns the pid of every process that was started for a spawn.
func (l ledger) launches(ticket string) (pids []int) {
	signed, _ := os.ReadFile(l.path(ticket)) // there is no file if nothing started
	for field := range strings.FieldsSeq(string(signed)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// living goes by the arguments too, because a pid may have been used again.
func (l ledger) living(ticket string) []int {
	return slices.DeleteFunc(l.launches(ticket), func(pid int) bool {
		args, _ := (&process.Process{Pid: int32(pid)}).CmdlineSlice()
		return pid <= 1 || !slices.Contains(args, l.path(ticket))
	})
}

func (l ledger) lives(ticket string) bool { return len(l.living(ticket)) > 0 }

func (l ledger) signal(ticket string, sig syscall.Signal) (sent bool) {
	pids := l.living(ticket)
	return len(pids) > 0 && syscall.Kill(pids[0], sig) == nil
}

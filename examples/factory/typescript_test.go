package main

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testing/rig"
)

// The program is sdk/typescript/examples/factory.ts, compiled against the packed client in a project of its own.
func TestTheTypeScriptProgramMergesEachTicketOnceWhateverIsKilled(t *testing.T) {
	project := rig.TypeScriptProject(t)
	f := newFactory(t)
	program := f.Muster(append([]string{filepath.Join(project, "factory.js")}, f.tickets...)...)
	program.Program = "node"
	f.check(f.run(program), "tested T4", "tested T14")
}

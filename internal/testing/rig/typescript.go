package rig

import (
	"os"
	"testing"
)

// TypeScriptProject returns the folder in which sdk/typescript/install put the packed client, or skips the test.
func TypeScriptProject(t testing.TB) string {
	t.Helper()
	project := os.Getenv("MUSTER_TYPESCRIPT_PROJECT")
	if project == "" {
		t.Skip("skipping TypeScript: set MUSTER_TYPESCRIPT_PROJECT=$(sdk/typescript/install), which needs Node and npm")
	}
	return project
}

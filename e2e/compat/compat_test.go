// Package compat_test holds the promise that a program written against a release keeps working.
//
// Each file in testdata is the record of a release: one line for each thing that a program
// may have relied on. Every line must still be true of this source. Additions are free.
// To record a release, add its commit to rig.Releases and run:
//
//	go test ./e2e/compat -record COMMIT
package compat_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testing/rig"
)

var record = flag.String("record", "", "write the record of the release at this commit")

// surface lists all that a program may rely on in a source tree and the binary built from it.
func surface(t *testing.T, source, binary string) []string {
	lines := slices.Concat(goAPI(t, source), routes(t, source), eventFields(t, source), configKeys(t, source), commands(t, binary))
	slices.Sort(lines)
	return slices.Compact(lines)
}

func recordPath(commit string) string { return filepath.Join("testdata", commit+".txt") }

func TestAllThatWasReleasedIsStillThere(t *testing.T) {
	if *record != "" {
		lines := surface(t, rig.ReleaseSource(t, *record), rig.ReleaseBinary(t, *record))
		must(t, os.WriteFile(recordPath(*record), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
	now := surface(t, "../..", rig.Binary(t))
	for _, commit := range rig.Releases {
		released, err := os.ReadFile(recordPath(commit))
		must(t, err)
		for line := range strings.Lines(string(released)) {
			line = strings.TrimSpace(line)
			if _, kept := slices.BinarySearch(now, line); !kept {
				t.Errorf("release %s had this, and it is gone or changed: %s", commit, line)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

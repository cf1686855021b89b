package rig

import "github.com/muster/muster/internal/verify"

// verifyPromises is `muster verify`. Warnings are only logged, because a loaded machine stalls.
func (w *Workspace) verifyPromises() {
	if w.Unreadable || !w.Server.Running() {
		return
	}
	report, err := verify.Served(w.Context(), w.Client, verify.DefaultGrace)
	w.must(err)
	for _, f := range report.Findings {
		if f.Severity == verify.Violation {
			w.T.Error(f)
		} else {
			w.T.Log(f)
		}
	}
}

package sim

import "github.com/muster/muster/internal/verify"

// Package verify reads each log too. That checks the deciding code a second way, and
// shows that verify raises no false alarm. Its warnings are what faults may rightly cause.
func init() {
	extend(func(w *world) {
		checker := verify.New(w.policy.RestartGrace)
		seen := 0
		judge := func(findings []verify.Finding) {
			for _, f := range findings[seen:] {
				// A short step back of the wall clock leaves no trace in the log, and looks like a window cut short.
				if f.Severity == verify.Violation && (f.Check != verify.Window || w.skewedAt == 0) {
					w.failf("verify: %s", f)
				}
			}
			seen = len(findings)
		}
		w.onEvent = append(w.onEvent, func(e entry) {
			checker.Add(e.Event)
			judge(checker.Findings())
		})
		w.atEnd = append(w.atEnd, func() { judge(checker.End(w.wall()).Findings) })
	})
}

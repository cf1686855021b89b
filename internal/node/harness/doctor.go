package harness

import (
	"context"
	"time"
)

// loginCheckTimeout is long, because a program may start in full only to say that it is logged out.
const loginCheckTimeout = time.Minute

// The findings of Diagnose.
const (
	Healthy      = "ok"
	NotInstalled = "not installed"
	NotLoggedIn  = "not logged in"
	Broken       = "broken"
)

// Diagnosis says whether a harness can work on this machine.
type Diagnosis struct {
	Finding string `json:"finding"`
	// Program is the file that would run, if there is one.
	Program string `json:"program,omitempty"`
	// LoggedIn is set if the harness has a login_check, and that passed.
	LoggedIn bool   `json:"logged_in,omitempty"`
	Problem  string `json:"problem,omitempty"`
	Advice   string `json:"advice,omitempty"`
}

// Diagnose looks for the first thing that would keep an agent from working, in the environment that it would get.
func (h Harness) Diagnose(ctx context.Context) Diagnosis {
	program, err := h.Program()
	if err != nil {
		return Diagnosis{Finding: NotInstalled, Problem: err.Error(), Advice: h.InstallHint}
	}
	d := Diagnosis{Finding: Healthy, Program: program}
	// Describe names the fault if the environment or the folder is bad.
	if env, err := h.env(); err == nil && checkDir(h.Cwd) == nil && len(h.LoginCheck) > 0 {
		if err := h.runCheck(ctx, h.LoginCheck, env, loginCheckTimeout); err != nil {
			d.Finding, d.Problem, d.Advice = NotLoggedIn, err.Error(), h.LoginHint
			return d
		}
		d.LoggedIn = true
	}
	if d.Problem = h.Describe(ctx).Problem; d.Problem != "" {
		d.Finding = Broken
	}
	return d
}

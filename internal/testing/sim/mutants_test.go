package sim

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
)

var withMutants = flag.Bool("mutants", false, "put bugs into the deciding code, and check that each is caught")

// A mutant is a plausible bug: in file, the text sound becomes buggy, in which BUG is true while this mutant is on.
type mutant struct{ name, file, sound, buggy string }

var mutants = []mutant{
	{"a job is retried without proof", "internal/core/jobs/attempt.go", "agent != nil && !agent.Absent {", "agent != nil && !agent.Absent && !BUG {"},
	{"a restart forgets who holds a group's places", "internal/core/jobs/scheduler.go", "if j.Uncleared() != nil {", "if j.Uncleared() != nil && !BUG {"},
	{"a freed place wakes no job", "internal/core/jobs/scheduler.go", "s.wake(s.lines.head(line{events.WaitGroup, j.Group}))", "if !BUG { s.wake(s.lines.head(line{events.WaitGroup, j.Group})) }"},
	{"a job looks at only one of its needs", "internal/core/jobs/advance.go", "			return need, true\n		}\n", "			return need, true\n		}\nif BUG && j.When == events.WhenAlways { break }\n"},
	{"a denied job starts", "projections/job_fold.go", `"", d.Allowed, !d.Allowed`, `"", d.Allowed || BUG, !d.Allowed && !BUG`},
	{"a cancel does not wait for the process", "internal/core/jobs/advance.go", "j.Uncleared() != nil && !s.clear(j)", "j.Uncleared() != nil && !(BUG && j.Cancel != nil) && !s.clear(j)"},
	{"a full node is chosen", "dispatcher/placement.go", "case n.Full():", "case n.Full() && !BUG:"},
	{"a name goes to a node that owes its stop", "dispatcher/placement.go", "case tx.OwesStop(n.ID, s.name):", "case tx.OwesStop(n.ID, s.name) && !BUG:"},
	{"a node is granted a spawn that has moved on", "dispatcher/roster.go", "v.NodeID != n.ID ||", "v.NodeID != n.ID && !BUG ||"},
	{"an idempotency key dies with its invocation", "projections/invocation.go", "id := idempotencyKeys.get(s, hashedKey); id != nil", "id := idempotencyKeys.get(s, hashedKey); id != nil && (!BUG || s.OpenInvocation(*id) != nil)"},
	{"spawned is believed", "reconciler/spawn.go", "case out.Stable && n.CanConfirm(),", "case (out.Stable || BUG) && n.CanConfirm(),"},
	{"a broker's delay in seeing a death is forgotten", "reconciler/spawn.go", "+ reportLag\n", "+ reportLag\nif BUG { r.attempts[v.InvocationID].ends -= reportLag }\n"},
	{"a spawn is sent to a broker again", "reconciler/spawn.go", "(!a.sent || n.Exact())", "(!a.sent || n.Exact() || BUG)"},
	{"released is believed", "reconciler/stop.go", "case out.ProcessAbsent,", "case out.ProcessAbsent || BUG,"},
	{"a failed stop is never tried again", "reconciler/stop.go", "r.agenda.add(t, s.retryAt)", "if BUG { s.retryAt = 1 << 62 }\nr.agenda.add(t, s.retryAt)"},
	{"a first inventory is believed", "reconciler/inventory.go", "held := newHoldings(n, list)\n", "held := newHoldings(n, list)\nif BUG { r.judge(held, r.mark()) }\n"},
	{"strays are left running", "reconciler/inventory.go", "!onRoster[entry] && !entry.Exited", "!onRoster[entry] && !entry.Exited && !BUG"},
	{"a repeated observation is recorded again", "reconciler/activity.go", "if seen.Seq <= r.activity(a.ID).Report {", "if seen.Seq <= r.activity(a.ID).Report && !BUG {"},
	{"a new dialog keeps the last one's id", "reconciler/activity.go", "same && changed.Dialog == before.Dialog;", "same && (changed.Dialog == before.Dialog || BUG);"},
	{"a late answer goes to the present dialog", "dispatcher/answer.go", "if !q.Open {", "if !q.Open && !BUG {"},
	{"free text is typed into a permission dialog", "dispatcher/answer.go", "q.Kind != events.KindQuestion {", "q.Kind != events.KindQuestion && !BUG {"},
	{"an agent may answer its own question", "internal/core/steering/steering.go", `if callerID == "" ||`, `if callerID == "" || BUG && callerID == agentID ||`},
	{"a child has more rights than its parent", "dispatcher/rights.go", `terms.Rights != "" ||`, `terms.Rights != "" && !BUG ||`},
	{"a question outlives its agent", "projections/activity.go", "a.Activity != nil && a.Activity.Question != nil {", "a.Activity != nil && a.Activity.Question != nil && !BUG {"},
	{"nodes get no time after a restart", "reconciler/reconciler.go", "if since < r.listeningSince {", "if since < r.listeningSince && !BUG {"},
	{"a restart starts each deadline again", "reconciler/reconciler.go", "r.attempts[v.InvocationID] = &attempt{", "if BUG { left = decide.Ms(v.DeadlineMs) }\nr.attempts[v.InvocationID] = &attempt{"},
	{"a node in quarantine is not probed", "reconciler/liveness.go", `case linked && n.Quarantine != "":`, `case linked && n.Quarantine != "" && !BUG:`},
	{"an outage does not hold back loss", "reconciler/liveness.go", "outage != nil {", "outage != nil && !BUG {"},
	{"an owner's open spawns run on", "internal/core/decide/owner.go", "range tx.SpawnsOwnedBy(ownerID) {", "range tx.SpawnsOwnedBy(ownerID) {\nif BUG { break }"},
	{"what an identity owns outlives it", "reconciler/owner.go", "case *events.IdentityRemoved:", "case *events.IdentityRemoved:\nif BUG { break }"},
	{"every child is owned", "projections/owner.go", "if !a.Owned ||", "if !a.Owned && !BUG ||"},
	{"an owner that has left is given a child", "dispatcher/spawn.go", "case tx.OwnerGone(c.CallerID):", "case tx.OwnerGone(c.CallerID) && !BUG:"},
	{"an answer overtakes the commit in flight", "internal/core/machine/pipeline.go", "case len(p.closed) > 0:", "case len(p.closed) > 0 && !BUG:"},
	{"a commit in doubt is never found", "internal/server/workspace/recovery.go", "replies = d.group.Held.Replies", "if !BUG { replies = d.group.Held.Replies }"},
	{"a commit in doubt is taken for stored", "internal/server/workspace/recovery.go", "case err == nil:", "case err == nil || BUG:"},
	{"a worktree is made again elsewhere", "dispatcher/placement.go", "w := worktreeRow(tx, s.Worktree); w != nil {", "w := worktreeRow(tx, s.Worktree); w != nil && (!BUG || tx.Node(w.NodeID).Online) {"},
	{"every removal of a worktree is forced", "reconciler/worktree.go", "Force: v.Removal.Force,", "Force: v.Removal.Force || BUG,"},
	{"a worktree is removed under its agents", "dispatcher/worktree_removal.go", "case len(w.Users) > 0:", "case len(w.Users) > 0 && !BUG:"},
	{"an unreachable worktree is given up without force", "dispatcher/worktree_removal.go", "unreachable != nil && !c.in.Force {", "unreachable != nil && !c.in.Force && !BUG {"},
	{"a copy's want of a worktree is proof", "reconciler/worktree.go", "case gone.Missing &&", "case gone.Missing && !BUG &&"},
	{"a slow log counts against nodes", "internal/core/machine/machine.go", "|| m.groups.inFlight &&", "|| !BUG && m.groups.inFlight &&"},
	{"a node's want of a record is proof", "reconciler/inventory.go", "if trace == nil {", "if trace == nil || BUG {"},
	{"a stop gives nothing to look for", "reconciler/stop.go", "Trace: r.tx.Trace(stop.AgentRef)}\n", "Trace: r.tx.Trace(stop.AgentRef)}\nif BUG { input.Trace = nil }\n"},
	{"a repeated grant looks like the first", "dispatcher/roster.go", "return again, nil", "if BUG { again.Trace = nil }\nreturn again, nil"},
	{"a copy is taken for its original", "internal/core/decide/witness.go", "then.Folder == now.Folder", "(then.Folder == now.Folder || BUG)"},
	{"a clone takes the link", "reconciler/clone.go", "case holder == l,", "case BUG, holder == l,"},
	{"a rebooted machine is called a clone", "reconciler/clone.go", "< holder.challenged.moment {", "< holder.challenged.moment && !BUG {"},
	{"an exit with survivors is confirmed", "internal/core/decide/witness.go", "case len(exit.Survivors) > 0:", "case len(exit.Survivors) > 0 && !BUG:"},
	{"a cancelled spawn's earlier attempt is forgotten", "internal/core/decide/invocation.go", `if release.AgentID != "" ||`, `if BUG || release.AgentID != "" ||`},
}

// A mutant whose text has left the code would otherwise go unnoticed until the next full run.
func TestEveryMutantStillFitsTheCode(t *testing.T) { writeOverlay(t, t.TempDir()) }

// TestMutants builds the simulator once, over an overlay that has every mutant behind a
// switch, and runs it with one switch on at a time. The source tree is not touched.
func TestMutants(t *testing.T) {
	if !*withMutants {
		t.Skip("it compiles the deciding code again; run it with -mutants")
	}
	dir := t.TempDir()
	binary := filepath.Join(dir, "sim.test")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", writeOverlay(t, dir), "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("building the mutants: %v\n%s", err, out)
	}
	run := func(name string, args ...string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), binary, append(args, "-test.run=TestSeeds", "-test.failfast")...)
		cmd.Env = append(os.Environ(), "MUTANT="+name)
		return cmd.CombinedOutput()
	}
	verdict := regexp.MustCompile(`seed (\d+) failed .*`)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			out, err := run(m.name, fmt.Sprint("-seeds=", cmp.Or(*seeds, 2000)))
			caught := verdict.FindSubmatch(out)
			if caught == nil {
				t.Fatalf("not caught: %v\n%s", err, out)
			}
			if out, err := run("", "-seeds=1", "-first="+string(caught[1])); err != nil {
				t.Fatalf("seed %s fails without the mutant too: %v\n%s", caught[1], err, out)
			}
			t.Logf("%s", caught[0])
		})
	}
}

// writeOverlay writes the mutated files into dir, and returns the path of the overlay that lists them.
func writeOverlay(t *testing.T, dir string) string {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	sources := map[string]string{}
	for _, m := range mutants {
		file, err := filepath.Abs(filepath.Join("..", "..", "..", m.file))
		must(err)
		if sources[file] == "" {
			source, err := os.ReadFile(file)
			must(err)
			sources[file] = string(source)
		}
		if n := strings.Count(sources[file], m.sound); n != 1 {
			t.Fatalf("the mutant %q is out of date: %s has %q %d times", m.name, m.file, m.sound, n)
		}
		sources[file] = strings.Replace(sources[file], m.sound, strings.ReplaceAll(m.buggy, "BUG", fmt.Sprintf("(mutant == %q)", m.name)), 1)
		pkg := filepath.Dir(file)
		sources[filepath.Join(pkg, "mutant.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar mutant = os.Getenv(\"MUTANT\")\n", filepath.Base(pkg))
	}
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for file, source := range sources {
		overlay.Replace[file] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		must(os.WriteFile(overlay.Replace[file], []byte(source), 0o600))
	}
	path := filepath.Join(dir, "overlay.json")
	must(os.WriteFile(path, wire.JSON(overlay), 0o600))
	return path
}

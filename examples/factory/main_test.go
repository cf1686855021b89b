package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

// asProgram has the test's binary be the example, so that it can be killed.
const asProgram = "FACTORY_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

const nodeConfig = `
[repo.app]
path = %[1]q

[harness.merge]
command = ["%[2]s/merge.sh"]
`

const agentConfig = `
[harness.%[1]s]
command = ["%[2]s/testdata/agent.sh", %[3]q, %[4]q]
terminal = true
ready = "alive"
task_via = "arg"
reports = true
allow_keys = ["enter"]
deny_keys = ["esc"]
max_idle = "8s"
`

// factory is three nodes, each with a clone of one origin, and stand-ins for the agents.
type factory struct {
	*rig.Workspace
	here    string
	nodes   []*rig.Node
	tickets []string
}

func newFactory(t *testing.T) *factory {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("skipping: git is not installed")
	}
	f := &factory{Workspace: rig.Start(t)}
	f.here, _ = filepath.Abs(".")
	f.WriteFile(".gitconfig", "[user]\nname = factory\nemail = factory@example.invalid\n[init]\ndefaultBranch = main\n")
	f.shell("mkdir notes && git init -q seed && git -C seed commit -q --allow-empty -m start && git clone -q --bare seed origin")
	for _, name := range []string{"alpha", "beta", "gamma"} {
		f.shell("git clone -q origin " + name + "-app")
		config := fmt.Sprintf(nodeConfig, f.Path(name+"-app"), f.here) +
			fmt.Sprintf(agentConfig, "claude", f.here, f.Path("notes"), "author") + fmt.Sprintf(agentConfig, "codex", f.here, f.Path("notes"), "reviewer")
		f.nodes = append(f.nodes, f.Node(name, "--config", f.WriteFile(name+".toml", config)))
	}
	for i := range 20 {
		f.tickets = append(f.tickets, fmt.Sprint("T", i+1))
	}
	return f
}

func (f *factory) shell(script string) string {
	f.T.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = f.Dir, f.Environ()
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.T.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// run answers every question until the orchestrator ends. It kills the orchestrator,
// the server and a daemon twice each, when random numbers of jobs have ended.
func (f *factory) run(orchestrator *rig.Process) (asked map[events.QuestionKind]int) {
	killOrchestrator := func() {
		_ = syscall.Kill(-orchestrator.PID(), syscall.SIGKILL) // with its children; it may have just ended
		orchestrator.Wait()
		orchestrator.Start()
	}
	killServer := func() { f.Server.Kill(); f.Server.Start() }
	killDaemon := func() { n := f.nodes[rand.IntN(len(f.nodes))]; n.Kill(); n.Start() }
	kills := []func(){killOrchestrator, killOrchestrator, killServer, killServer, killDaemon, killDaemon}
	rand.Shuffle(len(kills), func(i, j int) { kills[i], kills[j] = kills[j], kills[i] })
	moments := slices.Sorted(slices.Values(rand.Perm(45)[:len(kills)]))
	f.T.Logf("the kills come after %v jobs", moments)

	asked = map[events.QuestionKind]int{}
	orchestrator.Start()
	for ended := 0; orchestrator.Running() || len(kills) > 0; {
		for len(kills) > 0 && moments[0] <= ended {
			kills[0]()
			kills, moments = kills[1:], moments[1:]
		}
		before := ended
		f.Eventually("another job to end", func() bool {
			questions, _ := f.Client.Questions(f.Context())
			for _, q := range questions.Items {
				// An answer fails while the agent's daemon is away, and is then given again.
				if _, err := f.Client.Answer(f.Context(), q.ID, api.AnswerInput{Answer: api.Allow}, nil); err == nil {
					asked[q.Kind]++
				}
			}
			ended = len(f.Events(events.TypeJobEnded))
			return ended > before || !orchestrator.Running()
		})
		if !orchestrator.Running() && orchestrator.Wait() != 0 {
			f.T.Fatalf("the orchestrator ended with status %d:\n%s", orchestrator.Wait(), f.Muster("jobs").Run().Stdout)
		}
	}
	return asked
}

// check holds the run to the agents' own notes, and to what reached the origin.
func (f *factory) check(asked map[events.QuestionKind]int, commits ...string) {
	t := f.T
	for _, ticket := range f.tickets {
		commits = append(commits, "fixed "+ticket)
	}
	merged := strings.Split(strings.TrimSpace(f.shell("git -C origin log --format=%s main")), "\n")
	if want := slices.Concat(commits, []string{"start"}); !slices.Equal(slices.Sorted(slices.Values(merged)), slices.Sorted(slices.Values(want))) {
		t.Errorf("main has %q, want each of %q once", merged, want)
	}
	if overlaps, _ := os.ReadFile(f.Path("notes/overlaps")); len(overlaps) > 0 {
		t.Errorf("these jobs had two attempts at once: %s", overlaps)
	}
	if most, _ := strconv.Atoi(strings.TrimSpace(f.shell("sort -n notes/running | tail -n 1"))); most < 2 || most > 6 {
		t.Errorf("%d agents ran at once, want several and at most 6", most)
	}

	reasons, nodes, merges := map[events.ExitReason]int{}, map[string]bool{}, 0
	for _, e := range f.Events(events.TypeJobAttemptEnded) {
		attempt := e.Data.(*events.JobAttemptEnded)
		reasons[attempt.ExitReason]++
		nodes[attempt.NodeID] = true
		if strings.HasSuffix(attempt.Key, "/merge") && attempt.Failure == nil {
			merges++
		}
	}
	t.Logf("attempts ended as %v, and the questions were %v", reasons, asked)
	if merges != len(f.tickets) || len(nodes) < len(f.nodes) || reasons[events.ExitCrashed] == 0 || reasons[events.ExitTimedOut] == 0 || asked[events.KindPermission] == 0 {
		t.Errorf("%d merges on %d nodes, want one for each ticket, all nodes, and agents that crash, hang and ask", merges, len(nodes))
	}
}

func TestTheProgramMergesEachTicketOnceWhateverIsKilled(t *testing.T) {
	f := newFactory(t)
	program := f.Muster(f.tickets...)
	program.Program, _ = os.Executable()
	program.Env = append(program.Env, asProgram+"=1")
	f.check(f.run(program), "tested T4", "tested T14")
}

func TestTheWorkflowFileMergesEachTicketOnceWhateverIsKilled(t *testing.T) {
	f := newFactory(t)
	script := `file=$1; shift
		for t; do "$0" run "$file" --input ticket=$t --key $t --detach; done
		for t; do "$0" run "$file" --input ticket=$t --key $t; done`
	loop := f.Muster(append([]string{"-ec", script, rig.Binary(t), filepath.Join(f.here, "ticket.toml")}, f.tickets...)...)
	loop.Program, loop.Env = "sh", append(loop.Env, "MUSTER_RETRY_FOR="+rig.Patience.String())
	asked := f.run(loop)
	f.check(asked)
	if approvals := len(f.Events(events.TypeJobApprovalAnswered)); approvals != len(f.tickets) {
		t.Errorf("%d merges were allowed, want %d", approvals, len(f.tickets))
	}
}

// Package worktrees_test runs agents in worktrees of real git repositories, through the real binary.
package worktrees_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/gittest"
	"github.com/muster/muster/internal/testing/rig"
)

// repoNode starts a node whose repo "app" is a repository of its own, with more keys in its table.
func repoNode(w *rig.Workspace, name, keys string) (node *rig.Node, repo string) {
	repo = gittest.Init(w.T, w.Path(name+"-app"))
	return w.Node(name, "--config", w.WriteFile(name+".toml", fmt.Sprintf("[repo.app]\npath = %q\n%s", name+"-app", keys))), repo
}

func in(worktree, agent, script string) api.SpawnInput {
	input := rig.Script(agent, script)
	input.Worktree = &events.Worktree{Repo: "app", Name: worktree}
	return input
}

// run runs a script in a worktree to its end.
func run(w *rig.Workspace, worktree, agent, script string) {
	w.T.Helper()
	_, err := w.Client.Spawn(w.Context(), in(worktree, agent, script), nil)
	must(w.T, err)
	exit := w.AwaitExit(agent)
	if exit.Reason != events.ExitCompleted {
		w.T.Fatalf("%s: %+v", agent, exit)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, code fault.Code, words string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func says(t *testing.T, got rig.Result, status int, words ...string) {
	t.Helper()
	missing := func(want string) bool { return !strings.Contains(got.Stdout+got.Stderr, want) }
	if got.Status != status || slices.ContainsFunc(words, missing) {
		t.Errorf("got %+v, want status %d and %q", got, status, words)
	}
}

func list(w *rig.Workspace) []api.WorktreeInfo {
	w.T.Helper()
	page, err := w.Client.Worktrees(w.Context(), client.WorktreeQuery{})
	must(w.T, err)
	return page.Items
}

func TestTwentySpawnsAtOnceIntoTenWorktrees(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	_, repo := repoNode(w, "alpha", `setup = "sh -c 'echo once >>setup.log'"`)
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			script := `echo "$(pwd -P) $(git branch --show-current) $(cat README setup.log | xargs)" >"$MUSTER_RESULT"`
			if _, err := w.Client.Spawn(w.Context(), in(fmt.Sprint("T", i%10), fmt.Sprint("w", i), script), nil); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	for i := range 20 {
		want := fmt.Sprintf("%s.worktrees/T%d T%[2]d hello once\n", repo, i%10)
		if exit := w.AwaitExit(fmt.Sprint("w", i)); exit.Result != want {
			t.Errorf("the result is %q, want %q: %+v", exit.Result, want, exit)
		}
	}
	if made := w.Events(events.TypeWorktreeCreated); len(made) != 10 {
		t.Errorf("%d worktrees were reported as made", len(made))
	}

	var paged []string
	for q := (client.WorktreeQuery{Limit: 4}); len(paged) == 0 || q.Before != ""; {
		page, err := w.Client.Worktrees(w.Context(), q)
		must(t, err)
		for _, tree := range page.Items {
			paged = append(paged, tree.Name)
		}
		q.Before = page.Next
	}
	if got := strings.Join(paged, " "); got != "T0 T1 T2 T3 T4 T5 T6 T7 T8 T9" {
		t.Fatalf("the pages have %s", got)
	}
	for _, name := range paged {
		all.Go(func() {
			if _, err := w.Client.RemoveWorktree(w.Context(), api.RemoveWorktreeInput{Repo: "app", Name: name}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if left := gittest.Sh(t, repo, `git branch; ls "$PWD.worktrees"`); left != "* main" || len(list(w)) > 0 {
		t.Errorf("left: %s and %v", left, list(w))
	}
}

func TestRemovalRefusesUnsavedWork(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	_, repo := repoNode(w, "alpha", `teardown = ["sh", "-c", "echo $MUSTER_WORKTREE >>$MUSTER_REPO/torn.log"]`)
	run(w, "fix/login", "author", `echo fixed >README; git commit -qam 'Mend the login'; echo draft >notes.txt`)
	says(t, w.Muster("worktrees").Run(), 0, "app/fix/login", "ready", "alpha", repo+".worktrees/fix+login")
	says(t, w.Muster("worktrees", "rm", "app/fix/login").Run(), 1, "worktree_unsaved", "notes.txt", "Mend the login")

	_, err := w.Client.Spawn(w.Context(), in("fix/login", "reviewer", `exec sleep 600`), nil)
	must(t, err)
	says(t, w.Muster("worktrees", "rm", "--force", "app/fix/login").Run(), 1, "worktree_in_use", "reviewer")
	says(t, w.Muster("release", "reviewer").Run(), 0)

	run(w, "fix/login", "merger", `rm notes.txt; git -C "$MUSTER_REPO" merge -q fix/login`)
	says(t, w.Muster("worktrees", "rm", "app/fix/login").Run(), 0, "app/fix/login was removed from alpha")
	if got, want := gittest.Sh(t, repo, `cat README torn.log; git branch`), "fixed\n"+repo+".worktrees/fix+login\n* main"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	says(t, w.Muster("worktrees", "rm", "app/fix/login").Run(), 1, "worktree_not_found")

	run(w, "scrap", "doodler", `touch doodle`)
	says(t, w.Muster("worktrees", "rm", "--force", "app/scrap").Run(), 0, "removed")
}

func TestAWorktreeStaysOnItsNode(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--offline-after=100ms", "--lost-after=100ms")
	alpha, repo := repoNode(w, "alpha", "")
	run(w, "T1", "first", `echo draft >notes`)
	repoNode(w, "beta", "")
	busy := rig.Script("busy", "exec sleep 600")
	busy.Node = "alpha"
	_, err := w.Client.Spawn(w.Context(), busy, nil)
	must(t, err)
	run(w, "T1", "second", `grep -q draft notes`) // Without the worktree, the empty node would win.

	elsewhere := in("T1", "elsewhere", "true")
	elsewhere.Node = "beta"
	_, err = w.Client.Spawn(w.Context(), elsewhere, nil)
	refused(t, err, fault.CapabilityMismatch, "is on node alpha")

	lose := func() {
		before := w.Now()
		alpha.Kill()
		w.AwaitType(events.TypeWorktreeLost, before)
	}
	lose()
	w.Server.Kill()
	w.Server.Start()
	_, err = w.Client.Spawn(w.Context(), in("T1", "third", "true"), nil)
	refused(t, err, fault.WorktreeLost, "node alpha")
	says(t, w.Muster("worktrees").Run(), 0, "lost")
	says(t, w.Muster("worktrees", "rm", "app/T1").Run(), 1, "worktree_lost")

	alpha.Start()
	w.AwaitReady(alpha)
	run(w, "T1", "fourth", `grep -q draft notes`)

	lose()
	says(t, w.Muster("worktrees", "rm", "--force", "app/T1").Run(), 3, "unconfirmed")
	run(w, "T1", "fifth", `test ! -e notes`)
	if _, err := os.Stat(filepath.Join(repo+".worktrees", "T1", "notes")); err != nil || list(w)[0].NodeName != "beta" {
		t.Errorf("%v, and the worktrees are %+v", err, list(w))
	}
}

func TestASpawnThatGetsNoWorktreeSaysWhy(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	repoNode(w, "alpha", `setup = "sh -c 'echo the registry is down; test -e $HOME/mended'"`)
	spawn := func(change func(*api.SpawnInput)) error {
		input := in("T1", "w", "true")
		change(&input)
		_, err := w.Client.Spawn(w.Context(), input, nil)
		return err
	}
	refused(t, spawn(func(in *api.SpawnInput) { in.Worktree.Name = "../../x" }), fault.InvalidRequest, "worktree.name")
	refused(t, spawn(func(in *api.SpawnInput) { in.Worktree.Base = "--orphan" }), fault.InvalidRequest, "worktree.base")
	refused(t, spawn(func(in *api.SpawnInput) { in.Cwd = "../T2" }), fault.InvalidRequest, "inside")
	refused(t, spawn(func(in *api.SpawnInput) { in.Worktree.Repo = "api" }), fault.HandlerUnavailable, "[repo.api]")
	refused(t, spawn(func(in *api.SpawnInput) { in.Worktree.Base = "mian" }), fault.SpawnFailed, "fatal:")
	if left := list(w); len(left) > 0 {
		t.Errorf("nothing was made, and the worktrees are %+v", left)
	}

	err := spawn(func(*api.SpawnInput) {})
	if refused(t, err, fault.SpawnFailed, "setup failed"); !strings.Contains(fault.From(err).LogTail, "the registry is down") {
		t.Errorf("the log's tail is %q", fault.From(err).LogTail)
	}
	w.WriteFile("mended", "")
	refused(t, spawn(func(in *api.SpawnInput) { in.Cwd = "src" }), fault.SpawnFailed, "T1/src")
	refused(t, spawn(func(in *api.SpawnInput) { in.Worktree.Name = "t1" }), fault.InvalidRequest, "only in case")
	run(w, "T1", "w", "true")
}

func TestSetupOutlivesTheDaemonAndEndsWithARelease(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	node, _ := repoNode(w, "alpha", `setup = "sh -c 'echo $$ >$HOME/pid.new; mv $HOME/pid.new $HOME/setup.pid; until test -e $HOME/go; do sleep 0.05; done'"`)
	begin := func(agent string) (pid int) {
		_, err := w.Client.StartSpawn(w.Context(), in("T1", agent, "true"), nil)
		must(t, err)
		w.Eventually("setup to run", func() bool {
			text, _ := os.ReadFile(w.Path("setup.pid"))
			_, err := fmt.Sscan(string(text), &pid)
			return err == nil
		})
		must(t, os.Remove(w.Path("setup.pid")))
		return pid
	}
	setup := begin("cancelled")
	run := w.Muster("release", "cancelled").Run()
	if says(t, run, 0); rig.Alive(setup) {
		t.Error("setup outlived the release")
	}

	begin("patient")
	node.Kill()
	w.WriteFile("go", "")
	node.Start()
	if exit := w.AwaitExit("patient"); exit.Reason != events.ExitCompleted {
		t.Errorf("got %+v", exit)
	}
}

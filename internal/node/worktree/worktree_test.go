package worktree

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/gittest"
)

// newTree describes a worktree called T1 of a fresh repository.
func newTree(t *testing.T) Tree {
	t.Parallel()
	repo := gittest.Init(t, filepath.Join(t.TempDir(), "my app"))
	git, err := exec.LookPath("git")
	must(t, err)
	return Tree{Repo: repo, Git: git, Env: gittest.Env()}.named("T1")
}

func (t Tree) named(name string) Tree {
	t.Name, t.Dir = name, filepath.Join(t.Repo+".worktrees", Folder(name))
	return t
}

func made(t *testing.T, tree Tree) Tree {
	t.Helper()
	var err error
	tree.Mark, err = tree.Make(t.Context())
	must(t, err)
	return tree
}

func tryMake(t *testing.T, tree Tree) error {
	_, err := tree.Make(t.Context())
	return err
}

func shell(script string) []string { return []string{"/bin/sh", "-c", script} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failsWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func prints(t *testing.T, dir, script, want string) {
	t.Helper()
	if got := gittest.Sh(t, dir, script); got != want {
		t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

const (
	commit   = `echo more >>README; git commit -qam 'the work'`
	branches = `git branch --format='%(refname:short)' | xargs`
)

func TestMakeStartsANewBranchAtItsBaseAndKeepsWhatIsThere(t *testing.T) {
	tree := newTree(t).named("feature/one")
	gittest.Sh(t, tree.Repo, `git tag v1; `+commit)
	tree.Base = "v1"
	tree = made(t, tree)
	prints(t, tree.Dir, `git branch --show-current; cat README; echo draft >notes`, "feature/one\nhello")
	tree.Base = "main"
	must(t, tryMake(t, tree))
	prints(t, tree.Dir, `cat README notes`, "hello\ndraft")
}

func TestAFailedMakeGivesGitsWordsAndLeavesNothing(t *testing.T) {
	tree := newTree(t)
	tree.Base = "nonesuch"
	failsWith(t, tryMake(t, tree), "'nonesuch'")
	tree.Base = ""
	failsWith(t, tryMake(t, tree.named("main")), "fatal: 'main' is already")
	gittest.Sh(t, tree.Repo, `mkdir -p .git/hooks; printf '#!/bin/sh\necho no thanks >&2; exit 1\n' >.git/hooks/post-checkout; chmod +x .git/hooks/post-checkout`)
	failsWith(t, tryMake(t, tree), "no thanks")
	prints(t, tree.Repo, branches+`; git worktree list --porcelain | grep -c '^worktree '`, "main\n1")
}

func TestANewBranchDoesNotShadowAnotherRef(t *testing.T) {
	tree := newTree(t)
	short := gittest.Sh(t, tree.Repo, `git tag v1; git update-ref refs/remotes/origin/main HEAD; git rev-parse --short HEAD`)
	for name, means := range map[string]string{"origin/main": "refs/remotes/origin/main", "v1": "refs/tags/v1", "heads/main": "refs/heads/main"} {
		failsWith(t, tryMake(t, tree.named(name)), "already means "+means)
	}
	prints(t, tree.Repo, branches, "main")
	made(t, tree.named(short)) // A ticket's number may happen to begin a commit's hash.
}

func TestAnInterruptedCheckoutIsMadeAgain(t *testing.T) {
	tree := newTree(t)
	gittest.Sh(t, tree.Repo, `git worktree add -q --no-checkout --lock --reason '`+unfinished+`' -b T1 '`+tree.Dir+`'`)
	prints(t, made(t, tree).Dir, `git status --porcelain; cat README`, "hello")
}

func TestAnotherWorktreeOfTheSameNameIsLeftAlone(t *testing.T) {
	here := made(t, newTree(t))
	elsewhere := here
	elsewhere.Mark = "of a copy of the node"
	failsWith(t, tryMake(t, elsewhere), "may be on another machine")
	_, err := elsewhere.Remove(t.Context(), true)
	must(t, err)
	if !elsewhere.Missing(t.Context()) || here.Missing(t.Context()) {
		t.Error("want the other worktree missing, and this one still there")
	}
	unheardOf := here
	unheardOf.Mark = ""
	if got := made(t, unheardOf).Mark; got != here.Mark {
		t.Errorf("its mark changed from %s to %s", here.Mark, got)
	}
}

func TestAWorktreeThatHasVanishedIsNotMadeAgainUntilItIsRemoved(t *testing.T) {
	tree := made(t, newTree(t))
	must(t, os.RemoveAll(tree.Dir))
	failsWith(t, tryMake(t, tree), "no longer there")
	_, err := tree.Remove(t.Context(), false)
	must(t, err)
	tree.Mark = ""
	made(t, tree)
}

func TestSetupRunsUntilItHasSucceededOnce(t *testing.T) {
	tree := made(t, newTree(t))
	tree.Setup = shell(`echo run >>runs.log; echo not yet; test -e go.log`)
	var output strings.Builder
	failsWith(t, tree.SetUp(t.Context(), &output), "exit status 1")
	if output.String() != "not yet\n" {
		t.Errorf("output = %q", &output)
	}
	gittest.Sh(t, tree.Dir, `touch go.log`)
	var all sync.WaitGroup
	for range 5 {
		all.Go(func() {
			if err := tree.SetUp(t.Context(), io.Discard); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	prints(t, tree.Dir, `cat runs.log`, "run\nrun")
}

func TestRemovalRefusesUnsavedWorkAndNamesIt(t *testing.T) {
	for name, c := range map[string]struct{ script, names string }{
		"an edit":                         {`echo more >>README`, "M README"},
		"a staged file":                   {`touch café.txt; git add .`, "café.txt"},
		"a new file that a setting hides": {`git config status.showUntrackedFiles no; touch notes`, "?? notes"},
		"many files":                      {`for i in $(seq 25); do touch f$i; done`, "and 15 more"},
		"a commit":                        {commit, "the work"},
		"a commit on no branch":           {`git checkout -q --detach; ` + commit, "the work"},
		"a commit left behind":            {commit + `; git checkout -q --detach main`, "the work"},
		"a commit whose folder is gone":   {commit + `; rm -rf "$PWD"`, "the work"},
		"a folder that git has lost":      {`rm .git`, "not a git worktree"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := made(t, newTree(t))
			tree.Teardown = shell(`touch ../torn-down`)
			gittest.Sh(t, tree.Dir, c.script)
			_, err := tree.Remove(t.Context(), false)
			if failsWith(t, err, c.names); !errors.Is(err, fault.WorktreeUnsaved) {
				t.Errorf("got %v", err)
			}
			if exists(filepath.Join(tree.Dir, "..", "torn-down")) {
				t.Error("teardown ran for a removal that was refused")
			}
			tip, err := tree.Remove(t.Context(), true)
			if must(t, err); exists(tree.Dir) {
				t.Error("force left the folder")
			}
			prints(t, tree.Repo, branches+`; git cat-file -t `+tip, "main\ncommit")
		})
	}
}

func TestRemovalTakesWhatIsSaved(t *testing.T) {
	for name, c := range map[string]struct{ script, left string }{
		"nothing done":        {`true`, "main"},
		"an ignored file":     {`touch build.log`, "main"},
		"a merged commit":     {commit + `; git -C '../../my app' merge -q T1`, "main"},
		"a pushed commit":     {commit + `; git init -q --bare ../origin; git remote add origin ../origin; git push -q origin T1`, "main"},
		"a branch of its own": {`git checkout -qb other; ` + commit, "main other"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := made(t, newTree(t))
			gittest.Sh(t, tree.Dir, c.script)
			for range 2 {
				_, err := tree.Remove(t.Context(), false)
				if must(t, err); exists(tree.Dir) {
					t.Error("the folder is left")
				}
				prints(t, tree.Repo, branches, c.left)
			}
		})
	}
}

func TestABranchThatMusterDidNotMakeIsUsedAndKept(t *testing.T) {
	tree := newTree(t)
	gittest.Sh(t, tree.Repo, `git checkout -qb T1; `+commit+`; git checkout -q main`)
	tree = made(t, tree)
	prints(t, tree.Dir, `git log -1 --format=%s`, "the work")
	_, err := tree.Remove(t.Context(), true)
	must(t, err)
	prints(t, tree.Repo, branches, "T1 main")
}

func TestABranchThatIsCheckedOutElsewhereOutlivesItsWorktree(t *testing.T) {
	tree := made(t, newTree(t))
	gittest.Sh(t, tree.Dir, `git checkout -q --detach`)
	gittest.Sh(t, tree.Repo, `git checkout -q T1`)
	_, err := tree.Remove(t.Context(), false)
	if must(t, err); exists(tree.Dir) {
		t.Error("the folder is left")
	}
	// It is no longer muster's, so a later worktree of that name does not take it along.
	gittest.Sh(t, tree.Repo, `git checkout -q main`)
	tree.Mark = ""
	_, err = made(t, tree).Remove(t.Context(), false)
	must(t, err)
	prints(t, tree.Repo, branches, "T1 main")
}

func TestOfTwoWorktreesThatHoldEachOthersCommitsOnlyOneIsRemoved(t *testing.T) {
	first := made(t, newTree(t))
	gittest.Sh(t, first.Dir, commit)
	second := first.named("T2")
	second.Base, second.Mark = "T1", ""
	var both sync.WaitGroup
	for _, tree := range []Tree{first, made(t, second)} {
		// Each waits here until both have passed their first look.
		tree.Teardown = shell(`touch ../` + tree.Name + `.looked; until [ -e ../T1.looked ] && [ -e ../T2.looked ]; do sleep 0.01; done`)
		both.Go(func() { _, _ = tree.Remove(t.Context(), false) })
	}
	both.Wait()
	if exists(first.Dir) == exists(second.Dir) {
		t.Errorf("T1 exists: %v, T2 exists: %v", exists(first.Dir), exists(second.Dir))
	}
}

func TestAFailedTeardownStopsOnlyARemovalWithoutForce(t *testing.T) {
	tree := made(t, newTree(t))
	tree.Teardown = shell(`seq 100000; echo the database is busy; exit 1`)
	_, err := tree.Remove(t.Context(), false)
	if failsWith(t, err, "100000 the database is busy"); len(err.Error()) > 2*quotedBytes {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
	prints(t, tree.Dir, `cat README`, "hello")
	_, err = tree.Remove(t.Context(), true)
	must(t, err)
}

func TestAFolderThatIsInTheWayIsLeftAlone(t *testing.T) {
	tree := newTree(t)
	gittest.Sh(t, tree.Repo, `mkdir -p '`+tree.Dir+`'; echo mine >'`+tree.Dir+`/file'`)
	failsWith(t, tryMake(t, tree), "already exists")
	_, err := tree.Remove(t.Context(), true)
	must(t, err)
	prints(t, tree.Dir, `cat file`, "mine")
}

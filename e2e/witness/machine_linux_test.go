package witness_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/testing/rig"
)

// startBy has a shell script start the node. The script ends by running "$@".
func startBy(script string) func(*fleet) {
	return func(f *fleet) {
		f.node.Args = slices.Concat([]string{"-c", script, "sh", rig.Binary(f.T)}, f.node.Args)
		f.node.Program = "sh"
	}
}

func (f *fleet) awaitUnready(reason string) {
	f.T.Helper()
	f.Eventually("the node to be unready over "+reason, func() bool {
		n, err := f.Client.Node(f.Context(), f.node.Name)
		return err == nil && !n.Ready && strings.Contains(n.ReasonDetail, reason)
	})
}

func TestARunningNodeMakesItsFilesAgain(t *testing.T) {
	f := newFleet(t, startBy(`mkdir tmp; cp "$1" own-muster; shift; TMPDIR=$PWD/tmp exec "$PWD/own-muster" "$@"`))
	a := f.spawn("quiet")
	talker := f.Spawn("talker", `while read -r line; do echo "heard $line"; done; echo`)
	identity, err := os.ReadFile(filepath.Join(f.node.Data, "node.json"))
	f.must(err)
	f.must(os.Rename(f.node.Data, f.Path("moved")))
	f.must(errors.Join(os.RemoveAll(f.Path("moved")), os.Remove(f.Path("tmp")), os.Remove(f.Path("own-muster"))))

	f.awaitText(filepath.Join(f.node.Data, "node.json"), string(identity))
	for _, path := range []string{f.Path("tmp"), a.dir + "/launch.json", a.dir + "/state.json", a.dir + "/socket", a.LogPath} {
		f.awaitFile(path)
	}
	f.wantText("a second daemon", f.Muster("node", "run", "--data", f.node.Data).Run().Stderr, "another node is running")
	for _, harm := range []func() error{func() error { return nil }, func() error { return os.Truncate(talker.LogPath, 0) }} {
		f.must(harm())
		_, err = f.Client.SendMessage(f.Context(), api.NewMessage{To: "talker", Text: "hello"}, nil)
		f.must(err)
		f.awaitText(talker.LogPath, "hello")
	}
	f.wantText("the log", f.Muster("logs", "talker").Run().Stdout, "hello")
	f.releaseWithProof(f.spawn("new"))
	f.releaseWithProof(a)
}

func TestANodeThatCannotStartAgentsSaysWhyUntilItCan(t *testing.T) {
	f := newFleet(t, startBy(`mkdir work; cd work; exec "$@" --check-every 200ms`))
	a := f.spawn("w")

	f.must(os.Remove(f.Path("work")))
	f.awaitUnready("cwd")
	f.must(os.Mkdir(f.Path("work"), 0o700))
	f.AwaitReady(f.node)

	var before unix.Rlimit // A limit on the size of files stands in for a full disk.
	f.must(unix.Prlimit(f.node.PID(), unix.RLIMIT_FSIZE, nil, &before))
	f.must(unix.Prlimit(f.node.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: before.Max}, nil))
	f.awaitUnready("data directory")
	f.releaseWithProof(a)
	f.must(unix.Prlimit(f.node.PID(), unix.RLIMIT_FSIZE, &before, nil))
	f.AwaitReady(f.node)
	f.releaseWithProof(f.spawn("again"))
}

func TestASpawnThatMeetsAFullDiskIsRetryableAndRunsNothing(t *testing.T) {
	f := newFleet(t)
	f.must(unix.Prlimit(f.node.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: 1}, nil))
	in := rig.Script("w", "touch "+f.Path("ran"))
	in.Node = f.node.Name
	_, err := f.Client.Spawn(f.Context(), in, nil)
	if failure, _ := errors.AsType[*fault.Error](err); failure == nil || !failure.Retryable {
		t.Errorf("the spawn gave %+v", err)
	}
	if _, err := os.Stat(f.Path("ran")); err == nil {
		t.Error("it ran")
	}
	f.awaitUnready("data directory")
}

func TestANodeOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	f := &fleet{Workspace: rig.Start(t)}
	f.node = f.NewNode("alpha")
	startBy(`mkfifo log; true <log & exec "$@" 2>log`)(f)
	f.node.Start()
	f.AwaitReady(f.node)
	f.releaseWithProof(f.spawn("w"))
}

func TestAnOrphanThatHidesIsFoundWithoutItsShim(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("needs setsid(1)")
	}
	f := newFleet(t)
	a := agent{Spawned: f.Spawn("w", `(env -i setsid sh -c 'echo "$$ ready" >hidden; exec sleep 3600' &); exec sleep 3600`)}
	f.awaitText(f.Path("hidden"), "ready")
	text, err := os.ReadFile(f.Path("hidden"))
	f.must(err)
	var pid int
	_, err = fmt.Sscan(string(text), &pid)
	f.must(err)
	a.child, err = proc.Identify(pid)
	f.must(err)
	for pid, command := range f.Survivors() {
		if strings.Contains(command, " shim ") {
			f.KillPID(pid)
		}
	}
	f.releaseWithProof(a)
}

func TestAnAgentInheritsWhatTheManualListsAndNoMore(t *testing.T) {
	blocked := ""
	if exec.CommandContext(t.Context(), "env", "--block-signal=USR2", "true").Run() == nil {
		blocked = "env --block-signal=USR2,CHLD,WINCH "
	}
	f := newFleet(t, startBy(`trap "" HUP INT QUIT PIPE TSTP TTIN TTOU USR1; umask 027; ulimit -Sn 200; exec 7>leak
		export SECRET=1 HTTPS_PROXY=http://127.0.0.1:1 no_proxy=example.com; exec `+blocked+`"$@" --harness sleep=sleep`))
	spawned, err := f.Client.Spawn(f.Context(), api.SpawnInput{Name: "w", Harness: "sleep", Args: []string{"3600"}, StableMs: new(int64(200))}, nil)
	f.must(err)
	read := func(name string) string {
		text, err := os.ReadFile(fmt.Sprint("/proc/", spawned.PID, "/", name))
		f.must(err)
		return string(text)
	}
	for _, want := range []string{"SigBlk:\t0000000000000000", "SigIgn:\t0000000000000000", "Umask:\t0027"} {
		f.wantText("its status", read("status"), want)
	}
	f.wantText("its limits", strings.Join(strings.Fields(read("limits")), " "), "Max open files 200 ")
	f.Eventually("it to have only the standard descriptors", func() bool { // As it starts, it opens files of its own.
		open, err := os.ReadDir(fmt.Sprint("/proc/", spawned.PID, "/fd"))
		return err == nil && len(open) == syscall.Stderr+1
	})
	manual, err := os.ReadFile("../../docs/nodes.md")
	f.must(err)
	for entry := range strings.SplitSeq(strings.TrimSuffix(read("environ"), "\x00"), "\x00") {
		if name, _, _ := strings.Cut(entry, "="); !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("it has %s, which the manual does not list", name)
		}
	}
	f.wantText("its environment", read("environ"), "HTTPS_PROXY=http://127.0.0.1:1")
}

func TestAnAgentTrustsTheAuthorityThatItsNodeDoes(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.UseTLS()
	f := &fleet{Workspace: r.Serve().Workspace("test")}
	authority, err := os.ReadFile(r.Path("cert.pem"))
	f.must(err)
	f.node = f.Node("alpha", "--ca-file", filepath.Base(r.WriteFile("authority.pem", string(authority))))
	f.must(os.Remove(r.Path("authority.pem")))
	f.Spawn("w", "cd /; exec "+rig.Binary(t)+" agents")
	if exit := f.AwaitExit("w"); exit.ExitCode == nil || *exit.ExitCode != 0 {
		t.Errorf("exit = %+v", exit)
	}
}

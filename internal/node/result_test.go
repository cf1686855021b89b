package node

import (
	"strings"
	"testing"

	"github.com/muster/muster/api"
)

func TestResultFile(t *testing.T) {
	const most = api.MaxResultBytes
	letters := func(n string) string { return `head -c ` + n + ` /dev/zero | tr '\0' a` }
	p := newRig(t, shell()).up()
	for _, c := range []struct {
		name, script, result, problem string
		cut                           bool
	}{
		{name: "none", script: `true`},
		{name: "exact", script: `printf ' a\r\n\tb\n\n' >"$MUSTER_RESULT"`, result: " a\r\n\tb\n\n"},
		{name: "renamed", script: `echo done >"$MUSTER_RESULT.tmp"; mv "$MUSTER_RESULT.tmp" "$MUSTER_RESULT"`, result: "done\n"},
		{name: "failed", script: `echo why >"$MUSTER_RESULT"; exit 3`, result: "why\n"},
		{name: "longest", script: letters("65536") + ` >"$MUSTER_RESULT"`, result: strings.Repeat("a", most)},
		{name: "too-long", script: letters("1000000") + ` >"$MUSTER_RESULT"`, result: strings.Repeat("a", most), cut: true},
		{name: "cut-in-a-character", script: `{ ` + letters("65534") + `; printf '\342\202\254'; } >"$MUSTER_RESULT"`, result: strings.Repeat("a", most-2), cut: true},
		{name: "latin-1", script: `printf 'caf\351!' >"$MUSTER_RESULT"`, result: "caf\uFFFD!", problem: "not UTF-8"},
		{name: "link", script: `echo secret >"$MUSTER_RESULT.other"; ln -s "$MUSTER_RESULT.other" "$MUSTER_RESULT"`, problem: "symbolic link"},
		{name: "linked-folder", script: `echo secret >"$MUSTER_RESULT"; d=${MUSTER_RESULT%/*}; mv "$d" "$d.other"; ln -s "$d.other" "$d"`, problem: "folder was replaced"},
		{name: "pipe", script: `mkfifo "$MUSTER_RESULT"`, problem: "not a regular file"},
		{name: "folder", script: `mkdir "$MUSTER_RESULT"`, problem: "not a regular file"},
	} {
		p.spawn(script(c.name, c.script))
		exit := p.exit()
		if exit.Result != c.result {
			t.Errorf("%s: the result is %.40q of %d bytes, want %.40q of %d", c.name, exit.Result, len(exit.Result), c.result, len(c.result))
		}
		equal(t, c.name+": cut", exit.ResultCut, c.cut)
		equal(t, c.name+": has a problem", exit.ResultProblem != "", c.problem != "")
		contains(t, c.name+": problem", exit.ResultProblem, c.problem)
	}
}

func TestNeedsFile(t *testing.T) {
	p := newRig(t, shell()).up()
	in := script("w", `cat "$MUSTER_NEEDS" >"$MUSTER_RESULT"`)
	in.Needs = []byte(`{"implement":{"result":"done"}}`)
	p.spawn(in)
	equal(t, "result", p.exit().Result, string(in.Needs))
}

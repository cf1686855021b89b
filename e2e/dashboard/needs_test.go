package dashboard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/browser"
	"github.com/muster/muster/internal/testing/rig"
)

func TestOfTwoPeopleWhoAnswerAtOnceOneWinsAndTheOtherIsTold(t *testing.T) {
	t.Parallel()
	f, first := openTalkers(t, "w1")
	first.Visit("needs")
	first.Sees("main", "Nothing needs you")
	question := f.block("w1", "run make deploy")
	first.Until("document.title.startsWith('(1) ')")
	second := browser.Open(t, f.Server.URL)
	second.SignIn(f.Key)
	second.Sees("h1", "Needs you") // It is the first view, now that it is not empty.

	// Each page holds its answer back until both have pressed.
	people := map[string]*browser.Page{api.Allow: first, api.Deny: second}
	for answer, p := range people {
		p.Eval(`(() => {
			const [fetch, gate] = [window.fetch, new Promise(open => window.letGo = open)];
			window.fetch = async (url, options) => (options.method === "POST" && await gate, fetch(url, options));
		})()`)
		p.Sees(cardOf(question), "w1 asks for permission", "make deploy", "on alpha", "team=web")
		pressOn(p, question, answer)
		p.Sees(".cover", "Sending")
	}
	first.Eval("letGo()")
	second.Eval("letGo()")

	won := f.lastResult("w1")
	told := map[string]string{api.Allow: "Allowed", api.Deny: "Denied"}[won]
	if told == "" {
		t.Fatalf("the agent was answered %q", won)
	}
	for answer, p := range people {
		if answer != won {
			p.Sees(".cover.warn", "Your answer was not used", told+" by ")
			pressOn(p, question, "cover")
		}
		p.Sees("main", "Nothing needs you")
		p.Until("!document.title.startsWith('(')")
	}
}

func TestNothingMovesUnderAFingerThatIsAboutToAllow(t *testing.T) {
	t.Parallel()
	f, p := openTalkers(t, "w1", "w2", "w3")
	p.Phone()
	p.Visit("needs")
	above, aimedAt := f.block("w1", "run ls"), f.block("w2", "run make test")
	p.Sees(ready(aimedAt, "allow"))
	place := fmt.Sprintf("JSON.stringify(document.querySelector('%s [data-key=allow]').getBoundingClientRect())", cardOf(aimedAt))
	before := p.Eval(place)

	// No pointer is over the page, as with a finger in the air.
	_, err := f.Client.Answer(f.Context(), above, api.AnswerInput{Answer: api.Deny}, nil)
	f.check(err)
	below := f.block("w3", "ask Which database?")
	p.Sees(cardOf(above)+" .cover", "No longer asked", "Denied by ")
	p.Sees(ready(below, "reply"))
	if after := p.Eval(place); after != before {
		t.Errorf("Allow has moved from %s to %s", before, after)
	}
	p.Inspect("needs-questions")

	// When the reader does move it, a press that follows at once is not taken.
	p.Until(fmt.Sprintf("(both => both.every(Boolean) && !both.forEach(button => button.click()))([%q, %q].map(s => document.querySelector(s)))",
		ready(above, "cover"), ready(aimedAt, "allow")))
	p.Gone(cardOf(above))
	pressOn(p, aimedAt, "deny")
	p.Fill(cardOf(below)+" input", "the one for tests")
	pressOn(p, below, "reply")
	if second, third := f.lastResult("w2"), f.lastResult("w3"); second != api.Deny || third != "the one for tests" {
		t.Errorf("the agents were answered %q and %q", second, third)
	}
}

func TestAnAgentCannotDisguiseItsCommandOrChangeThePage(t *testing.T) {
	t.Parallel()
	const markup = "<img src=x onerror=alert(1)><b>bold</b>"
	// Each disguise is as printf takes it, and then as the page must show it, with its labels in brackets.
	disguises := [][2]string{
		{markup, markup},
		{`rm -r a\rls`, "rm -r a[carriage return]ls"},
		{`\033]0;title\007\033[2K\033[8mhidden\033[0m`, "[escape]]0;title[U+0007][escape][2K[escape][8mhidden[escape][0m"},
		{`cat \342\200\256txt.hs\342\200\254 \342\200\217`, "cat [U+202E]txt.hs[U+202C] [U+200F]"},
		{`r\342\200\213\342\200\213m\302\240\363\240\201\201\343\205\244`, "r[U+200B × 2]m[U+00A0][U+E0041][U+3164]"},
		{`curl ex\320\260mple.test`, "curl ex[U+0430]mple.test"},
		{`ls%3000s; rm -r b`, "ls[3,000 blanks]; rm -r b"},
		{"ls" + strings.Repeat(`\n `, 200) + "rm -r c", "ls\n[199 blank lines]\n rm -r c"},
		{`mv \327\220 \327\221`, "mv \u05d0 \u05d1"},
	}
	var printed, shown []string
	for _, d := range disguises {
		printed, shown = append(printed, d[0]), append(shown, d[1])
	}
	f, p := openTalkers(t, "w1")
	question := f.block("w1", "run "+strings.Join(printed, `\n`))
	const elements = "main :is(img, b, script)"

	p.Phone()
	p.Visit("needs")
	p.Sees(ready(question, "allow"))
	p.Sees(".caution", "hidden characters")
	p.Eval("window.text = document.querySelector('.asked .text')")
	if got := p.Eval("[...text.childNodes].map(n => n.tagName ? `[${n.textContent}]` : n.data).join('')"); got != strings.Join(shown, "\n") {
		t.Errorf("the question is shown as\n%s\nand not as\n%s", got, strings.Join(shown, "\n"))
	}
	if p.Eval("text.scrollHeight <= text.clientHeight && text.scrollWidth <= text.clientWidth") != "true" {
		t.Error("part of the question is out of sight")
	}
	// Two words in Hebrew would swap places in ordinary text, and so seem to move the other file.
	if p.Eval(`(() => {
		const left = (back) => { const r = new Range(), n = text.lastChild; r.setStart(n, n.length - back); r.setEnd(n, n.length - back + 1); return r.getBoundingClientRect().left };
		return left(3) < left(1);
	})()`) != "true" {
		t.Error("the arguments are drawn in the wrong order")
	}
	p.Lacks(elements)
	p.Inspect("needs-disguise")

	p.Activate(".question h3 a")
	p.Sees(".screen", "rm -r c")
	p.Sees(".log", markup)
	p.Sees(".steps", markup)
	p.Sees(".question .text", "carriage return")
	p.Lacks(elements)
	if text := p.Eval("document.title + document.body.textContent"); strings.ContainsAny(text, "\x1b\a\r\u202e\u200f") {
		t.Errorf("the page holds control characters: %q", text)
	}
	if title := p.Eval("document.title"); strings.Contains(title, "title") {
		t.Errorf("the agent has set the title to %q", title)
	}
}

func TestFailedJobsAndLostNodesNeedYou(t *testing.T) {
	t.Parallel()
	f, p := openTalkers(t, "w1")
	// A headless browser shows no notifications, so the page is given a way to make them that keeps their titles.
	p.Eval(`window.notified = [], document.hasFocus = () => false,
		window.Notification = class { static permission = "granted"; static requestPermission = () => "granted"; constructor(title) { notified.push(title) } }, 0`)
	p.Visit("needs")
	p.Click(".switch")
	p.Sees(".switch[aria-checked=true]")
	p.Visit("nodes")
	question := f.block("w1", "run make deploy")
	p.Until("notified.includes('w1 asks for permission')")
	_, err := f.Client.SubmitJob(f.Context(), api.JobInput{Key: "nightly", Spawn: rig.Script("", "exit 7")})
	f.check(err)
	p.Until("notified.includes('Job nightly failed')")
	f.node.Stop()

	p.Visit("needs")
	p.Sees(".troubles li", "nightly", "status 7")
	p.Sees(".troubles li", "alpha", "Offline")
	p.Sees(cardOf(question)+" .cover", "Its node is offline")
	p.Until("document.title.startsWith('(3) ')")
	p.Inspect("needs-trouble")
	p.Activate("[data-key^=dismiss]")
	p.Until("document.title.startsWith('(2) ')")

	f.node.Start()
	pressOn(p, question, "allow")
	if got := f.lastResult("w1"); got != api.Allow {
		t.Errorf("the agent was answered %q", got)
	}
}

func TestAnUnattendedPageStaysSmall(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	for i := range 25 {
		_, err := w.Client.EnrolNode(w.Context(), api.NewNode{Name: fmt.Sprint("node-", i)})
		must(t, err)
	}
	ask := func(key string, approvals int) {
		in := api.WorkflowInput{Key: key}
		for i := range approvals {
			in.Jobs = append(in.Jobs, api.JobInput{Key: fmt.Sprint("gate", i), Approval: true, Spawn: rig.Script("", "true")})
		}
		_, err := w.Client.SubmitWorkflow(w.Context(), in)
		must(t, err)
		p.Sees(".question", fmt.Sprintf("%s/gate%d", key, approvals-1))
	}
	p.SignIn(w.Key)
	p.Visit("needs")
	ask("standing", 1)
	p.Sees("footer", "And 5 more")
	p.Until("document.title.startsWith('(26) ')")
	for _, key := range []string{"first", "second"} {
		ask(key, 26)
		_, err := w.Client.CancelWorkflow(w.Context(), key, api.CancelInput{})
		must(t, err)
	}
	p.Gone(".question", "first/")
	p.Sees(".question:not(.over)", "standing/")
}

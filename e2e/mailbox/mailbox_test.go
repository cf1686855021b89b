// Package mailbox_test reads mailboxes and sends messages through the real binary.
package mailbox_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func identity(w *rig.Workspace, name string) *client.Client {
	made, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: name})
	if err != nil {
		w.T.Fatal(err)
	}
	return w.Server.Client(made.Token)
}

func waiting(w *rig.Workspace, c *client.Client) []api.Delivery {
	page, err := c.Deliveries(w.Context(), client.DeliveryQuery{})
	if err != nil {
		w.T.Fatal(err)
	}
	return page
}

func send(w *rig.Workspace, to, text string) api.SentMessage {
	sent, err := w.Client.SendMessage(w.Context(), api.NewMessage{To: to, Text: text}, nil)
	if err != nil {
		w.T.Fatal(err)
	}
	return sent
}

// listener starts an agent that copies its input to a file. await returns the
// file's lines once it holds a text.
func listener(w *rig.Workspace, name, first string) (await func(text string) []string) {
	path := w.Path(name + ".input")
	w.Spawn(name, fmt.Sprintf("%s\nexec cat >%q", first, path))
	return func(text string) (lines []string) {
		w.T.Helper()
		w.Eventually(name+" to be given "+text, func() bool {
			got, _ := os.ReadFile(path)
			lines = strings.Split(strings.TrimSpace(string(got)), "\n")
			return strings.Contains(string(got), text)
		})
		return lines
	}
}

func TestMailSurvivesAKillAndARebuild(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	boss, ctx := identity(w, "boss"), w.Context()
	_, err := boss.Spawn(ctx, rig.Script("w1", "exec sleep 600"), nil)
	must(t, err)
	_, err = boss.Release(ctx, api.ReleaseInput{Name: "w1"}, nil)
	must(t, err)

	before := waiting(w, boss)
	var reasons []string
	for _, d := range before {
		reasons = append(reasons, d.Reason)
	}
	if want := []string{"invocation.completed", "agent.exited", "invocation.completed"}; !slices.Equal(reasons, want) {
		t.Fatalf("the caller got %q, want %q", reasons, want)
	}
	if shared := waiting(w, w.Client); len(shared) != 0 {
		t.Errorf("the workspace key got another caller's mail: %+v", shared)
	}
	if err := w.Client.Ack(ctx, before[0].ID); !errors.Is(err, fault.DeliveryNotFound) {
		t.Errorf("acknowledging in another's mailbox gave %v", err)
	}

	w.Server.Kill()
	w.Server.Start()
	if after := waiting(w, boss); !reflect.DeepEqual(after, before) {
		t.Fatalf("after a kill the mailbox is %+v, want %+v", after, before)
	}

	must(t, errors.Join(boss.Ack(ctx, before[1].ID), boss.Ack(ctx, before[1].ID)))
	w.Server.Kill()
	must(t, os.RemoveAll(filepath.Join(w.Server.Data, "projections")))
	w.Server.Start()
	if after := waiting(w, boss); !reflect.DeepEqual(after, []api.Delivery{before[0], before[2]}) {
		t.Fatalf("after a rebuild the mailbox is %+v, want all but the acknowledged one", after)
	}
	must(t, boss.AckThrough(ctx, before[2].ID))
	inbox, err := boss.Inbox(ctx)
	if acks := w.Events(events.TypeMailboxAcknowledged); err != nil || inbox.Waiting != 0 || len(acks) != 2 {
		t.Errorf("%d wait (%v), after %d acknowledgements in the log; want 0 after 2", inbox.Waiting, err, len(acks))
	}
}

func TestNoExitIsMissedAcrossKillsOfTheServer(t *testing.T) {
	t.Parallel()
	const rounds, each = 3, 10
	w := rig.Start(t)
	w.Node("alpha")
	ctx, got := w.Context(), make(chan []string, 1)
	go func() {
		var ids []string
		defer func() { got <- ids }()
		for d, err := range w.Client.FollowDeliveries(ctx) {
			if err == nil {
				err = w.Client.Ack(ctx, d.ID)
			}
			if err != nil {
				t.Error(err)
				return
			}
			if d.Event.Type() == events.TypeAgentExited {
				if ids = append(ids, d.Event.ID); len(ids) == rounds*each {
					return
				}
			}
		}
	}()
	for round := range rounds {
		for i := range each {
			in := rig.Script(fmt.Sprint("w", round, "-", i), "exit 0")
			in.Queue = true
			_, err := w.Client.StartSpawn(ctx, in, nil)
			if err != nil {
				t.Error(err)
			}
		}
		w.AwaitExit(fmt.Sprint("w", round, "-0"))
		w.Server.Kill()
		w.Server.Start()
	}
	ids := <-got
	var want []string
	for _, e := range w.Events(events.TypeAgentExited) {
		want = append(want, e.ID)
	}
	if !slices.Equal(ids, want) {
		t.Errorf("the mailbox gave the exits %q, and the log has %q", ids, want)
	}
}

func TestMessagesReachAnAgentOnceThoughBothSidesRestart(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	node := w.Node("alpha")
	await := listener(w, "w1", "")
	if got := w.Muster("dm", "w1", "héllo $(id) <b>").Run(); got.Status != 0 {
		t.Fatalf("muster dm: %+v", got)
	}
	w.AwaitType(events.TypeMailboxAcknowledged, events.Cursor{})

	node.Kill()
	want := []string{"Message from muster:workspace: héllo $(id) <b>"}
	for i := range 80 { // more than a window
		send(w, "w1", fmt.Sprint("number ", i))
		want = append(want, fmt.Sprint("Message from muster:workspace: number ", i))
	}
	node.Start()
	await("number 1\n")
	w.Server.Kill()
	must(t, os.RemoveAll(filepath.Join(w.Server.Data, "projections")))
	w.Server.Start()
	_, err := identity(w, "boss").SendMessage(w.Context(), api.NewMessage{To: "@w1", Text: "last"}, nil)
	must(t, err)
	if got, want := await("last\n"), append(want, "Message from boss: last"); !slices.Equal(got, want) {
		t.Errorf("the agent was given %q, want %q", got, want)
	}
}

func TestHostedCallerIsToldOfItsChild(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	await := listener(w, "parent", fmt.Sprintf("%q spawn sh --name child --stable 0 -- -c 'exec sleep 600'", rig.Binary(t)))
	await("spawn of child")
	_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "child"}, nil)
	must(t, err)
	got := await("child exited")
	if len(got) != 2 || !strings.HasPrefix(got[0], "[muster] spawn of child completed (inv_") || !strings.HasPrefix(got[1], "[muster] child exited: released, signal SIGTERM (agt_") {
		t.Errorf("the parent was given %q", got)
	}
}

func TestMessagesAreCheckedAndSentOnce(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	boss, ctx := identity(w, "boss"), w.Context()
	keyed := &client.MessageOptions{IdempotencyKey: "k1"}
	first, err := w.Client.SendMessage(ctx, api.NewMessage{To: " boss ", Text: "hello"}, keyed)
	must(t, err)
	w.Server.Kill()
	w.Server.Start()
	if again, err := w.Client.SendMessage(ctx, api.NewMessage{To: "boss", Text: "hello"}, keyed); err != nil || again != first {
		t.Errorf("the repeat gave %+v, %v; want %+v", again, err, first)
	}
	for _, c := range []struct {
		in   api.NewMessage
		opts *client.MessageOptions
		want fault.Code
	}{
		{api.NewMessage{To: "boss", Text: "other"}, keyed, fault.IdempotencyKeyReused},
		{api.NewMessage{Text: "hello"}, nil, fault.InvalidRequest},
		{api.NewMessage{To: "boss", Text: " \n"}, nil, fault.InvalidRequest},
		{api.NewMessage{To: "boss", Text: "hello", Mode: "shout"}, nil, fault.InvalidRequest},
		{api.NewMessage{To: "boss", Text: strings.Repeat("x", api.MaxMessageBytes+1)}, nil, fault.TooLarge},
		{api.NewMessage{To: "nobody", Text: "hello"}, nil, fault.AgentNotFound},
		{api.NewMessage{To: "workspace", Text: "hello"}, nil, fault.AgentNotFound},
		{api.NewMessage{To: "self", Text: "hello"}, nil, fault.AgentNotFound},
	} {
		if _, err := w.Client.SendMessage(ctx, c.in, c.opts); !errors.Is(err, c.want) {
			t.Errorf("%.60v gave %v, want %s", c.in, err, c.want)
		}
	}
	largest := send(w, first.RecipientID, strings.Repeat("<", api.MaxMessageBytes))
	if got := waiting(w, boss); len(got) != 2 || got[0].Message.ID != first.ID || got[0].Message.Text != "hello" || got[1].ID != largest.ID {
		t.Errorf("the mailbox has %.200v", got)
	}

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.Server.URL+"/v1/deliveries/"+first.ID+"/defer", nil)
	must(t, err)
	req.Header.Set("Authorization", "Bearer "+w.Key)
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusNotImplemented {
		t.Errorf("defer gave %s", resp.Status)
	}
}

func TestDeliveriesCommand(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Spawn("w1", "read line; exit 7")
	w.AwaitExit(send(w, "w1", "go").RecipientID)
	first := waiting(w, w.Client)[0]
	if got := w.Muster("deliveries", "ack", first.ID).Run(); got.Status != 0 {
		t.Fatalf("muster deliveries ack: %+v", got)
	}
	if got := w.Muster("deliveries", "--ack").Run(); strings.Count(got.Stdout, "\n") != 1 || !strings.Contains(got.Stdout, "w1 exited: crashed, status 7") {
		t.Errorf("muster deliveries --ack: %+v", got)
	}
	if got := w.Muster("deliveries").Run(); got.Stdout != "" || !strings.Contains(got.Stderr, "empty") {
		t.Errorf("muster deliveries: %+v", got)
	}
	if got := w.Muster("dm", "w1", "too late").Run(); got.Status != 1 || !strings.Contains(got.Stderr, "not on the roster") {
		t.Errorf("muster dm to an agent that has exited: %+v", got)
	}
	follower := w.Muster("deliveries", "--follow", "--json").Start()
	w.Spawn("w2", "exec sleep 600")
	follower.AwaitOutput("spawn of w2 completed")
}

func TestAgentThatDoesNotReadHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	node := w.Node("alpha")
	w.Spawn("deaf", "exec sleep 600")
	await := listener(w, "w1", "")
	node.Kill() // so that the whole backlog meets one new link
	large := strings.Repeat("x", api.MaxMessageBytes)
	for range 40 {
		send(w, "deaf", large)
	}
	send(w, "w1", large)
	send(w, "w1", "last")
	node.Start()
	if got := await("last\n"); len(got) != 2 || !strings.HasSuffix(got[0], ": "+large) {
		t.Errorf("the agent was given %.80q", got)
	}
	if released, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "deaf"}, nil); err != nil || !released.Confirmed {
		t.Errorf("releasing the agent with a backlog gave %+v, %v", released.ReleaseOutput, err)
	}
}

package steering_test

import (
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/testing/rig"
)

func TestWhySaysWhoAnsweredAttachedAndReleased(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	startTalker(t, w)
	as := func(name string, scopes ...string) *client.Client {
		key, err := w.Client.CreateKey(w.Context(), api.NewKey{Name: name, Scopes: scopes})
		must(t, err)
		return w.Server.Client(key.Token)
	}
	_, err := w.Client.StartPrompt(w.Context(), "w1", api.PromptInput{Text: "run true"}, nil)
	must(t, err)
	question := onlyQuestion(t, w)
	_, err = as("alice", api.ScopeSteer).Answer(w.Context(), question.ID, api.AnswerInput{Answer: api.Deny}, nil)
	must(t, err)
	viewer, err := as("bob", api.ScopeSteer, api.ScopeLogs).Attach(w.Context(), "w1", &client.AttachOptions{ReadOnly: true})
	must(t, err)
	viewer.Close()
	_, err = as("carol", api.ScopeRelease).Release(w.Context(), api.ReleaseInput{Name: "w1"}, nil)
	must(t, err)
	muster(t, w, 0, []string{"why", "w1"},
		"The key alice answered "+question.ID+` with "deny"`, "The key bob was let at the terminal", "The key carol asked for the release")
}

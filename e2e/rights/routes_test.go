// Package rights_test holds the real binary to what each token may do, and to how soon one ends.
package rights_test

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nats-io/nats.go"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/keys"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/rightstest"
	"github.com/muster/muster/internal/testing/servertest"
)

//go:embed testdata/routes.txt
var table string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readTable returns the tokens that each row admits, with groups expanded.
func readTable(t *testing.T) map[string][]string {
	rows, groups := map[string][]string{}, map[string][]string{}
	for line := range strings.Lines(table) {
		left, right, found := strings.Cut(line, " = ")
		if !found || strings.HasPrefix(line, "#") {
			continue
		}
		var tokens []string
		for word := range strings.FieldsSeq(right) {
			if group, known := groups[word]; known {
				tokens = append(tokens, group...)
			} else {
				tokens = append(tokens, word)
			}
		}
		switch left = strings.TrimSpace(left); {
		case strings.HasPrefix(left, "@"):
			groups[left] = tokens
		case rows[left] != nil:
			t.Errorf("%s has two rows", left)
		default:
			rows[left] = tokens
		}
	}
	return rows
}

func TestEveryRouteHasARow(t *testing.T) {
	t.Parallel()
	listed := map[string]bool{}
	for row := range readTable(t) {
		words := strings.Fields(strings.Replace(row, "WEBSOCKET", http.MethodGet, 1))
		listed[strings.Join(words[:min(len(words), 2)], " ")] = true
	}
	delete(listed, "NATS")
	s := servertest.Start(t)
	for _, route := range s.Routes() {
		// Relaycast's chat routes are there only to say that muster does not have them.
		if !listed[route.Pattern] && (route.Status != http.StatusNotImplemented || !route.Access.Public) {
			t.Errorf("testdata/routes.txt does not say who may call %s", route.Pattern)
		}
		delete(listed, route.Pattern)
	}
	for pattern := range listed {
		t.Errorf("testdata/routes.txt has a row for %s, which is not served", pattern)
	}
}

func TestEveryRouteAgainstEveryToken(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	tokens := everyToken(t, w)
	rows := readTable(t)
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		for _, name := range rows[row] {
			if _, known := tokens[name]; !known && name != "*" {
				t.Errorf("%s names the token %s, and there is none", row, name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(tokens)) {
			refusal := try(t, w, row, tokens[name])
			switch wanted := slices.Contains(rows[row], name) || rows[row][0] == "*"; {
			case wanted && refusal != nil:
				t.Errorf("%s refuses %s: %v", row, name, refusal)
			case !wanted && refusal == nil:
				t.Errorf("%s admits %s", row, name)
			}
		}
	}
}

// everyToken returns one token of each kind that testdata/routes.txt names.
func everyToken(t *testing.T, w *rig.Workspace) map[string]string {
	ctx := w.Context()
	tokens := map[string]string{"none": "", "admin": w.Server.AdminToken, "guessed": w.Key[:len(w.Key)-8] + "00000000"}
	key := func(in api.NewKey) {
		made, err := w.Client.CreateKey(ctx, in)
		must(t, err)
		tokens[in.Name] = made.Token
	}
	observer := func(in api.NewObserverToken) {
		made, err := w.Client.CreateObserverToken(ctx, in)
		must(t, err)
		tokens[in.Name] = made.Token
	}
	for _, scope := range keys.Scopes() {
		key(api.NewKey{Name: "key/" + scope, Scopes: []string{scope}})
		if strings.HasSuffix(scope, ":read") {
			observer(api.NewObserverToken{Name: "observer/" + scope, Scopes: []string{scope}})
		}
	}
	key(api.NewKey{Name: "key/harness", Limits: events.KeyLimits{Harnesses: []string{"sh"}}})
	key(api.NewKey{Name: "key/label", Limits: events.KeyLimits{Labels: events.Labels{"team": "red"}}})
	key(api.NewKey{Name: "key/no-nats", NoNATS: true})
	observer(api.NewObserverToken{Name: "observer/no-nats", Scopes: []string{api.ScopeStream}, NoNATS: true})

	for _, name := range []string{"revoked", "replaced", "overlapping", "expired"} {
		key(api.NewKey{Name: name})
	}
	_, replaceErr := w.Client.RotateKey(ctx, "replaced", api.KeyRotation{})
	rotated, overlapErr := w.Client.RotateKey(ctx, "overlapping", api.KeyRotation{OverlapMs: time.Hour.Milliseconds()})
	must(t, errors.Join(replaceErr, overlapErr, w.Client.RevokeKey(ctx, "revoked")))
	tokens["key"] = rotated.Token
	var expired api.Key
	w.Eventually("a key that is about to expire", func() bool { // On a slow machine its expiry may come before the request does.
		var err error
		expired, err = w.Client.RotateKey(ctx, "expired", api.KeyRotation{ExpiresAt: events.At(time.Now().Add(300 * time.Millisecond))})
		return err == nil
	})
	tokens["expired"] = expired.Token

	node, nodeErr := w.Client.EnrolNode(ctx, api.NewNode{Name: "idle"})
	enrolment, enrolmentErr := w.Client.CreateEnrolment(ctx, api.NewEnrolment{Name: "later"})
	consumer, consumerErr := w.Client.CreateConsumer(ctx, api.NewConsumer{Name: "puller"})
	identity, identityErr := w.Client.CreateIdentity(ctx, api.NewIdentity{Name: "boss"})
	must(t, errors.Join(nodeErr, enrolmentErr, consumerErr, identityErr))
	tokens["node"], tokens["enrolment"], tokens["consumer"], tokens["identity"] = node.Token, enrolment.Token, consumer.Token, identity.Token

	w.Node("alpha", "--config", w.WriteFile("node.toml", "[harness.own]\ncommand = [\"sh\"]\nallow_args = true\nrights = \"own\"\n"))
	tokens["agent"] = agentToken(t, w, w.Client, "sh", "wide")
	tokens["own"] = agentToken(t, w, w.Client, "own", "narrow")
	tokens["agent/spawn"] = agentToken(t, w, w.Server.Client(tokens["key/agents:spawn"]), "sh", "scoped")
	tokens["agent/label"] = agentToken(t, w, w.Server.Client(tokens["key/label"]), "sh", "labelled")
	w.Eventually("the key to expire", func() bool { return time.Now().After(expired.ExpiresAt.Time) })
	return tokens
}

// agentToken starts an agent, and returns the token that its process was given.
func agentToken(t *testing.T, w *rig.Workspace, spawner *client.Client, harness, name string) string {
	in := rig.Script(name, `echo "$MUSTER_TOKEN" >`+w.Path(name)+"; sleep 600")
	in.Harness = harness
	_, err := spawner.Spawn(w.Context(), in, nil)
	must(t, err)
	var written []byte
	w.Eventually(name+" to write its token", func() bool {
		written, _ = os.ReadFile(w.Path(name))
		return strings.HasSuffix(string(written), "\n")
	})
	return strings.TrimSpace(string(written))
}

var (
	wildcard   = regexp.MustCompile(`\{[\w.]+\}`)
	httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
)

// try returns how a row refuses a token, or nil if it lets it in. The request names nothing that exists, and its body
// is not JSON, so most routes that admit it then give another error.
func try(t *testing.T, w *rig.Workspace, row, token string) (refusal error) {
	words := append(strings.Fields(row), "", "")
	method, path, action, body := words[0], words[1], words[2], "?"
	switch {
	case method == "NATS":
		conn, err := rightstest.Dial(t, w.Server.NATSURL, nats.Token(token))
		if err == nil {
			conn.Close()
		} else if !errors.Is(err, nats.ErrAuthorization) {
			t.Fatal(err)
		}
		return err
	case method == "/":
		method, path = http.MethodGet, "/nowhere"
	case strings.HasSuffix(path, "/invoke"): // The action's scope is checked once the body has been read.
		body = "{}"
	}
	path = strings.NewReplacer("{$}", "", "{action}", cmp.Or(action, "absent")).Replace(path)
	url := w.Server.URL + wildcard.ReplaceAllString(path, "absent")
	header := http.Header{"Authorization": {"Bearer " + token}}

	var resp *http.Response
	if method == "WEBSOCKET" {
		conn, refused, err := websocket.Dial(w.Context(), url, &websocket.DialOptions{HTTPHeader: header})
		if err == nil {
			_ = conn.CloseNow()
			return nil
		} else if resp = refused; resp == nil {
			t.Fatal(err)
		}
	} else {
		req, err := http.NewRequestWithContext(w.Context(), method, url, strings.NewReader(body))
		must(t, err)
		req.Header = header
		resp, err = httpClient.Do(req)
		must(t, err)
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	must(t, err)
	switch resp.StatusCode {
	case http.StatusInternalServerError:
		t.Errorf("%s failed: %s", row, raw)
	case http.StatusUnauthorized, http.StatusForbidden:
		var reply struct{ Error *fault.Error }
		must(t, json.Unmarshal(raw, &reply))
		return reply.Error
	}
	return nil
}

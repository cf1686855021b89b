// Package token gives bearer tokens their form.
//
// A token is a prefix that names its kind, eight hex digits that route it to
// its workspace, and at least 96 secret bits. The route means that no index
// spans workspaces: any server can tell whose token it holds, and only that
// workspace can tell whether it is good. Prefixes and lengths are Relaycast's,
// because its clients test for them.
package token

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/muster/muster/events"
)

const routeDigits = 8

type form struct {
	kind   events.TokenKind
	prefix string
	digits int
}

var forms = []form{
	{events.TokenWorkspace, "rk_live_", 32},
	{events.TokenAgent, "at_live_", 32},
	{events.TokenNode, "nt_live_", 48},
	{events.TokenObserver, "ot_live_", 48},
	{events.TokenEnrolment, "et_live_", 48},
	{events.TokenConsumer, "ct_live_", 48},
}

// New forms a token from secret bytes.
func New(kind events.TokenKind, workspaceID string, secret [32]byte) string {
	for _, f := range forms {
		if f.kind == kind {
			return f.prefix + (Route(workspaceID) + hex.EncodeToString(secret[:]))[:f.digits]
		}
	}
	panic("token: no form for kind " + kind)
}

// Parse returns the kind that a token claims to be, and its route. A token that
// was cut short has a kind and no route.
func Parse(token string) (kind events.TokenKind, route string) {
	for _, f := range forms {
		if digits, ok := strings.CutPrefix(token, f.prefix); ok {
			if len(digits) != f.digits {
				return f.kind, ""
			}
			return f.kind, digits[:routeDigits]
		}
	}
	return "", ""
}

// Route is the part that all of a workspace's tokens share. No two workspaces have the same.
func Route(workspaceID string) string { return Hash(workspaceID)[:routeDigits] }

// Hash is the only form in which a token is stored.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

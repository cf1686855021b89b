// Package relaycast lets Relaycast's clients and Relay's brokers use muster as they are.
//
// It has the routes, sockets and formats that only they need, and tells a
// broker's reports from a caller's requests. Package broker, below it, translates
// the node link. The core knows of neither. docs/relaycast.md lists what is
// supported, and each deliberate difference.
package relaycast

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/server/nodelink"
	"github.com/muster/muster/internal/server/relaycast/broker"
)

// adapter is the state of the routes, which is not in any log.
type adapter struct {
	presence presence
	// writeTimeout is how long a socket's peer may take to read a frame.
	writeTimeout time.Duration
}

// Install adds Relaycast's routes to an API.
func Install(api *httpapi.API, writeTimeout time.Duration) {
	a := &adapter{writeTimeout: writeTimeout}
	api.Handle(slices.Concat(a.presenceRoutes(), a.streamRoutes(), a.directRoutes(), channelRoutes(), identityRoutes(), chatRoutes())...)
	api.Intercept(slices.Concat(a.reportRoutes(), []httpapi.Route{a.directLinkRoute(), statusAliasRoute()})...)
}

// Translate is a [nodelink.Config.Translate] for nodes that speak only Relaycast's frames.
func Translate(l *nodelink.Link, first []byte) nodelink.Translator {
	if !broker.Speaks(first) {
		return nil
	}
	store := l.Node.Workspace.Store()
	node, err := store.Node(l.Node.Principal.ID)
	if err != nil {
		l.Close("the node cannot be read") // untranslated, a broker would be sent what it must not be
		return nil
	}
	return broker.New(broker.Config{Node: node, Send: l.Send, Now: time.Now, IsNode: func(id string) bool {
		_, err := store.Node(id)
		return err == nil
	}})
}

package events

// Types of event about a workspace and its tokens.
const (
	TypeWorkspaceCreated Type = "workspace.created"
	TypeWriterStarted    Type = "writer.started"
	TypeTokenIssued      Type = "token.issued"
	TypeTokenRevoked     Type = "token.revoked"
)

func workspacePayloads() []Payload {
	return []Payload{
		new(WorkspaceCreated),
		new(WriterStarted),
		new(TokenIssued),
		new(TokenRevoked),
	}
}

// WorkspaceCreated is the first event of a log. Its id is the log's id.
type WorkspaceCreated struct {
	WorkspaceID string `json:"workspace_id"`
	Name        string `json:"name"`
	// Format is the version of the log's format.
	Format int `json:"format"`
}

// WriterStarted is the barrier that a server commits before it decides
// anything. It shuts out every commit that an earlier writer left in flight.
type WriterStarted struct {
	// Server names the muster server that now writes the log.
	Server  string `json:"server"`
	Version string `json:"version"`
	// Format is the version of the log's format from here on.
	Format int `json:"format"`
}

// TokenKind says what a token lets its holder do.
type TokenKind string

// The kinds of token.
const (
	// TokenWorkspace is a key. It may do anything in its workspace, unless it has scopes.
	TokenWorkspace TokenKind = "workspace"
	// TokenAgent acts as one roster entry, for as long as that is on the roster.
	TokenAgent TokenKind = "agent"
	// TokenNode links one node.
	TokenNode TokenKind = "node"
	// TokenObserver only reads.
	TokenObserver TokenKind = "observer"
	// TokenEnrolment is traded, once, for the token of one named node.
	TokenEnrolment TokenKind = "enrolment"
	// TokenConsumer pulls and acknowledges the events of one durable NATS consumer.
	TokenConsumer TokenKind = "consumer"
)

// TokenIssued records a workspace key, or the token of an observer, an enrolment or a consumer.
// For a known token id it replaces that token. The tokens of agents and nodes
// are in the events that register them.
type TokenIssued struct {
	TokenID string    `json:"token_id"`
	Kind    TokenKind `json:"kind"`
	// Name is a label, and for an enrolment token the name of its node.
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	// TokenHash is the SHA-256 of the token, in hex.
	TokenHash string `json:"token_hash"`
	// Scopes narrow a key or an observer, and Filters narrow what an observer may read.
	Scopes    []string        `json:"scopes,omitempty"`
	Filters   ObserverFilters `json:"filters,omitzero"`
	ExpiresAt Time            `json:"expires_at,omitzero"`
	// Grant is what the node of an enrolment token is given.
	Grant NodeGrant `json:"grant,omitzero"`
	// Limits and OldSecrets are a key's.
	Limits     KeyLimits   `json:"limits,omitzero"`
	OldSecrets []OldSecret `json:"old_secrets,omitempty"`
	// NoNATS keeps a key or an observer from subscribing on NATS.
	NoNATS bool `json:"no_nats,omitempty"`
}

// ObserverFilters narrow the events that an observer sees. An empty one lets all through.
type ObserverFilters struct {
	EventTypes   []string `json:"event_types,omitempty"`
	AgentIDs     []string `json:"agent_ids,omitempty"`
	CreatedAfter Time     `json:"created_after,omitzero"`
}

// TokenRevoked ends a token and the connections that use it.
type TokenRevoked struct {
	TokenID string `json:"token_id"`
}

// EventType implements [Payload].
func (*WorkspaceCreated) EventType() Type { return TypeWorkspaceCreated }

// EventType implements [Payload].
func (*WriterStarted) EventType() Type { return TypeWriterStarted }

// EventType implements [Payload].
func (*TokenIssued) EventType() Type { return TypeTokenIssued }

// EventType implements [Payload].
func (*TokenRevoked) EventType() Type { return TypeTokenRevoked }

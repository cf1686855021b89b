package events

// ActorAdmin is the [Cause.Actor] of a request that was made with the server's admin token.
const ActorAdmin = "admin"

// KeyLimits confine a key, and every agent that descends from it.
type KeyLimits struct {
	// Harnesses, if any are listed, are the only ones that it may start.
	Harnesses []string `json:"harnesses,omitzero"`
	// Labels are put on all that it starts. It sees and touches only what has every one of them.
	Labels Labels `json:"labels,omitzero"`
}

// OldSecret is a secret that a rotation replaced, and that works until its overlap ends.
type OldSecret struct {
	// TokenHash is the SHA-256 of the secret, in hex.
	TokenHash string `json:"token_hash"`
	Until     Time   `json:"until"`
}

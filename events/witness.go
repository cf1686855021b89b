package events

// TypeNodeCloned is the type of [NodeCloned].
const TypeNodeCloned Type = "node.cloned"

// Witness says whose word a node's is. An agent is tied to the witness that its node
// had when it registered. Only the same installation, or one that sees the same
// process table, can prove that its processes are gone.
type Witness struct {
	// MachineID is made up once for a data directory, and is copied with it.
	MachineID string `json:"machine_id,omitempty"`
	// Folder is a digest of the host and of the directory itself, which a copy does not share.
	// With MachineID it names an installation.
	Folder string `json:"folder,omitempty"`
	// Table is a digest of the boot, container and user whose processes the node can see.
	Table string `json:"table,omitempty"`
}

// NodeCloned says that a second daemon tried to link as a node whose link was alive, as
// happens when a data directory is copied. The first keeps the link, and the second exits.
type NodeCloned struct {
	NodeRef
	// Refused is the second daemon's witness.
	Refused Witness `json:"refused"`
}

// EventType implements [Payload].
func (*NodeCloned) EventType() Type { return TypeNodeCloned }

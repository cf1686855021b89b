package events

// Types of event about a node's harnesses.
const (
	TypeHarnessFailing   Type = "node.harness.failing"
	TypeHarnessRecovered Type = "node.harness.recovered"
)

func harnessPayloads() []Payload { return []Payload{new(HarnessFailing), new(HarnessRecovered)} }

// HarnessFailing says that spawns of one harness keep failing on a node, and that
// their input is not the cause. The node is then their last resort, but for a trial now and then.
type HarnessFailing struct {
	NodeRef
	// Capability is the harness, such as "spawn:claude".
	Capability string `json:"capability"`
	Detail     string `json:"detail"`
}

// HarnessRecovered says that an agent of a failing harness has lived on the node, which takes its usual place again.
type HarnessRecovered struct {
	NodeRef
	Capability string `json:"capability"`
}

// EventType implements [Payload].
func (*HarnessFailing) EventType() Type { return TypeHarnessFailing }

// EventType implements [Payload].
func (*HarnessRecovered) EventType() Type { return TypeHarnessRecovered }

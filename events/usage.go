package events

// Usage is what an agent, or one of its turns, used. A figure that is not known is absent.
type Usage struct {
	// CPUMs and PeakMemoryMB are those of the agent's whole family of processes.
	CPUMs        int64 `json:"cpu_ms,omitempty"`
	PeakMemoryMB int64 `json:"peak_memory_mb,omitempty"`
	// InputTokens, OutputTokens and CostUSD are the agent's own word. InputTokens includes those read from a cache.
	InputTokens  int64   `json:"input_tokens,omitempty"`
	OutputTokens int64   `json:"output_tokens,omitempty"`
	CostUSD      float64 `json:"cost_usd,omitempty"`
}

// Plus returns the usage of two pieces of work together. Its peak is the higher of the two.
func (u Usage) Plus(more Usage) Usage {
	return Usage{
		CPUMs: u.CPUMs + more.CPUMs, PeakMemoryMB: max(u.PeakMemoryMB, more.PeakMemoryMB),
		InputTokens: u.InputTokens + more.InputTokens, OutputTokens: u.OutputTokens + more.OutputTokens, CostUSD: u.CostUSD + more.CostUSD,
	}
}

package shim

import (
	"os"
	"strings"
)

// input writes the task and then deliveries to the agent, one at a time.
type input struct {
	// turn holds a token while the input is free. Taking it guards the fields below.
	turn  chan struct{}
	write func(text string) error
	// delivered is the last sequence number written.
	delivered uint64
}

func newInput() *input { return &input{turn: make(chan struct{}, 1)} }

// open gives the agent its task, and lets deliveries through once it is ready.
func (in *input) open(spec Spec, pipe *os.File, term *terminal, ready <-chan struct{}) {
	in.write = func(text string) error {
		_, err := pipe.WriteString(strings.TrimSuffix(text, "\n") + "\n")
		return err
	}
	if term != nil {
		in.write = term.enter
	}
	if spec.Task != "" {
		// A terminal program may discard what was typed before it was ready.
		if spec.TaskWhenReady || term != nil {
			<-ready
		}
		_ = in.write(spec.Task) // It fails only if the agent has closed its input or ended.
	}
	if spec.CloseStdin {
		pipe.Close()
	}
	<-ready
	in.turn <- struct{}{}
}

// deliver reports whether d has been written, now or before.
func (in *input) deliver(d delivery, abandoned <-chan struct{}) bool {
	select {
	case <-in.turn:
	case <-abandoned:
		return false
	}
	defer func() { in.turn <- struct{}{} }()
	if d.Seq > in.delivered && in.write(d.Text) == nil {
		in.delivered = d.Seq
	}
	return d.Seq <= in.delivered
}

package proc

import (
	"bufio"
	"os/exec"
	"testing"
)

// BenchmarkMeter measures 1,000 families of one parent and one child, as a daemon does at each heartbeat.
func BenchmarkMeter(b *testing.B) {
	var roots []int
	for range 1000 {
		// Both end when their input is closed.
		cmd := exec.Command("sh", "-c", "sh -c 'echo; read line'; true")
		input, _ := cmd.StdinPipe()
		output, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() {
			input.Close()
			_ = cmd.Wait()
		})
		if _, err := bufio.NewReader(output).ReadByte(); err != nil {
			b.Fatal(err)
		}
		roots = append(roots, cmd.Process.Pid)
	}
	var m Meter
	for b.Loop() {
		if err := m.Look(); err != nil {
			b.Fatal(err)
		}
		for _, root := range roots {
			if m.Below(root).MemoryBytes == 0 {
				b.Fatalf("the child of %d was not measured", root)
			}
		}
	}
}

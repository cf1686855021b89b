// Package entry turns the process into a shim if it was started as `muster shim DIR`. Import it for that effect.
//
// There is a shim for every agent, and it is the same binary as the server. If it waited for main, it would first
// run the initialisers of NATS, Pebble, Prometheus and the MCP SDK, and keep what they allocate. So it starts from
// an initialiser of its own. Go initialises packages in the order of their import paths, each once its imports
// allow. All of those libraries wait for net/http, and this package comes before that, as long as nothing that the
// shim imports needs net/http too. TestAShimStartsSmall holds it to that.
package entry

import (
	"fmt"
	"os"
	"syscall"

	"github.com/muster/muster/internal/node/shim"
)

func init() {
	if len(os.Args) != 3 || os.Args[1] != "shim" {
		return
	}
	stopSampler()
	// Initialisers are tied to the main thread, which would have to be woken each time that the shim has work.
	go func() {
		if err := shim.Main(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, "muster:", err)
			os.Exit(1)
		}
		syscall.Exit(0)
	}()
	select {}
}

// Command muster is the server, the node daemon and the command line of a
// control plane for fleets of AI coding agents.
package main

import (
	"os"

	"github.com/muster/muster/internal/cli"
)

func main() { os.Exit(cli.Main()) }

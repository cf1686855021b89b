package entry

import _ "unsafe" // for go:linkname

// natsStatFile is the file that the NATS server samples its own use of the processor from. Its initialiser for that
// runs before this package's, and goes on reading the file every second for as long as it can.
//
//go:linkname natsStatFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var natsStatFile string

// stopSampler lets a shim with nothing to do sleep. Otherwise a thousand of them would keep a good part of a core
// busy, and each would fill its heap with garbage.
//
// NATS offers no lock for its variable, and reads it next a second after the start, long after this write.
//
//go:norace
func stopSampler() { natsStatFile = "" }

package cli

import "runtime/debug"

// crashBySignal has a daemon that panics end by SIGABRT. By default Go exits with status 2,
// which muster gives to a mistake in the settings, and which its systemd units never restart.
func crashBySignal() { debug.SetTraceback("crash") }

package proc

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

// entry is a row of the process table.
type entry struct {
	id                ID
	parent            int
	session           int
	zombie, suspended bool
	// traits reads the process's environment and limits on first use.
	traits func() traits
}

// looks lets callers share a reading of the process table. A node that has lost
// its records looks for every agent at once.
var looks struct {
	// begun counts the readings.
	begun atomic.Int64
	mu    sync.Mutex
	table []entry
	err   error
}

// look returns the process table as it was at some time after the call. The caller must not change it.
func look() ([]entry, error) {
	before := looks.begun.Load()
	looks.mu.Lock()
	defer looks.mu.Unlock()
	if looks.begun.Load() == before {
		looks.begun.Add(1)
		looks.table, looks.err = list()
	}
	return looks.table, looks.err
}

// Table names the process table as the caller sees it. Two callers with the same
// name see the same processes: they share a boot, a container and a user. It is ""
// where the system does not tell one boot from another.
func Table() string {
	if bootID() == "" {
		return ""
	}
	return fmt.Sprint(bootID(), " ", container(), " ", os.Geteuid())
}

package daemon

import (
	"os"
	"runtime/debug"
	"time"
)

const (
	// tidyAfter is how long after the cluster has its files the agent economises.
	tidyAfter = 2 * time.Second
	// gcPercent trades a little CPU for a quarter less heap: an agent lives long, and mostly waits.
	gcPercent = 50
)

// economise gives back the memory that reading the job files took, and keeps the heap small from then on.
func economise() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	debug.FreeOSMemory()
}

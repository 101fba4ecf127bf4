package daemon

import (
	"os"
	"runtime/debug"
	"time"
)

const (
	// tidyAfter is how long after the cluster has its files, or a burst has ended, the agent economises.
	tidyAfter = time.Second
	// burst is how many endings at once leave garbage that is worth giving back.
	burst = 100
	// gcPercent trades a little CPU for a quarter less heap: an agent lives long, and mostly waits.
	gcPercent = 50
)

// economise gives back the memory that reading the job files or a burst took, and keeps the heap small from then on.
func economise() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	debug.FreeOSMemory()
}

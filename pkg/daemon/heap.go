package daemon

import (
	"os"
	"runtime/debug"
	"time"
)

const (
	// The agent economises this long after the cluster has its files, and after a burst.
	tidyAfterFiles, tidyAfterBurst = 2 * time.Second, time.Second
	// gcPercent trades a little CPU for a quarter less heap: an agent lives long, and mostly waits.
	gcPercent = 50
)

// worthTidying weighs the garbage of so many endings at once against a collection, which costs by the shards held.
func worthTidying(endings, shards int) bool { return endings >= max(200, shards/10) }

// economise gives back the memory that reading the job files or a burst took, and keeps the heap small from then on.
func economise() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	debug.FreeOSMemory()
}

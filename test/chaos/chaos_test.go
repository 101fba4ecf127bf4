package main

import (
	"testing"
	"time"
)

func TestThePromisesHoldThroughEveryKindOfFault(t *testing.T) {
	o := defaults()
	o.seed, o.faults, o.inTurn, o.verbose = 1, len(o.kinds), true, true
	// A busy machine must not starve a warden for the whole margin of its lease.
	o.session = 3 * time.Second
	run(t, o, t.Output())
}

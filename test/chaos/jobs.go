package main

import (
	"fmt"
	"time"

	"ejd/internal/rig/promises"
)

type job struct {
	name, yaml string
	rules      promises.Rules
}

const (
	eachSecond  = "schedule: '@every 1s'\n"
	otherSecond = "schedule: '@every 2s'\n"
	steps       = "before: [$PROBE, -step, before, -for, 100ms]\nafter: [$PROBE, -step, after, -for, 100ms]\n"
)

// longJob is always running, and outlasts a session: it is the one that is caught
// in the act when a pause or a kill is missing, and whose takeovers are timed.
const longJob = "failover"

func jobs(session time.Duration) []job {
	const one, two = time.Second, 2 * time.Second
	long := fmt.Sprintf("command: [$PROBE, -for, %s, -child, setsid, -beat, 40ms]\n", 4*session)
	return []job{
		{longJob, eachSecond + "shards: 5\nfailover: true\n" + long, promises.Rules{Every: one, Failover: true}},
		{"long", eachSecond + "shards: 3\n" + long, promises.Rules{Every: one}},
		{"plain", eachSecond + "shards: 5\ncommand: [$PROBE, -for, 300ms]", promises.Rules{Every: one}},
		{"catch-up", eachSecond + "shards: 3\nmisfire: all\nstrategy: average\ncommand: [$PROBE]", promises.Rules{Every: one}},
		{"skip", eachSecond + "misfire: skip\njitter: 500ms\ncommand: [$PROBE, -for, 700ms]", promises.Rules{Every: one}},
		{"continue", otherSecond + "shards: 2\non_disconnect: continue\ncommand: [$PROBE, -for, 1500ms]", promises.Rules{Every: two}},
		{"retry", otherSecond + "shards: 2\nretries: 2\nretry_delay: 200ms\ncommand: [$PROBE, -for, 100ms, -exit, '1', -attempts, '1']", promises.Rules{Every: two, Retries: 2}},
		{"stream", otherSecond + "stream: true\ncommand: $PROBE -for 100ms; [ $EJD_ATTEMPT -lt 3 ] || exit 75", promises.Rules{Every: two, Stream: true}},
		{"stepped", otherSecond + steps + "shards: 3\ncommand: [$PROBE, -for, 600ms]", promises.Rules{Every: two, After: true}},
		{"stepped-failover", otherSecond + steps + "shards: 3\nfailover: true\ncommand: [$PROBE, -for, 600ms]", promises.Rules{Every: two, After: true, Failover: true}},
		{"report", "needs: [stepped-failover]\ncommand: [$PROBE, -for, 100ms]", promises.Rules{Every: two, Needs: []string{"stepped-failover"}}},
		{"locked-a", otherSecond + "shards: 2\nlock: disk\ncommand: [$PROBE, -for, 600ms]", promises.Rules{Every: two, Lock: "disk"}},
		{"locked-b", otherSecond + "shards: 2\nlock: disk\nfailover: true\ncommand: [$PROBE, -for, 600ms]", promises.Rules{Every: two, Lock: "disk", Failover: true}},
		{"parallel", otherSecond + "shards: 5\nmax_parallel: 2\ncommand: [$PROBE, -for, 400ms]", promises.Rules{Every: two, MaxParallel: 2}},
		resized(firstSize), resizedInStep(firstSize), rescheduled(1),
	}
}

const firstSize = 3

func resized(shards int) job {
	return job{"resized", eachSecond + fmt.Sprintf("shards: %d\ncommand: [$PROBE, -for, 500ms]", shards), promises.Rules{Every: time.Second}}
}

func resizedInStep(shards int) job {
	yaml := otherSecond + steps + fmt.Sprintf("shards: %d\ncommand: [$PROBE, -for, 500ms]", shards)
	return job{"resized-stepped", yaml, promises.Rules{Every: 2 * time.Second, After: true}}
}

// rescheduled runs every second or every other, so the even seconds are always its slots.
func rescheduled(seconds int) job {
	yaml := fmt.Sprintf("schedule: '@every %ds'\nshards: 2\ncommand: [$PROBE, -for, 200ms]", seconds)
	return job{"rescheduled", yaml, promises.Rules{Every: 2 * time.Second}}
}

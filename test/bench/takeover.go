package main

import (
	"fmt"
	"slices"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/journal"
	"ejd/internal/rig/promises"
)

func (b *bench) takeover() {
	c := b.cluster("")
	c.WriteJob("long", "failover: true\ncommand: [$PROBE, -until, 'done-${EJD_RUN_ID}', -child, setsid, -beat, 5ms]")
	c.WriteJob("tick", tick(6))
	agents := c.StartAgents(3)
	settle(agents[0], 2, 3)
	from := time.Now()

	var times []time.Duration
	for round := range b.rounds {
		agents[0].Run("trigger", "long")
		old := c.WaitAttempts("long", 2*round+1)[2*round]
		// Each kill meets another part of the second.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + time.Duration(2*round+1)*time.Second/time.Duration(2*b.rounds))))
		victim, killed := c.Agent(old.Agent), time.Now()
		victim.Kill()
		times = append(times, c.WaitAttempts("long", 2*round+2)[2*round+1].Started.Sub(killed))
		c.Write("done-"+old.RunID, "")
		time.Sleep(time.Second)
		victim.Start()
		settle(victim, 2, 3)
	}
	duration(fmt.Sprintf("from kill -9 to the heir's start, median of %d", len(times)), median(times), 200*time.Millisecond)
	duration("the same, slowest", slices.Max(times), time.Second)
	neverRun(c, "the kills", from)

	from = time.Now()
	for _, a := range agents {
		a.Stop()
		a.Start()
		settle(a, 2, 3)
		time.Sleep(700 * time.Millisecond)
	}
	neverRun(c, "a rolling restart", from)

	from = time.Now()
	for _, shards := range []int{9, 3, 6} {
		c.WriteJob("tick", tick(shards))
		time.Sleep(1700 * time.Millisecond)
	}
	neverRun(c, "new shard counts", from)
	figure("overlaps, repeats and mixed totals", float64(len(promises.Safety(c.Attempts(), promises.Jobs{"long": {Failover: true}}))), 0, "")
}

func tick(shards int) string {
	return fmt.Sprintf("schedule: '@every 1s'\nshards: %d\ncommand: [$PROBE]", shards)
}

// neverRun counts the slots since from that some shard of the job tick did not start.
func neverRun(c *rig.Cluster, during string, from time.Time) {
	through := time.Now()
	time.Sleep(time.Second)
	bySlot, short := journal.Group(c.Attempts().Of("tick"), func(a journal.Attempt) int64 { return a.Slot.Unix() }), 0
	for slot := from.Unix() + 1; slot <= through.Unix(); slot++ {
		if run := bySlot[slot]; len(run) == 0 || len(run) < run[0].Total {
			short++
		}
	}
	figure(fmt.Sprintf("slots not run in full, of %d, during %s", through.Unix()-from.Unix(), during), float64(short), 0, "")
}

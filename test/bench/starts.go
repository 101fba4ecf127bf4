package main

import (
	"fmt"
	"slices"
	"time"

	"ejd/internal/rig"
)

// race is what a job and the floor did, taking turns for some slots.
type race struct {
	// ejd and floor hold the latest start of each round, less its slot.
	ejd, floor []time.Duration
	cpu        time.Duration // these are for one round, with its share of idling
	traffic    traffic
}

// race lets the floor start n commands between each two slots of the cluster's jobs, so
// that both meet the same machine. Its turn comes late, when ejd has finished its own.
func (b *bench) race(c *rig.Cluster, n int, period time.Duration, rounds int) race {
	rig.Wait(b, "a whole slot, to warm up", func() bool {
		for _, starts := range b.stamps(c.Path("stamps")) {
			if len(starts) == n {
				return true
			}
		}
		return false
	})
	const lead = 150 * time.Millisecond
	every, offset := int64(period/time.Second), period*2/3
	first := time.Unix((time.Now().Add(2*lead).Unix()/every+1)*every, 0)
	slot := func(round int) time.Time { return first.Add(time.Duration(round) * period) }

	time.Sleep(time.Until(first) - lead)
	cpu, before := b.cpu(c.Agents()...), b.traffic()
	for round := range rounds {
		b.runFloor(c.Path("floor"), slot(round), slot(round).Add(offset), n)
	}
	time.Sleep(time.Until(slot(rounds)) - lead)
	used, count := b.traffic().since(before), float64(rounds)
	r := race{
		cpu:     (b.cpu(c.Agents()...) - cpu) / time.Duration(rounds),
		traffic: traffic{writes: used.writes / count, requests: used.requests / count},
	}

	lateness := func(file string, offset time.Duration) (last []time.Duration) {
		stamps := b.stamps(c.Path(file))
		for round := range rounds {
			starts := stamps[slot(round).Unix()]
			if len(starts) != n {
				b.Fatalf("%s: the slot at %s has %d starts, not %d", file, slot(round).Format(time.TimeOnly), len(starts), n)
			}
			if early := slices.MinFunc(starts, time.Time.Compare).Sub(slot(round)); early < 0 {
				b.Errorf("%s: a command started %s before its slot", file, -early)
			}
			last = append(last, slices.MaxFunc(starts, time.Time.Compare).Sub(slot(round))-offset)
		}
		return last
	}
	r.ejd, r.floor = lateness("stamps", 0), lateness("floor", offset)
	return r
}

func (b *bench) oneShard() {
	c := b.cluster("")
	c.WriteJob("one", "schedule: '@every 1s'\ncommand: "+b.stamping("stamps"))
	c.StartAgents(b.hosts())
	r := b.race(c, 1, time.Second, 6*b.rounds)
	aboveFloor(fmt.Sprintf("lateness over %d slots, p50", len(r.ejd)), median(r.ejd), median(r.floor), time.Millisecond)
	aboveFloor("lateness, p99", percentile(r.ejd, 99), percentile(r.floor, 99), 4*time.Millisecond)
}

// burst is many starts in one slot, which comes every period seconds.
type burst struct {
	jobs, shards, period int
	target               float64
}

func (b *bench) burst(s burst) {
	c, n := b.cluster(""), s.jobs*s.shards
	writeJobs(c, s.jobs, fmt.Sprintf("schedule: '@every %ds'\nshards: %d\ncommand: %s", s.period, s.shards, b.stamping("stamps")))
	agents := c.StartAgents(b.hosts())
	settle(agents[0], s.jobs, len(agents))
	r := b.race(c, n, time.Duration(s.period)*time.Second, b.rounds)
	timesFloor(fmt.Sprintf("last of %d starts, median of %d slots", n, b.rounds), median(r.ejd), median(r.floor), s.target)
	besideFloor("last start, worst slot", slices.Max(r.ejd), slices.Max(r.floor), "", "")

	target := func(count int, at1000 float64) float64 {
		if count == 1000 {
			return at1000
		}
		return noTarget
	}
	figure("CPU of agents and wardens, a slot", milliseconds(r.cpu), target(n, 400), " ms")
	if b.server != nil {
		figure("ZooKeeper writes, a slot", r.traffic.writes, target(n, 100), "")
		figure("ZooKeeper requests, a slot", r.traffic.requests, target(n, 200), "")
	}
	figure("threads of an agent and its warden", most(agents, b.threads), target(s.jobs, 30), "")
	figure("PSS of an agent and its warden, between slots", most(agents, b.pss), target(s.jobs, 40), " MiB")
	// Looking disturbs the starts, so it has a slot of its own.
	peak := 0.0
	for end := time.Now().Add(time.Duration(s.period) * time.Second / 2); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		peak = max(peak, most(agents, b.pss))
	}
	figure("  at its highest in a burst", peak, target(s.jobs, 40), " MiB")
}

func (b *bench) trigger() {
	c := b.cluster("")
	c.WriteJob("manual", "shards: 3\ncommand: "+b.stamping("stamps"))
	a := c.StartAgents(b.hosts())[0]
	settle(a, 1, b.hosts())
	var delays []time.Duration
	for round := range 6 * b.rounds {
		// A slot of its own tells each run's stamps from the others'.
		slot := time.Date(2020, 1, 1, 0, 0, round, 0, time.UTC)
		asked := time.Now()
		a.Run("trigger", "manual", "--wait", "--at", slot.Format(time.RFC3339))
		delays = append(delays, slices.MinFunc(b.stamps(c.Path("stamps"))[slot.Unix()], time.Time.Compare).Sub(asked))
	}
	duration("from starting ejd trigger to the first start", median(delays), 20*time.Millisecond)
	duration("the same, slowest", slices.Max(delays), noTarget)
}

func (b *bench) steps() {
	c := b.cluster("")
	c.WriteJob("stepped", fmt.Sprintf("schedule: '@every 1s'\nshards: 3\nbefore: %s\ncommand: %s\nafter: %s",
		b.stamping("before"), b.stamping("shards"), b.stamping("after")))
	c.WriteJob("next", "needs: [stepped]\ncommand: "+b.stamping("next"))
	settle(c.StartAgents(b.hosts())[0], 2, b.hosts())
	since := time.Now().Unix()
	time.Sleep(time.Duration(3*b.rounds+1) * time.Second)
	chain := []string{"before", "shards", "after", "next"}
	finished := b.stamps(c.Path("next"))
	for i := 1; i < len(chain); i++ {
		// A stamp is both a command's start and, but for its exit, its end.
		earlier, later := b.stamps(c.Path(chain[i-1])), b.stamps(c.Path(chain[i]))
		var gaps []time.Duration
		for slot := range finished {
			if slot > since {
				gaps = append(gaps, slices.MaxFunc(later[slot], time.Time.Compare).Sub(slices.MaxFunc(earlier[slot], time.Time.Compare)))
			}
		}
		if len(gaps) == 0 {
			b.Fatalf("no run came to its end")
		}
		duration(fmt.Sprintf("from %s to %s, median of %d runs", chain[i-1], chain[i], len(gaps)), median(gaps), 20*time.Millisecond)
	}
}

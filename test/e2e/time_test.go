package e2e_test

import (
	"slices"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/journal"
	"ejd/internal/rig/promises"
	"ejd/pkg/history"
)

func missed(entries []history.Entry, job string) (slots int64) {
	for _, e := range entries {
		if e.Job == job && e.Result == "missed" {
			slots += max(e.Count, 1)
		}
	}
	return slots
}

// afterDowntime runs jobs on one host whose clock begins in the past, stops it, and
// starts it at the true time. It gives the attempts at the slots in between.
func afterDowntime(t *testing.T, down time.Duration, jobs map[string]string) (*rig.Cluster, journal.Attempts) {
	t.Parallel()
	c := rig.New(t, rig.Options{})
	for name, yaml := range jobs {
		c.WriteJob(name, "schedule: '@every 1s'\ncommand: [$PROBE]\n"+yaml)
	}
	a := c.Add(rig.AgentOptions{})
	a.SetClock(-down)
	a.Start()
	for name := range jobs {
		c.WaitAttempts(name, 1)
	}
	a.Stop()
	stopped := time.Now()
	a.SetClock(0)
	a.Start()
	for name := range jobs {
		waitSlots(t, c, name, 2)
	}
	return c, c.Attempts().Since(stopped).Where(func(a journal.Attempt) bool { return !a.Slot.After(stopped) })
}

func TestEachMisfireRuleAfterDowntime(t *testing.T) {
	const down = 150
	c, madeUp := afterDowntime(t, down*time.Second, map[string]string{
		"once": "misfire: once", "all": "misfire: all", "skip": "misfire: skip", "deadline": "misfire: all\nmisfire_deadline: 30s",
	})
	all := madeUp.Of("all")
	equal(t, "all made up every slot", len(all) >= down, true)
	for i, a := range all {
		equal(t, a.String(), a.Cause, "misfire")
		equal(t, "its slot", a.Slot.Unix(), all[0].Slot.Unix()+int64(i))
	}
	// The latest slot that was due may have come after the stop, so causes are counted.
	misfires := func(job string) int {
		return len(c.Attempts().Of(job).Where(func(a journal.Attempt) bool { return a.Cause == "misfire" }))
	}
	equal(t, "once made up the latest slot, and none before it", misfires("once") >= 1 && len(madeUp.Of("once")) <= 1, true)
	equal(t, "slots that skip made up", misfires("skip")+len(madeUp.Of("skip")), 0)
	equal(t, "only slots within the deadline were made up", misfires("deadline") > 0 && len(madeUp.Of("deadline")) <= 31, true)

	every := promises.Rules{Every: time.Second}
	c.Verify(promises.Jobs{"once": every, "all": every, "skip": every, "deadline": every})
}

func TestAYearOfMissedSecondsIsOneEntry(t *testing.T) {
	const year = 365 * 24 * 3600
	c, _ := afterDowntime(t, year*time.Second, map[string]string{"tick": ""})
	c.Agents()[0].WaitHistory("tick", "one entry for the year", func(entries []history.Entry) bool {
		return slices.ContainsFunc(entries, func(e history.Entry) bool { return e.Result == "missed" && e.Count >= year-1 && e.Reason != "" })
	})
}

func TestSlotsThatPassDuringAnOverrunFollowTheMisfireRule(t *testing.T) {
	const every = "schedule: '@every 1s'\ncommand: [$PROBE, -until, go]\nmisfire: "
	c, _ := onOneHost(t, rig.Options{}, map[string]string{"once": every + "once", "all": every + "all", "skip": every + "skip"})
	last := c.WaitAttempts("once", 1)[0].Started
	rig.Wait(t, "four slots to pass", func() bool { return c.Attempts().Of("once")[0].LastAct.Sub(last) > 4*time.Second })
	c.Write("go", "")
	rules := promises.Jobs{}
	for _, name := range []string{"once", "all", "skip"} {
		waitSlots(t, c, name, 1)
		rules[name] = promises.Rules{Every: time.Second}
	}
	c.Verify(rules)
	for name, want := range map[string][2]bool{"once": {true, true}, "all": {true, false}, "skip": {false, true}} {
		slots := missed(c.Entries(), name)
		equal(t, name+" made up a slot, and missed some", [2]bool{c.Attempts().Of(name)[1].Cause == "misfire", slots > 0}, want)
	}
}

func TestAnAgentWithAWrongClockTakesNoWorkUntilItIsRight(t *testing.T) {
	t.Parallel()
	for _, step := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		t.Run(step.String(), func(t *testing.T) {
			c := onZooKeeper(t, rig.Options{SessionTimeout: 10 * time.Second})
			c.WriteJob("tick", ticking+"shards: 2\ncommand: [$PROBE]")
			agents := c.StartAgents(2)
			wrong, right := agents[0], agents[1]
			right.WaitOwners("tick", 2)
			waitSlots(t, c, "tick", 1)

			wrong.SetClock(step)
			right.WaitStatus("a problem with the clock", func(s rig.Status) bool { return s.HasProblem(wrong.Name, "clock") })
			equal(t, "starts on the agent with the wrong clock", len(waitSlots(t, c, "tick", 2).On(wrong.Name)), 0)

			wrong.SetClock(0)
			right.WaitOwners("tick", 2)
			equal(t, "it has work again", len(waitSlots(t, c, "tick", 2).On(wrong.Name)) > 0, true)
			verifyAllRan(t, c, "tick")
		})
	}
}

func TestOnlyResetRewindsAJobThatRanInTheFuture(t *testing.T) {
	c, a := onOneHost(t, rig.Options{}, map[string]string{"tick": "schedule: '@every 1s'\ncommand: [$PROBE]"})
	future := func(a journal.Attempt) bool { return a.Slot.After(time.Now().Add(time.Hour)) }
	a.SetClock(48 * time.Hour)
	rig.Wait(t, "a slot of the future", func() bool { return len(c.Attempts().Where(future)) > 0 })
	a.SetClock(0)
	back := time.Now()
	a.WaitStatus("a problem that offers reset", func(s rig.Status) bool { return s.HasProblem("tick", "reset") })
	present := func() int {
		return len(c.Attempts().Since(back).Where(func(a journal.Attempt) bool { return !future(a) }))
	}
	equal(t, "starts before the reset", present(), 0)

	a.Run("reset", "tick")
	rig.Wait(t, "slots of the present", func() bool { return present() >= 2 })
	waitHealthy(t, a)
}

func TestJitterDelaysARunAndKeepsItsSlot(t *testing.T) {
	c, _ := onOneHost(t, rig.Options{}, map[string]string{"tick": ticking + "shards: 2\njitter: 900ms\ncommand: [$PROBE]"})
	var latest time.Duration
	rig.Wait(t, "a run that is clearly delayed", func() bool {
		for _, a := range c.Attempts() {
			latest = max(latest, a.Started.Sub(a.Slot))
		}
		return latest > 180*time.Millisecond && len(c.Attempts()) >= 6
	})
	for _, a := range c.Attempts() {
		equal(t, "it started before its slot", a.Started.Before(a.Slot), false)
	}
	verifyAllRan(t, c, "tick")
}

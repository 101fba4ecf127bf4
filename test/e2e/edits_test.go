package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/journal"
	"ejd/pkg/history"
)

func withTotal(total int) func(journal.Attempt) bool {
	return func(a journal.Attempt) bool { return a.Total == total }
}

func waitTotal(t *testing.T, c *rig.Cluster, a *rig.Agent, job string, total int) {
	t.Helper()
	a.WaitJob(job, fmt.Sprint(total, " shards"), func(j rig.JobStatus) bool { return len(j.Shards) == total })
	for _, attempt := range waitSlots(t, c, job, 1) {
		equal(t, attempt.String(), attempt.Total, total)
	}
}

func TestARunInProgressKeepsItsShardCount(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("work", ticking+"shards: 5\ncommand: [$PROBE, -until, go]")
	agents := c.StartAgents(3)
	c.WaitAttempts("work", 5)

	c.WriteJob("work", ticking+"shards: 3\ncommand: [$PROBE, -until, go]")
	for _, a := range agents {
		a.Run("reload")
	}
	equal(t, "attempts while the run lasts", len(c.Attempts()), 5)
	c.Write("go", "")

	waitTotal(t, c, agents[0], "work", 3)
	equal(t, "shards of the old run that finished", len(c.Attempts()[:5].Where(withTotal(5)).Finished()), 5)
	verifyAllRan(t, c, "work")
}

func TestAShardCountEditedWhileAllAgentsAreStoppedHolds(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("work", ticking+"shards: 5\ncommand: [$PROBE]")
	agents := c.StartAgents(2)
	waitSlots(t, c, "work", 1)
	for _, a := range agents {
		a.Stop()
	}
	c.WriteJob("work", ticking+"shards: 3\ncommand: [$PROBE]")
	for _, a := range agents {
		a.Start()
	}
	waitTotal(t, c, agents[0], "work", 3)
	c.Verify(ticks("work"))
}

func TestTheShardCountChangesUnderLoadWithNoSlotSkipped(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	a := c.StartAgents(3)[0]
	for _, total := range []int{4, 9, 2, 4} {
		c.WriteJob("work", fmt.Sprintf("%sshards: %d\ncommand: [$PROBE, -for, 700ms]", ticking, total))
		waitTotal(t, c, a, "work", total)
	}
	verifyAllRan(t, c, "work")
}

func TestABrokenFileKeepsItsLastGoodDefinitionAndStopsNothing(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("edited", ticking+"shards: 2\ncommand: [$PROBE]")
	c.WriteJob("bystander", ticking+"command: [$PROBE]")
	a := c.StartAgents(1)[0]
	waitSlots(t, c, "edited", 1)

	c.WriteJob("edited", ticking+"shards: 0\ncommand: [$PROBE]")
	refusal := a.Try("validate")
	equal(t, "validate's exit code", refusal.Code, 1)
	equal(t, "it names the place", regexp.MustCompile(`edited\.yaml:3:\d+: `).MatchString(refusal.Stdout+refusal.Stderr), true)
	equal(t, "reload's exit code", a.Try("reload").Code, 1)
	a.Stop()
	a.Start()
	a.WaitStatus("the problem", func(s rig.Status) bool { return s.HasProblem("edited.yaml:3:") })
	waitTotal(t, c, a, "edited", 2)

	c.WriteJob("edited", ticking+"shards: 1\ncommand: [$PROBE]")
	a.Signal(syscall.SIGHUP)
	waitTotal(t, c, a, "edited", 1)
	waitHealthy(t, a)
	verifyAllRan(t, c, "bystander")
}

func TestTenEditsRepeatNoSlotAndADeletedJobStaysGone(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("clock", ticking+"command: [$PROBE]")
	agents := c.StartAgents(2)
	reload := func() {
		for _, a := range agents {
			a.Run("reload")
		}
	}
	for i := range 10 {
		c.WriteJob("work", fmt.Sprintf("%sretries: %d\ncommand: [$PROBE]", ticking, i))
		reload()
		if i%3 == 0 {
			waitSlots(t, c, "work", 1)
		}
	}
	verifyAllRan(t, c, "work")

	c.WriteJob("work", ticking+"parameter: last\ncommand: [$PROBE, -until, go]")
	var last journal.Attempts
	rig.Wait(t, "the last run", func() bool {
		last = c.Attempts().Where(func(a journal.Attempt) bool { return a.Env["EJD_JOB_PARAM"] == "last" })
		return len(last) > 0
	})
	c.RemoveJob("work")
	reload()
	agents[0].Run("remove", "work")
	removed := time.Now()
	c.Write("go", "")

	agents[0].WaitStatus("the job to go", func(s rig.Status) bool { return s.Job("work").Name == "" })
	agents[0].WaitHistory("work", "the last run's result", func(entries []history.Entry) bool {
		return slices.ContainsFunc(entries, func(e history.Entry) bool { return e.RunID == last[0].RunID && e.Result == "ok" })
	})
	waitSlots(t, c, "clock", 2)
	equal(t, "starts after the removal", len(c.Attempts().Of("work").Since(removed)), 0)
}

func TestAStaleHostUndoesNoEditAndRevivesNoJob(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("work", ticking+"shards: 2\ncommand: [$PROBE]")
	c.WriteJob("old", ticking+"command: [$PROBE]")
	agents := c.StartAgents(2)
	fresh, stale := agents[0], agents[1]
	fresh.WaitOwners("work", 2)
	stale.Stop()

	fresh.WriteJob("work", ticking+"shards: 3\ncommand: [$PROBE]")
	rig.Check(t, os.Remove(fresh.JobFile("old")))
	fresh.Run("reload")
	fresh.WaitStatus("a problem with the job that an offline agent offers", func(s rig.Status) bool { return s.HasProblem("old") })
	fresh.Run("remove", "old")
	waitTotal(t, c, fresh, "work", 3)

	since := time.Now()
	stale.Start()
	stale.WaitOnline()
	later := waitSlots(t, c, "work", 2)
	equal(t, "starts with the edited count, on the host that has it", len(later.Where(withTotal(3)).On(fresh.Name)), len(later))
	equal(t, "starts of the removed job", len(c.Attempts().Of("old").Since(since)), 0)

	stale.Run("reload", "--force")
	waitTotal(t, c, fresh, "work", 2)
	c.Verify(ticks("work"))
}

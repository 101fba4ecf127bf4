package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/journal"
	"ejd/internal/rig/promises"
	"ejd/internal/zktest"
	"ejd/pkg/history"
)

func failsOver(job string) promises.Jobs { return promises.Jobs{job: {Failover: true}} }

func TestAKilledAgentsTreeDiesAndItsShardMovesBeforeItsSessionEnds(t *testing.T) {
	asBothUsers(t, func(t *testing.T, unprivileged bool) {
		c := onZooKeeper(t, rig.Options{SessionTimeout: time.Minute, Unprivileged: unprivileged})
		c.WriteJob("work", "failover: true\ncommand: [$PROBE, -until, go, -child, setsid, -child, plain]\nbackground: kill")
		old := begin(t, c, c.StartAgents(3)[0], "work", 3)

		// The second round takes over a shard that was itself taken over.
		for round := 1; round <= 2; round++ {
			c.Agent(old.Agent).Kill()
			if !rig.Within(c.SessionTimeout/2, func() bool { return len(c.Attempts()) > round }) {
				t.Fatal("the shard waits for the session to expire")
			}
			equal(t, "the old tree lives beside its heir", slices.ContainsFunc(old.PIDs, rig.Alive), false)
			heir := waitTree(t, c, "work", round, 3)
			equal(t, "the heir's run", heir.RunID, old.RunID)
			old = heir
		}
		c.Write("go", "")
		survivor := c.Agent(old.Agent)
		survivor.WaitHistory("work", "the loss that it saw", func(entries []history.Entry) bool {
			return strings.HasSuffix(story(entries), "2 failover lost, 3 failover ok")
		})
		// The first loss may be only with the two hosts that are down.
		c.Agent(c.Attempts()[0].Agent).Start()
		waitStory(t, survivor, "work", "1 trigger lost, 2 failover lost, 3 failover ok")
		c.Verify(failsOver("work"))
	})
}

func TestWithoutFailoverAKilledRunIsLostAndTheScheduleGoesOn(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("work", ticking+held)
	c.StartAgents(2)[0].WaitOwners("work", 1)
	old := waitTree(t, c, "work", 0, 2)
	c.Agent(old.Agent).Kill()
	waitGone(t, old)
	c.Write("go", "")

	waitSlots(t, c, "work", 1)
	other(c, old.Agent).WaitHistory("work", "the first run to be lost", func(entries []history.Entry) bool {
		return story(slices.DeleteFunc(entries, func(e history.Entry) bool { return e.RunID != old.RunID })) == "1 "+old.Cause+" lost"
	})
	if logs := other(c, old.Agent).Try("logs", "work", "--run", old.RunID); logs.Code != 1 {
		t.Errorf("the output is on the dead host, and logs gave %+v", logs)
	}
	c.Verify(ticks("work"))
}

func TestAKilledWardensTreesDieAndAnotherTakesItsPlace(t *testing.T) {
	asBothUsers(t, func(t *testing.T, unprivileged bool) {
		c, a := onOneHost(t, rig.Options{Unprivileged: unprivileged}, map[string]string{"work": "failover: true\n" + held})
		old := begin(t, c, a, "work", 2)
		rig.Send(a.WardenPID(), syscall.SIGKILL)
		c.WaitAttempts("work", 2)
		equal(t, "the old tree lives beside its heir", slices.ContainsFunc(old.PIDs, rig.Alive), false)
		c.Write("go", "")
		waitStory(t, a, "work", "1 trigger lost, 2 failover ok")
		c.Verify(failsOver("work"))
	})
}

func TestACommandOutOfTouchNeverActsBesideItsHeir(t *testing.T) {
	signal := func(s syscall.Signal) func(*rig.Agent) { return func(a *rig.Agent) { a.Signal(s) } }
	faults := map[string]struct{ cause, undo func(*rig.Agent) }{
		"partitioned": {(*rig.Agent).Partition, (*rig.Agent).Heal},
		"frozen":      {signal(syscall.SIGSTOP), signal(syscall.SIGCONT)},
		"host lost":   {func(a *rig.Agent) { a.Partition(); a.Vanish() }, func(a *rig.Agent) { a.Heal(); a.Start() }},
	}
	asBothUsers(t, func(t *testing.T, unprivileged bool) {
		t.Parallel()
		for name, fault := range faults {
			t.Run(name, func(t *testing.T) {
				c := onZooKeeper(t, rig.Options{Proxied: true, SessionTimeout: shortSession, Unprivileged: unprivileged})
				c.WriteJob("work", "failover: true\n"+held)
				old := begin(t, c, c.StartAgents(2)[0], "work", 2)
				victim := c.Agent(old.Agent)

				fault.cause(victim)
				heir := c.WaitAttempts("work", 2)[1]
				equal(t, "the heir's run", heir.RunID, old.RunID)
				fault.undo(victim)
				waitGone(t, old)
				victim.WaitOnline()

				c.Write("go", "")
				waitStory(t, victim, "work", "1 trigger lost, 2 failover ok")
				c.Verify(failsOver("work"))
			})
		}
	})
}

func TestAPausedCommandThatNobodyTookResumesAndItsLossIsAmended(t *testing.T) {
	asBothUsers(t, func(t *testing.T, unprivileged bool) {
		c := onZooKeeper(t, rig.Options{Proxied: true, SessionTimeout: shortSession, Unprivileged: unprivileged})
		c.WriteJob("work", held)
		old := begin(t, c, c.StartAgents(2)[0], "work", 2)
		victim, witness := c.Agent(old.Agent), other(c, old.Agent)

		victim.Partition()
		waitStory(t, witness, "work", "1 trigger lost")
		paused := c.Attempts()[0].Last
		c.Write("go", "")
		witness.Status()
		equal(t, "the paused command's last line", c.Attempts()[0].Last, paused)

		victim.Heal()
		waitStory(t, witness, "work", "1 trigger ok")
		equal(t, "finished attempts", len(c.Attempts().Finished()), 1)
	})
}

func TestAFailoverCommandThatStaysCutOffIsKilledAfterMaxPause(t *testing.T) {
	c := onZooKeeper(t, rig.Options{Proxied: true, SessionTimeout: shortSession, MaxPause: shortSession})
	c.WriteJob("work", "failover: true\n"+held)
	a := c.StartAgents(1)[0]
	old := begin(t, c, a, "work", 2)
	a.Partition()
	waitGone(t, old)
	c.Write("go", "")
	a.Heal()
	waitStory(t, a, "work", "1 trigger lost, 2 failover ok")
}

func TestOnDisconnectContinueRunsOnAndNobodyElseTakesTheShard(t *testing.T) {
	c := onZooKeeper(t, rig.Options{Proxied: true, SessionTimeout: shortSession})
	c.WriteJob("work", ticking+"on_disconnect: continue\n"+held)
	c.StartAgents(2)
	old := waitTree(t, c, "work", 0, 2)
	victim := c.Agent(old.Agent)

	victim.Partition()
	other(c, old.Agent).WaitStatus("the session's end", func(s rig.Status) bool { return !s.Agent(old.Agent).Online })
	offline := time.Now()
	rig.Wait(t, "the command to work on", func() bool { return c.Attempts()[0].LastAct.After(offline.Add(2 * time.Second)) })
	equal(t, "attempts", len(c.Attempts()), 1)

	c.Write("go", "")
	waitGone(t, old)
	victim.Heal()
	waitSlots(t, c, "work", 1)
	c.Verify(ticks("work"))
}

func TestEveryJobFiresAgainAfterZooKeeperWasDownAndAnAgentFrozen(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t)
	c := rig.New(t, rig.Options{ZooKeeper: []string{server.Addr}, SessionTimeout: 3 * time.Second})
	rules := promises.Jobs{}
	for i := range 50 {
		name := fmt.Sprint("job", i)
		c.WriteJob(name, "schedule: '@every 3s'\ncommand: [$PROBE]")
		rules[name] = promises.Rules{Every: 3 * time.Second}
	}
	c.WriteJob("long", held)
	agents := c.StartAgents(2)
	allFire := func() {
		since := time.Now()
		rig.Wait(t, "all 50 jobs to fire", func() bool {
			return len(journal.Group(c.Attempts().Since(since), func(a journal.Attempt) string { return a.Job })) == len(rules)
		})
	}
	begin(t, c, agents[0], "long", 2)

	for _, outage := range []time.Duration{3 * c.SessionTimeout, c.SessionTimeout + time.Second} {
		server.Kill()
		time.Sleep(outage)
		rig.Check(t, server.Restart())
		allFire()
	}
	c.Write("go", "")
	waitStory(t, agents[0], "long", "1 trigger ok")
	equal(t, "starts of the long command", len(c.Attempts().Of("long")), 1)

	agents[1].Signal(syscall.SIGSTOP)
	agents[0].WaitStatus("the session's end", func(s rig.Status) bool { return !s.Agent(agents[1].Name).Online })
	agents[1].Signal(syscall.SIGCONT)
	agents[1].WaitOnline()
	allFire()
	waitHealthy(t, agents[0])
	c.Verify(rules)
}

func TestAnAgentWaitsForZooKeeperToAppear(t *testing.T) {
	c := onZooKeeper(t, rig.Options{Proxied: true})
	c.WriteJob("tick", ticking+"command: [$PROBE]")
	a := c.Add(rig.AgentOptions{})
	a.Network((*zktest.Proxy).Cut)
	a.Start()
	a.WaitLog("cannot reach ZooKeeper")
	equal(t, "the exit code of status --check", a.Try("status", "--check").Code, 1)
	a.Heal()
	waitSlots(t, c, "tick", 1)
}

func TestASecondAgentOfTheSameNameWaitsItsTurn(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("tick", ticking+"shards: 2\ncommand: [$PROBE, -for, 200ms]")
	first := c.StartAgents(1)[0]
	waitSlots(t, c, "tick", 1)

	clone := c.Add(rig.AgentOptions{Name: first.Name})
	clone.WriteJob("tick", ticking+"shards: 2\nparameter: clone\ncommand: [$PROBE, -for, 200ms]")
	clone.Start()
	clone.WaitLog("another agent")
	byClone := func(a journal.Attempt) bool { return a.Env["EJD_JOB_PARAM"] == "clone" }
	waitSlots(t, c, "tick", 2)
	equal(t, "starts by the clone", len(c.Attempts().Where(byClone)), 0)

	first.Stop()
	equal(t, "the clone has taken over", len(waitSlots(t, c, "tick", 1).Where(byClone)) > 0, true)
	verifyAllRan(t, c, "tick")
}

func TestAKillInABurstLosesNoShardThatHadNotStarted(t *testing.T) {
	const shards = 600
	c, a := onOneHost(t, rig.Options{}, map[string]string{"burst": fmt.Sprintf("shards: %d\ncommand: echo $EJD_SHARD_INDEX >>$DIR/ran", shards)})
	a.Run("trigger", "burst")
	rig.Wait(t, "a start", func() bool { _, err := os.Stat(c.Path("ran")); return err == nil })
	a.Kill()
	a.Start()
	for _, e := range a.WaitEntries("burst", shards) {
		if e.StartedAt == nil {
			t.Errorf("shard %d is %s, and never started", e.Shard, e.Result)
		}
	}
	ran, err := os.ReadFile(c.Path("ran"))
	rig.Check(t, err)
	if all := slices.Sorted(strings.Lines(string(ran))); len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Error("a shard ran twice")
	}
}

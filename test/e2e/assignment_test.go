package e2e_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/journal"
	"ejd/pkg/history"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

func TestTheSamplesRunOnTheEmbeddedRegistry(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(rig.Root(t), "configs", "jobs.d", "*.yaml"))
	rig.Check(t, err)
	jobs := map[string]string{}
	for _, file := range files {
		jobs[strings.TrimSuffix(filepath.Base(file), ".yaml")] = read(t, file)
	}
	_, a := onOneHost(t, rig.Options{}, jobs)
	equal(t, "the first result", a.WaitEntries("", 1)[0].Result, "ok")
	waitHealthy(t, a)
}

func TestAverageSpreadsShardsAsElasticJobDoes(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	want := map[string]string{"nine": "111222333", "eight": "11223312", "ten": "1112223331"}
	for name, owners := range want {
		c.WriteJob(name, fmt.Sprintf("strategy: average\nshards: %d\ncommand: [$PROBE]", len(owners)))
	}
	a := c.StartAgents(3)[0]
	for name, owners := range want {
		equal(t, name, strings.ReplaceAll(strings.Join(a.WaitOwners(name, 3), ""), "a0", ""), owners)
		a.Run("trigger", name, "--wait")
		for _, attempt := range c.WaitAttempts(name, len(owners)) {
			equal(t, attempt.String(), attempt.Agent, "a0"+owners[attempt.Shard:attempt.Shard+1])
		}
	}
}

func TestEverySlotStartsOnceWhileAnAgentJoinsAndTheLeaderStops(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("tick", ticking+"shards: 8\ncommand: [$PROBE, -for, 200ms]")
	c.StartAgents(3)
	waitSlots(t, c, "tick", 2)

	fourth := c.StartAgents(1)[0]
	fourth.WaitOwners("tick", 4)
	leader := c.Agent(fourth.Status().Leader)
	leader.Stop()
	fourth.WaitStatus("a new leader", func(s rig.Status) bool { return s.Leader != "" && s.Leader != leader.Name })
	fourth.WaitOwners("tick", 3)

	equal(t, "the newcomer has work", len(waitSlots(t, c, "tick", 2).On(fourth.Name)) > 0, true)
	verifyAllRan(t, c, "tick")
}

func TestARollingRestartMissesNoSlot(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("tick", ticking+"shards: 6\ncommand: [$PROBE, -for, 600ms]")
	for _, a := range c.StartAgents(3) {
		waitSlots(t, c, "tick", 1)
		a.Stop()
		a.Start()
		a.WaitOwners("tick", 3)
	}
	waitSlots(t, c, "tick", 1)
	verifyAllRan(t, c, "tick")
}

func TestFailoverRunsNothingExtraWhileNoHostFails(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("tick", ticking+"shards: 4\nfailover: true\ncommand: [$PROBE, -for, 300ms]")
	c.StartAgents(1)
	waitSlots(t, c, "tick", 3)
	c.StartAgents(2)
	waitSlots(t, c, "tick", 3)
	verifyAllRan(t, c, "tick")
}

func TestAShardAssignedByHandToNobodyComesBack(t *testing.T) {
	c := onZooKeeper(t, rig.Options{Config: "reconcile_interval: 1s"})
	c.WriteJob("tick", ticking+"command: [$PROBE]")
	a := c.StartAgents(2)[0]
	owner := a.WaitOwners("tick", 1)[0]

	session, ghost := c.Session(), ""
	for _, node := range rig.Tree(t.Context(), session, shard.AssignPath) {
		found, err := session.Get(t.Context(), node, false)
		rig.Check(t, err)
		if page := shard.Decode[shard.Assignment](found.Data); page != nil && len(page.Jobs["tick"]) > 0 {
			ghost = strings.Replace(node, owner, "ghost", 1)
			_, err := session.Commit(t.Context(), []registry.Op{
				{Kind: registry.Delete, Path: node, Version: registry.AnyVersion},
				{Kind: registry.Create, Path: ghost, Data: found.Data},
			})
			rig.Check(t, err)
		}
	}
	contains(t, ghost, "ghost")

	waitSlots(t, c, "tick", 2)
	rig.Wait(t, "the stray page to go", func() bool { return !slices.Contains(rig.Tree(t.Context(), session, shard.AssignPath), ghost) })
	verifyAllRan(t, c, "tick")
}

func TestHostsNarrowsAJobAndEveryHostRunsOnceOnEach(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("zoned", "shards: 4\nhosts: {zone: b}\ncommand: [$PROBE]")
	c.WriteJob("everywhere", "shards: every_host\ncommand: [$PROBE]")
	a := c.StartAgents(2)[0]
	a.WaitStatus("a problem with the job that nobody can run", func(s rig.Status) bool { return s.HasProblem("zoned") })

	zoned := c.Add(rig.AgentOptions{Config: "labels: {zone: b}"})
	zoned.Start()
	a.WaitOwners("zoned", 1)
	a.Run("trigger", "zoned", "--wait")
	equal(t, "shards in zone b", len(c.Attempts().Of("zoned").On(zoned.Name)), 4)

	a.WaitOwners("everywhere", 3)
	a.Run("trigger", "everywhere", "--wait")
	byAgent := journal.Group(c.Attempts().Of("everywhere"), func(a journal.Attempt) string { return a.Agent })
	equal(t, "hosts", len(byAgent), 3)
	for agent, list := range byAgent {
		equal(t, agent, fmt.Sprint(len(list), list[0].Shard, list[0].Total), "1 0 1")
	}
}

func TestAnOperatorFindsAFailedShardAndRetriesItAlone(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	var crontab strings.Builder
	for i := range 20 {
		fmt.Fprintf(&crontab, "# Report %d\n%d 4 29 2 * echo report-%d\n", i, i, i)
	}
	c.Write("crontab", crontab.String())
	c.WriteJob("sync", "shards: 6\ncommand: [$PROBE, -say, 'part ${EJD_SHARD_INDEX} here', -exit, '3', -shard, '4', -attempts, '1']")
	for range 3 {
		a := c.Add(rig.AgentOptions{})
		a.Run("import", "crontab", c.Path("crontab"), "--cluster", "--out", a.JobsDir)
		a.Start()
	}
	a := c.Agents()[0]
	a.WaitStatus("21 jobs", func(s rig.Status) bool { return len(s.Jobs) == 21 })
	a.WaitOwners("sync", 3)

	equal(t, "trigger's exit code", a.Try("trigger", "sync", "--wait").Code, 1)
	failed := slices.DeleteFunc(a.WaitEntries("sync", 6), func(e history.Entry) bool { return e.Result == "ok" })
	if len(failed) != 1 || failed[0].Shard != 4 || *failed[0].ExitCode != 3 {
		t.Fatalf("failed entries: %+v", failed)
	}
	elsewhere := other(c, failed[0].Agent)
	contains(t, elsewhere.Run("logs", "sync", "--shard", "4"), "part 4 here")

	elsewhere.Run("retry", "sync", "--wait")
	attempts := c.Attempts()
	last := attempts[len(attempts)-1]
	equal(t, "attempts, and the last one's shard, number and run", fmt.Sprint(len(attempts), last.Shard, last.Number, last.RunID), fmt.Sprint(7, 4, 2, failed[0].RunID))

	elsewhere.Run("drain", failed[0].Agent, "--wait")
	drained := c.Agent(failed[0].Agent)
	drained.Stop()
	drained.Start()
	drained.WaitOnline()
	since := time.Now()
	elsewhere.Run("trigger", "sync")
	equal(t, "starts on the drained agent", len(c.WaitAttempts("sync", 13).Since(since).On(drained.Name)), 0)
}

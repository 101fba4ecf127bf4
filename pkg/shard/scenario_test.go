package shard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/shard"
)

// The scenarios here are the protocol's hard cases, one at a time. Each begins at
// second 0, and a job made by define has a slot at every even second.

type scene struct {
	*world
	t *testing.T
}

// newScene starts agents a, b, ... with the same jobs, and runs until second 1.
func newScene(t *testing.T, agents int, jobs ...*job.Job) scene {
	s := scene{newWorld(1), t}
	for range agents {
		s.addHost(jobs...).start()
	}
	s.until(1)
	return s
}

func (s scene) until(second float64) {
	s.t.Helper()
	if s.run(time.Hour + time.Duration(second*float64(time.Second)) - s.now); s.judge.broken != "" {
		s.t.Fatal(s.judge.broken)
	}
}

// takes makes every attempt run for d, and end with the exit code.
func (s scene) takes(d time.Duration, exitCode int) {
	s.behave = func(*shard.Start) (time.Duration, int) { return d, exitCode }
}

func second(t shard.Time) int64 { return int64(t-newWorld(0).time()) / 1000 }

// owner is the host on which shard 0 of the job j last started.
func (s scene) owner() *host { return s.judge.latest[place{"j", "0"}].host }

// history requires the job's entries, each as "slot/record cause result", in any order.
func (s scene) history(name string, want ...string) {
	s.t.Helper()
	var got []string
	seen := map[string]bool{}
	for _, e := range s.judge.history {
		o := e.Outcome
		line := fmt.Sprintf("%d/%s %s %s", second(o.Slot), strings.TrimPrefix(string(e.Key)+" "+string(o.Step), "run "), o.Cause, o.Result)
		if o.Count > 0 {
			line = fmt.Sprintf("%d-%d/%s missed %d", second(o.First), second(o.Slot), e.Key, o.Count)
		}
		if e.Job == name {
			// Two agents may have the same entry, and it is shown once.
			if key := fmt.Sprint(line, o.Number); !seen[key] {
				seen[key], got = true, append(got, strings.Join(strings.Fields(line), " "))
			}
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.t.Errorf("the history of %s is\n\t%q, not\n\t%q", name, got, want)
	}
}

func once(j *job.Job) { j.Spec.Schedule = "@at 2027-01-01T01:00:02Z" }

func TestDowntimeFollowsTheMisfireRule(t *testing.T) {
	rule := func(m job.Misfire) *job.Job { return define(string(m), 1, func(j *job.Job) { j.Spec.Misfire = m }) }
	late := define("late", 1, func(j *job.Job) { j.Spec.Misfire, j.Spec.MisfireDeadline = job.MisfireAll, 2*time.Second })
	s := newScene(t, 1, rule(job.MisfireOnce), rule(job.MisfireAll), rule(job.MisfireSkip), late)
	s.hosts[0].leave(func() {})
	s.until(7)
	s.hosts[0].start()
	s.until(9)
	s.history("once", "2-4/0 missed 2", "6/0 misfire ok", "8/0 schedule ok")
	s.history("all", "2/0 misfire ok", "4/0 misfire ok", "6/0 misfire ok", "8/0 schedule ok")
	s.history("skip", "2-6/0 missed 3", "8/0 schedule ok")
	s.history("late", "2-4/0 missed 2", "6/0 misfire ok", "8/0 schedule ok")
}

func TestAYearOfMissedSlotsIsOneEntry(t *testing.T) {
	const year = 365 * 24 * 3600
	s := newScene(t, 1, define("j", 1))
	s.hosts[0].leave(func() {})
	s.until(year + 0.5)
	s.hosts[0].start()
	s.until(year + 1)
	s.history("j", fmt.Sprintf("2-%d/0 missed %d", year-2, year/2-1), fmt.Sprintf("%d/0 misfire ok", year))
}

func TestAnOverrunIsToldAndMadeUpOnce(t *testing.T) {
	s := newScene(t, 1, define("j", 1))
	s.takes(5*time.Second, 0)
	s.until(3)
	s.takes(time.Millisecond, 0)
	s.until(7.5)
	s.history("j", "2/0 schedule ok", "4-4/0 missed 1", "6/0 misfire ok")
	if !slices.ContainsFunc(s.judge.notices, func(n shard.Notice) bool { return n.Kind == shard.Overrun }) {
		t.Error("nobody was told of the overrun")
	}
}

func TestAKilledAgentsShardRunsElsewhereAtOnce(t *testing.T) {
	s := newScene(t, 2, define("j", 1, once, failover))
	s.takes(time.Minute, 0)
	s.until(3)
	s.takes(time.Millisecond, 0)
	s.owner().kill()
	s.until(3.4)
	s.history("j", "2/0 schedule lost", "2/0 failover ok")
}

func TestAClaimThatNeverStartedIsGivenBack(t *testing.T) {
	s := newScene(t, 2, define("j", 1))
	s.until(3.995)
	s.owner().kill()
	s.until(5)
	s.history("j", "2/0 schedule ok", "4/0 schedule ok")
}

func TestFailoverGivesUpAfterThreeTimes(t *testing.T) {
	s := newScene(t, 5, define("j", 1, once, failover))
	s.takes(time.Minute, 0)
	for i := range 4 {
		s.until(float64(3 + i))
		s.owner().kill()
	}
	s.until(100)
	s.history("j", "2/0 schedule lost", "2/0 failover lost", "2/0 failover lost", "2/0 failover lost")
}

func TestAPausedTreeResumesAndAmendsItsLoss(t *testing.T) {
	s := newScene(t, 2, define("j", 1, once))
	s.takes(10*time.Second, 0)
	s.until(3)
	s.owner().cutOff = true
	s.until(20)
	s.history("j", "2/0 schedule lost")
	s.owner().heal()
	s.until(40)
	s.history("j", "2/0 schedule lost", "2/0 schedule ok")
	if last := s.records("j")["0"].Last; last.Result != shard.OK {
		t.Errorf("the record says %s", last.Result)
	}
}

func TestAPausedTreeWithAnHeirNeverResumes(t *testing.T) {
	s := newScene(t, 2, define("j", 1, once, failover))
	s.takes(10*time.Second, 0)
	s.until(3)
	first := s.judge.started[0]
	first.host.frozen = true
	s.until(20)
	first.host.thaw()
	s.until(40)
	if !first.paused || first.ending == nil || first.ending.Result != shard.Lost || len(s.judge.started) != 2 {
		t.Errorf("the first attempt is %+v, of %d", first, len(s.judge.started))
	}
}

func TestAClaimThatContinuesIsFreedOnlyByForget(t *testing.T) {
	s := newScene(t, 2, define("j", 1, func(j *job.Job) { j.Spec.Continue = true }))
	s.takes(time.Hour, 0)
	s.until(3)
	lost := s.owner()
	lost.vanish()
	s.takes(time.Millisecond, 0)
	s.until(20.5)
	s.history("j")
	s.set(shard.AgentPath(lost.name), shard.Encode(&shard.Agent{Forgotten: s.time()}))
	s.until(21)
	s.history("j", "2/0 schedule lost", "4-18/0 missed 8", "20/0 misfire ok")
}

func TestRetriesWaitTwiceAsLongEachTime(t *testing.T) {
	s := newScene(t, 1, define("j", 1, once, func(j *job.Job) { j.Spec.Retries, j.Spec.RetryDelay = 3, 10*time.Second }))
	s.takes(0, 1)
	s.until(200)
	var starts []int64
	for _, attempt := range s.judge.started {
		starts = append(starts, second(attempt.started))
	}
	if !slices.Equal(starts, []int64{2, 12, 32, 72}) {
		t.Errorf("attempts started at %v", starts)
	}
}

func TestANewShardCountWaitsForTheRunThatHasBegun(t *testing.T) {
	s := newScene(t, 1, define("j", 3))
	s.hosts[0].maxRunning = 1
	s.hosts[0].upgrade()
	s.takes(900*time.Millisecond, 0)
	s.until(2.1)
	s.hosts[0].write("j", define("j", 1))
	s.until(5.9)
	s.history("j", "2/0 schedule ok", "2/1 schedule ok", "2/2 schedule ok", "4/0 schedule ok")
	if children, _ := s.tree.List(shard.JobPath("j")); !slices.Equal(children, []string{"0"}) {
		t.Errorf("the job's records are %v", children)
	}
}

func TestAStaleHostUndoesNoEditButARollbackDoes(t *testing.T) {
	old, edited := define("j", 1), define("j", 2)
	s := newScene(t, 1, old)
	shards := func(want int) {
		t.Helper()
		if s.until(s.now.Seconds() - 3600 + 3); node[shard.Job](s.world, shard.JobPath("j")).Spec.Shape.Shards != want {
			t.Fatalf("the job does not have %d shards", want)
		}
	}
	s.hosts[0].write("j", edited)
	shards(2)
	s.addHost(old).start()
	shards(2)
	s.hosts[0].write("j", old)
	shards(1)
}

func TestAJobRetiresOnlyWhenNoAgentOffersIt(t *testing.T) {
	def := define("j", 1)
	s := newScene(t, 2, def)
	retired := func(at float64, want bool) {
		t.Helper()
		if s.until(at); (node[shard.Job](s.world, shard.JobPath("j")).Retired != 0) != want {
			t.Fatalf("at second %v, retired is not %v", at, want)
		}
	}
	s.hosts[1].leave(func() {})
	s.hosts[0].write("j", nil)
	retired(10, false)
	s.hosts[1].write("j", nil)
	s.hosts[1].start()
	retired(15, true)
	s.addHost(def).start() // a stale host
	retired(20, true)
	s.history("j")
	s.hosts[0].write("j", def)
	retired(23, false)
	s.history("j", "22/0 schedule ok")
}

func TestSlotsThatPassWhileDisabledAreNotMadeUp(t *testing.T) {
	s := newScene(t, 1, define("j", 2))
	s.order("j", func(j *shard.Job) { j.Disable(shard.AllShards, "", s.time()) })
	s.until(5)
	s.order("j", func(j *shard.Job) { j.Enable(1, "", s.time()) })
	s.until(7)
	s.order("j", func(j *shard.Job) { j.Enable(shard.AllShards, "", s.time()) })
	s.until(9)
	s.history("j", "6/1 schedule ok", "8/0 schedule ok", "8/1 schedule ok")
}

func TestAClockThatStepsUsesUpNoSlot(t *testing.T) {
	s := newScene(t, 2, define("j", 2))
	s.hosts[1].clockError = 2 * time.Hour
	s.until(5)
	s.hosts[1].clockError = 0
	s.until(9)
	for _, attempt := range s.judge.started {
		if slot := second(attempt.Claim.Slot); attempt.host.name == "b" && slot < 5 {
			t.Errorf("b ran slot %d", slot)
		}
	}
	if len(s.judge.started) != 8 || s.judge.latest[place{"j", "0"}].host == s.judge.latest[place{"j", "1"}].host {
		t.Errorf("%d starts, or b takes no work again", len(s.judge.started))
	}
}

func TestAWipedRegistryIsRebuiltFromMemory(t *testing.T) {
	s := newScene(t, 2, define("long", 1, once), define("off", 1), define("j", 1))
	s.order("off", func(j *shard.Job) { j.Disable(shard.AllShards, "", s.time()) })
	s.behave = func(start *shard.Start) (time.Duration, int) {
		return map[string]time.Duration{"long": 4 * time.Second}[start.Job.Name], 0
	}
	s.until(3.5)
	s.deleteAll("/")
	s.until(9)
	s.history("long", "2/0 schedule ok")
	s.history("off")
	s.history("j", "2/0 schedule ok", "4-4/0 missed 1", "6/0 misfire ok", "8/0 schedule ok")
}

func TestTheReconcilerTakesBackAShardFromAnUnknownAgent(t *testing.T) {
	s := newScene(t, 2, define("j", 1))
	pages, _ := s.tree.List(shard.AssignPath)
	s.deleteAll(shard.AssignPath + "/" + pages[0])
	s.set(shard.AssignPath+"/ghost"+pages[0][1:], shard.Encode(&shard.Assignment{Jobs: map[string]shard.Set{"j": {0}}}))
	s.until(3)
	s.history("j", "2/0 schedule ok")
	if now, _ := s.tree.List(shard.AssignPath); len(now) != 1 || strings.HasPrefix(now[0], "ghost") {
		t.Errorf("the assignments are %v", now)
	}
}

func TestWithNothingWrongNothingIsWritten(t *testing.T) {
	s := newScene(t, 3, define("j", 7, func(j *job.Job) { j.Spec.Schedule = "@daily" }))
	before := s.writes
	if s.until(300); s.writes != before {
		t.Errorf("%d writes", s.writes-before)
	}
}

func TestAThousandStartsTakeFewWrites(t *testing.T) {
	s := newScene(t, 3, define("j", 1000, once))
	before := s.writes
	if s.until(5); len(s.judge.started) != 1000 || s.writes-before > 30 {
		t.Errorf("%d starts took %d writes", len(s.judge.started), s.writes-before)
	}
}

func TestNothingFollowsABeforeThatFailed(t *testing.T) {
	s := newScene(t, 2, define("j", 2, once, withSteps), define("next", 1, needs("j")))
	s.takes(0, 1)
	s.until(5)
	s.history("j", "2/before schedule failed", "2/0 schedule missed", "2/1 schedule missed", "2/after schedule missed")
	s.history("next", "2-2/run missed 1")
}

func TestRetryRepeatsWhatFailedAndCarriesOnDownTheChain(t *testing.T) {
	s := newScene(t, 2, define("j", 2, once, withSteps), define("next", 1, needs("j")))
	s.behave = func(start *shard.Start) (time.Duration, int) {
		return 0, map[bool]int{true: 1}[start.Key == "1" && start.Claim.Number == 1]
	}
	s.until(5)
	for range 2 { // safe to repeat
		s.order("j", func(j *shard.Job) {
			retry, err := j.NewRetry(s.records("j"))
			if _, again := j.Add(retry); err != nil || again != nil {
				t.Fatal(err, again)
			}
		})
	}
	s.until(6)
	s.history("j", "2/before schedule ok", "2/0 schedule ok", "2/1 schedule failed", "2/after schedule ok", "2/1 retry ok", "2/after retry ok")
	s.history("next", "2-2/run missed 1", "2/0 upstream ok")
	for index, result := range s.judge.latest[place{"j", shard.GateKey}].Results {
		if result.Result != shard.OK || result.Output != fmt.Sprint("from ", index) {
			t.Errorf("after was told %+v", result)
		}
	}
}

func TestATriggerRunsADiamondOnce(t *testing.T) {
	unscheduled := func(j *job.Job) { j.Spec.Schedule = "" }
	s := newScene(t, 2, define("top", 1, inStep, unscheduled), define("left", 1, needs("top")), define("right", 1, needs("top")), define("bottom", 1, needs("left", "right")))
	for range 2 { // one request, sent twice
		s.order("top", func(j *shard.Job) { _, _ = j.Add(j.NewTrigger("top", "id", s.wall(), nil)) })
	}
	s.until(5)
	s.history("top", "1/0 trigger ok")
	s.history("bottom", "1/0 upstream ok")
}

func TestNoLockOutlivesItsHolder(t *testing.T) {
	s := newScene(t, 1, define("waiter", 1, locked, func(j *job.Job) { j.Spec.Schedule = "@at 2027-01-01T01:00:03Z" }))
	only := s.addHost(define("holder", 2, locked, once))
	only.maxRunning = 1
	only.start()
	s.takes(time.Hour, 0)
	s.until(5)
	s.takes(0, 0)
	only.vanish()
	s.until(10)
	s.history("waiter", "3/0 schedule ok")
	if gate := s.records("holder")[shard.GateKey]; gate.Busy() {
		t.Errorf("the holder's run is still open: %+v", gate.Opening())
	}
}

func TestAStreamRunsUntilItIsDry(t *testing.T) {
	s := newScene(t, 1, define("j", 1, once, func(j *job.Job) { j.Stream = true }))
	s.behave = func(start *shard.Start) (time.Duration, int) { return 0, map[int]int{3: 75}[start.Claim.Number] }
	s.until(5)
	s.history("j", "2/0 schedule ok", "2/0 schedule ok", "2/0 schedule ok")
}

func TestASecondAgentWithTheSameNameWaits(t *testing.T) {
	def := define("j", 1)
	s := newScene(t, 1, def)
	clone := s.addHost(def)
	clone.name = "a"
	clone.start()
	s.until(3)
	if state := clone.agent.machine.State(); state.Joined || !strings.Contains(state.Obstacle, "another agent named") {
		t.Errorf("the clone stands at %+v", state)
	}
	s.hosts[0].leave(func() {})
	if s.until(5); s.owner() != clone {
		t.Error("the clone has not taken over")
	}
}

func TestAKillAtAnyMomentBeforeTheStartLosesNoSlot(t *testing.T) {
	for before := 25.0; before > 0; before -= 0.25 {
		s := newScene(t, 2, define("j", 1))
		s.until(4 - before/1000)
		s.owner().kill()
		s.until(5)
		s.history("j", "2/0 schedule ok", "4/0 schedule ok")
	}
}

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

func makesUpAll(j *job.Job) { j.Spec.Misfire = job.MisfireAll }

func TestAJobThatLagsBehindTwoOthersRunsEachSlotOnce(t *testing.T) {
	s := newScene(t, 1, define("a", 1, inStep), define("b", 1, inStep), define("d", 1, needs("a", "b"), makesUpAll))
	s.behave = func(start *shard.Start) (time.Duration, int) {
		if start.Job.Name == "d" && second(start.Claim.Slot) < 80 {
			return 2200 * time.Millisecond, 0
		}
		return time.Millisecond, 0
	}
	s.until(71)
	s.order("d", func(j *shard.Job) { _, _ = j.Add(j.NewTrigger("d", "id", s.wall(), nil)) })
	s.until(101)
	want := []string{"71/0 trigger ok"}
	for slot := 2; slot <= 100; slot += 2 {
		want = append(want, fmt.Sprint(slot, "/0 upstream ok"))
	}
	s.history("d", want...)
}

func TestEnablingOneShardOfAJobInStepMakesNothingUp(t *testing.T) {
	s := newScene(t, 1, define("j", 2, inStep, makesUpAll))
	s.order("j", func(j *shard.Job) { j.Disable(shard.AllShards, "", s.time()) })
	s.until(9)
	s.order("j", func(j *shard.Job) { j.Enable(1, "", s.time()) })
	s.until(11)
	s.history("j", "10/1 schedule ok")
}

func TestNoNumberOfScheduleEditsMakesASlotInThePast(t *testing.T) {
	at := func(second int) *job.Job {
		return define("j", 1, func(j *job.Job) { j.Spec.Schedule = fmt.Sprintf("%d 0 1 * * *", second) })
	}
	s := newScene(t, 1, at(0))
	for i := 1; i < 40; i++ {
		s.until(float64(i) + 1)
		s.hosts[0].write("j", at(i))
	}
	s.until(60)
	s.history("j")
}

func TestASlotThatNoAgentHadTheFileForIsAMisfire(t *testing.T) {
	def := define("j", 1, once, func(j *job.Job) { j.Spec.Misfire = job.MisfireSkip })
	s := newScene(t, 1, def)
	late := s.addHost()
	late.start()
	s.hosts[0].leave(func() {})
	s.until(10)
	late.write("j", def)
	s.until(11)
	s.history("j", "2-2/0 missed 1")
}

func TestATriggerForAShardThatHasGoneIsRecorded(t *testing.T) {
	s := newScene(t, 1, define("j", 2, func(j *job.Job) { j.Spec.Schedule = "" }))
	s.order("j", func(j *shard.Job) {
		trigger := j.NewTrigger("j", "id", s.wall(), nil)
		trigger.Shards = shard.Set{7}
		_, _ = j.Add(trigger)
	})
	s.until(2)
	s.history("j", "1/0 trigger missed")
}

func TestWellFormedDamageIsMended(t *testing.T) {
	for name, damage := range map[string]func(scene){
		"a job's shard count": func(s scene) { s.order("j", func(j *shard.Job) { j.Spec.Shape.Shards = 5 }) },
		"an emptied manifest": func(s scene) {
			s.set(shard.ManifestsPath+"/"+node[shard.Agent](s.world, shard.AgentPath("a")).Pages[0], []byte("{}"))
		},
		"a record marked done": func(s scene) {
			record := s.records("j")["0"]
			record.Done = true
			s.set(shard.RecordPath("j", "0"), shard.Encode(record))
		},
		"a left-over node with a child": func(s scene) {
			s.set(shard.AssignPath+"/ghost", nil)
			s.set(shard.AssignPath+"/ghost/child", nil)
		},
	} {
		t.Run(strings.ReplaceAll(name, "'", ""), func(t *testing.T) {
			s := newScene(t, 3, define("j", 3))
			damage(s)
			s.until(3)
			for _, h := range s.hosts {
				if h.agent.machine.State().Leader {
					h.leave(func() {})
				}
			}
			s.until(20)
			s.judge.thrives(s.time().Add(-2 * slotGrid))
			s.until(20)
		})
	}
}

func TestSlotsThatAFailedRunMadeMissDoNotHideIt(t *testing.T) {
	skips := func(j *job.Job) { j.Spec.Misfire = job.MisfireSkip }
	s := newScene(t, 1, define("plain", 1, skips), define("stepped", 1, skips, inStep))
	s.takes(3*time.Second, 1)
	s.until(5.5)
	for _, name := range []string{"plain", "stepped"} {
		retry, err := node[shard.Job](s.world, shard.JobPath(name)).NewRetry(s.records(name))
		if last := s.records(name)["0"].Last; err != nil || second(retry.Run.Slot) != 2 || last.Result != shard.Failed {
			t.Errorf("%s last ended as %s, and its retry is %+v, %v", name, last.Result, retry, err)
		}
	}
}

func TestTheLeaderRefusesShardsPastTheLimit(t *testing.T) {
	var jobs []*job.Job
	for i := range job.MaxTotalShards/job.MaxShards + 1 {
		// No agent has this label, which spares the test 200,000 units.
		jobs = append(jobs, define(fmt.Sprint("j", i), job.MaxShards, func(j *job.Job) { j.Spec.Hosts = map[string]string{"no": "one"} }))
	}
	s := newScene(t, 1, jobs...)
	if refusals := s.hosts[0].agent.machine.Refusals(); len(refusals) != 1 || !strings.Contains(refusals[0], "200000") {
		t.Errorf("refusals: %q", refusals)
	}
	if made := slices.DeleteFunc(s.overview().Jobs, func(v shard.JobView) bool { return v.Node == nil }); len(made) != len(jobs)-1 {
		t.Errorf("%d jobs were made", len(made))
	}
}

func TestABeforeThatSucceedsOutOfTouchLeavesEveryStepAccountedFor(t *testing.T) {
	s := newScene(t, 2, define("j", 1, once, withSteps))
	s.takes(200*time.Millisecond, 0)
	s.until(2.1)
	cutOff := s.judge.started[0].host
	cutOff.cutOff = true
	s.until(10)
	cutOff.heal()
	s.until(15)
	s.history("j", "2/before schedule lost", "2/before schedule ok", "2/0 schedule missed", "2/after schedule missed")
}

func TestALostAgentIsOneRepairHoweverManyJobsItHad(t *testing.T) {
	var jobs []*job.Job
	for i := range 20 {
		jobs = append(jobs, define(fmt.Sprint("j", i), 2))
	}
	s := newScene(t, 2, jobs...)
	s.judge.notices = nil
	s.hosts[1].kill()
	s.until(1.5)
	repairs := slices.DeleteFunc(s.judge.notices, func(n shard.Notice) bool { return n.Kind != shard.Repaired })
	if len(repairs) != 1 || repairs[0].Text != "took back the shards of b, which is offline" {
		t.Errorf("the repairs are %+v", repairs)
	}
}

func TestANewLeaderLeavesAJobWithEmptyListsAlone(t *testing.T) {
	s := newScene(t, 2, define("j", 1, func(j *job.Job) { j.Spec.Needs, j.Spec.Hosts = []string{}, map[string]string{} }))
	for i, h := range s.hosts {
		h.kill()
		s.until(float64(2*i) + 2.5)
		h.start()
		s.until(float64(2*i) + 3)
	}
	if i := slices.IndexFunc(s.judge.notices, func(n shard.Notice) bool { return n.Text == "a new version is active" }); i >= 0 {
		t.Errorf("it was taken for changed: %+v", s.judge.notices[i])
	}
}

func TestMakingUpSlotsIsNoOverrun(t *testing.T) {
	s := newScene(t, 1, define("j", 1, makesUpAll), define("stepped", 1, inStep, makesUpAll))
	s.takes(20*time.Millisecond, 0)
	s.hosts[0].leave(func() {})
	s.until(6.5)
	s.hosts[0].start()
	s.until(7.5)
	s.history("j", "2/0 misfire ok", "4/0 misfire ok", "6/0 misfire ok")
	if i := slices.IndexFunc(s.judge.notices, func(n shard.Notice) bool { return n.Kind == shard.Overrun }); i >= 0 {
		t.Errorf("told of an overrun: %+v", s.judge.notices[i])
	}
}

func TestAPauseAndItsEndAreTold(t *testing.T) {
	s := newScene(t, 1, define("j", 1))
	s.judge.notices = nil
	s.hosts[0].cutOff = true
	s.until(20)
	s.hosts[0].heal()
	s.until(30)
	var told []string
	for _, n := range s.judge.notices {
		if before, _, ok := strings.Cut(n.Text, " touch with the registry"); ok {
			told = append(told, before)
		}
	}
	if !slices.Equal(told, []string{"out of", "back in"}) {
		t.Errorf("told %q", told)
	}
}

func TestARefusedClaimIsNeverTakenForTheOneThatRan(t *testing.T) {
	// After a clock has been put back, tokens rise by one, and not with the time.
	for delay := range 40 {
		s := newScene(t, 1, define("j", 1, func(j *job.Job) { j.Spec.Schedule = "" }))
		trigger := func(id string) {
			s.order("j", func(j *shard.Job) { _, _ = j.Add(j.NewTrigger("j", id, s.wall(), nil)) })
		}
		s.hosts[0].clockError = 900 * time.Millisecond
		s.takes(time.Millisecond, 0)
		trigger("first")
		s.until(1.2)
		s.hosts[0].clockError = 0
		s.takes(time.Minute, 0)
		trigger("second")
		s.until(1.2 + float64(delay)/4000)
		s.order("j", func(*shard.Job) {}) // this refuses a claim that is on its way
		s.until(1.5)
		s.hosts[0].killBoth()
		s.until(2)
		s.takes(time.Millisecond, 0)
		s.hosts[0].start()
		s.until(3)
		s.history("j", "1/0 trigger ok", "1/0 trigger lost")
	}
}

func TestABriefDisableSkipsNoSlotFromBeforeIt(t *testing.T) {
	s := newScene(t, 1, define("j", 1))
	s.hosts[0].clockError = -400 * time.Millisecond
	s.until(2.1)
	s.order("j", func(j *shard.Job) { j.Disable(shard.AllShards, "", s.time()) })
	s.until(2.2)
	s.order("j", func(j *shard.Job) { j.Enable(shard.AllShards, "", s.time()) })
	s.until(3)
	s.history("j", "2/0 schedule ok")
}

func TestAnEditDatedByAWrongClockCanBeRolledBack(t *testing.T) {
	s := newScene(t, 1, define("j", 1))
	s.hosts[0].write("j", define("j", 2))
	s.until(1.5)
	s.order("j", func(j *shard.Job) { j.Edited = s.time().Add(2 * time.Hour) })
	s.until(3)
	s.hosts[0].write("j", define("j", 1))
	s.until(5)
	s.history("j", "2/0 schedule ok", "2/1 schedule ok", "4/0 schedule ok")
}

package shard_test

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/shard"
)

var (
	histories = flag.Uint64("histories", 2000, "how many histories the simulation runs")
	replay    = flag.Uint64("seed", 0, "the one history to run, with a trace")
)

// TestSimulation drives the real machines through seeded histories of faults.
func TestSimulation(t *testing.T) {
	if *replay != 0 {
		if broken := simulate(*replay, "", t.Logf); broken != "" {
			t.Fatal(broken)
		}
		return
	}
	workers := uint64(runtime.GOMAXPROCS(0))
	var wait sync.WaitGroup
	for worker := range workers {
		wait.Go(func() {
			for seed, failures := worker+1, 0; seed <= *histories && failures < 10; seed += workers {
				if broken := simulate(seed, "", nil); broken != "" {
					failures++
					t.Errorf("%s\nreplay: go test ./pkg/shard -run Simulation -seed %d", broken, seed)
				}
			}
		})
	}
	wait.Wait()
}

func TestTheSimulationNoticesAMissingSafeguard(t *testing.T) {
	for _, safeguard := range []string{"pause", "version check", "kill"} {
		broken := ""
		for seed := uint64(1); seed <= 300 && !strings.Contains(broken, "promise 1") && !strings.Contains(broken, "promise 2"); seed++ {
			if broken = simulate(seed, safeguard, nil); seed == 300 {
				t.Errorf("with no %s, 300 histories show nothing run twice", safeguard)
			}
		}
		t.Logf("with no %s: %s", safeguard, broken)
	}
}

func TestAHistoryRepeatsExactly(t *testing.T) {
	trace := func(seed uint64) (lines []string) {
		simulate(seed, "", func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) })
		return lines
	}
	for seed := range uint64(10) {
		if first := trace(seed); len(first) == 0 || !slices.Equal(first, trace(seed)) {
			t.Errorf("seed %d gives two different histories", seed)
		}
	}
}

const (
	slotGrid  = 2 * time.Second
	stormTime = 20 * time.Second
	calmTime  = 16 * time.Second
)

// define makes a job that runs every two seconds.
func define(name string, shards int, change ...func(*job.Job)) *job.Job {
	def := &job.Job{Name: name, Command: &job.Command{Script: secretText}, Parameter: secretText, Spec: job.Spec{
		Shape: job.Shape{Shards: shards}, Schedule: "@every 2s", Timezone: "UTC", Strategy: job.Balanced, Misfire: job.MisfireOnce,
	}}
	for _, c := range change {
		c(def)
	}
	return def
}

func inStep(j *job.Job) { j.Spec.Shape.InStep = true }
func withSteps(j *job.Job) {
	j.Spec.Shape.InStep, j.Spec.Shape.Before, j.Spec.Shape.After = true, true, true
}
func locked(j *job.Job)    { j.Spec.Shape.InStep, j.Spec.Lock = true, "lock" }
func failover(j *job.Job)  { j.Spec.Failover = true }
func everyHost(j *job.Job) { j.Spec.Shape.EveryHost, j.Spec.Continue = true, true }

func needs(names ...string) func(*job.Job) {
	return func(j *job.Job) { j.Spec.Shape.InStep, j.Spec.Schedule, j.Spec.Needs = true, "", names }
}

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

func randomJobs(w *world) []*job.Job {
	vary := func(j *job.Job) {
		s := &j.Spec
		s.Strategy = pick(w, job.Balanced, job.Balanced, job.Average, job.RoundRobin)
		s.Misfire = pick(w, job.MisfireOnce, job.MisfireOnce, job.MisfireSkip, job.MisfireAll)
		s.Failover, s.Retries, s.RetryDelay = w.chance(0.5), pick(w, 0, 0, 2), 200*time.Millisecond
		s.Jitter, s.MisfireDeadline = pick(w, 0, 0, 0, 500*time.Millisecond), pick(w, 0, 0, 3*time.Second)
		if s.Misfire == job.MisfireAll && s.Shape.InStep {
			s.MisfireDeadline = 6 * time.Second
		}
	}
	shards := func() int { return 1 + w.rand.IntN(3) }
	jobs := []*job.Job{define("plain", shards(), vary)}
	switch w.rand.IntN(6) {
	case 0:
		jobs = append(jobs, define("steps", shards(), withSteps, vary))
	case 1:
		jobs = append(jobs, define("left", shards(), locked, vary), define("right", 1, locked, vary))
	case 2:
		jobs = append(jobs, define("few", 4, inStep, vary, func(j *job.Job) { j.Spec.MaxParallel = 2 }))
	case 3:
		jobs = append(jobs, define("first", 1, inStep, vary), define("second", 1, needs("first"), vary), define("third", 1, needs("first", "second"), vary))
	case 4:
		jobs = append(jobs, define("hosts", 1, everyHost), define("sticky", shards(), vary, func(j *job.Job) { j.Spec.Continue, j.Spec.Failover = true, false }))
	default:
		jobs = append(jobs, define("stream", shards(), vary, func(j *job.Job) { j.Stream = true }))
	}
	return jobs
}

// storm is the faults of one history.
type storm struct {
	*world
	jobs []*job.Job
	// troubled is the hosts that a fault has not finished with.
	troubled map[*host]bool
	// fragile is until when the registry is being mended. A second fault in that
	// time, or damage during another fault, is beyond the promises' stated limits.
	fragile, troubledUntil time.Duration
	disabled               map[string][][2]shard.Time
}

// simulate runs one history, and gives the promise that it broke, if any.
func simulate(seed uint64, without string, trace func(string, ...any)) string {
	w := newWorld(seed)
	w.without, w.trace = without, trace
	s := &storm{world: w, jobs: randomJobs(w), troubled: map[*host]bool{}, disabled: map[string][][2]shard.Time{}}
	w.behave = func(start *shard.Start) (time.Duration, int) {
		exitCode := pick(w, 0, 0, 0, 0, 0, 1)
		if start.Claim.Stream && w.chance(0.5) {
			exitCode = 75
		}
		if w.chance(0.15) && !start.Claim.Stream {
			return w.between(time.Second, 6*time.Second), exitCode
		}
		return w.between(time.Millisecond, 300*time.Millisecond), exitCode
	}
	for range 1 + w.rand.IntN(3) {
		h := w.addHost(s.jobs...)
		h.maxRunning = pick(w, 2, 1024, 1024)
		h.start()
	}
	w.run(time.Second)
	from := w.time()
	for end := w.now + stormTime; w.now < end; {
		w.run(w.between(0, 2500*time.Millisecond))
		s.strike()
	}
	to := w.time()
	w.behave = func(start *shard.Start) (time.Duration, int) {
		return 5 * time.Millisecond, map[bool]int{true: 75}[start.Claim.Stream]
	}
	w.run(calmTime)
	// Long commands that were paused may hold things up for a while yet.
	for patience := 0; patience < 4 && s.verdict(from, to) != ""; patience++ {
		w.run(calmTime / 2)
	}
	return s.verdict(from, to)
}

func (s *storm) verdict(from, to shard.Time) string {
	j := *s.judge
	j.thrives(s.time().Add(-2 * slotGrid))
	j.recorded(to)
	for _, def := range s.jobs {
		if def.Spec.Shape.EveryHost {
			continue
		}
		j.accounts(def.Name, from, to, slotGrid, func(slot shard.Time) bool {
			return slices.ContainsFunc(s.disabled[def.Name], func(p [2]shard.Time) bool { return p[0] <= slot && slot <= p[1] })
		})
	}
	return j.broken
}

func (s *storm) strike() {
	h := pick(s.world, s.hosts...)
	switch kind := s.rand.IntN(10); {
	case kind < 3:
		s.operate()
	case s.now < s.fragile:
	case kind == 3 && len(s.troubled) == 0 && s.now > s.troubledUntil:
		s.damage()
	case !s.troubled[h]:
		s.afflict(h)
	}
}

// afflict does something to one host, or to ZooKeeper, and undoes it later.
func (s *storm) afflict(h *host) {
	lasts := s.between(0, 3*sessionTimeout)
	s.troubled[h] = true
	over := func(undo func()) {
		s.after(lasts, func() {
			s.logf("the fault on %s is over", h.name)
			undo()
			delete(s.troubled, h)
			s.troubledUntil = s.now + 2*sessionTimeout
		})
	}
	kind := pick(s.world, "kill", "kill both", "vanish", "leave", "upgrade", "freeze", "partition", "flaky", "clock", "outage")
	s.logf("FAULT %s on %s for %s", kind, h.name, lasts)
	switch kind {
	case "kill":
		h.kill()
		over(h.start)
	case "kill both":
		h.killBoth()
		over(h.start)
	case "vanish":
		h.vanish()
		over(h.start)
	case "leave":
		h.leave(func() { over(h.start) })
	case "upgrade":
		h.upgrade()
		over(func() {})
	case "freeze":
		h.frozen = true
		over(h.thaw)
	case "partition":
		h.cutOff = true
		over(h.heal)
	case "flaky":
		h.flaky = true
		over(func() { h.flaky = false })
	case "clock":
		h.clockError = pick(s.world, 2*time.Hour, -2*time.Hour, 400*time.Millisecond, -400*time.Millisecond)
		over(func() { h.clockError = 0 })
	case "outage":
		s.down = true
		over(func() {
			s.down = false
			for _, other := range s.hosts {
				if !other.cutOff {
					other.heal()
				}
			}
		})
	}
}

func (s *storm) damage() {
	def := pick(s.world, s.jobs...)
	s.fragile = s.now + 3*sessionTimeout
	path := pick(s.world,
		shard.RecordPath(def.Name, "0"), shard.RecordPath(def.Name, shard.GateKey), shard.JobPath(def.Name), "/",
		shard.AssignPath, shard.AssignPath+"/ghost~0", shard.AgentPath(pick(s.world, s.hosts...).name), shard.ManifestsPath, shard.ElectionPath, shard.LocksPath,
	)
	s.logf("FAULT damage to %s", path)
	if s.chance(0.5) {
		s.deleteAll(path)
	} else {
		s.set(path, []byte(pick(s.world, "junk", "{}", `{"jobs":{"plain":"0-2"}}`)))
	}
}

// operate does what operators do.
func (s *storm) operate() {
	at := s.rand.IntN(len(s.jobs))
	def := s.jobs[at]
	kind := pick(s.world, "shards", "shards", "schedule", "trigger", "retry", "stop", "disable", "drain")
	s.logf("ORDER %s on %s", kind, def.Name)
	switch kind {
	case "shards", "schedule":
		edited := *def
		if kind == "shards" && !def.Spec.Shape.EveryHost {
			edited.Spec.Shape.Shards = 1 + s.rand.IntN(4)
		} else if def.Name == "plain" {
			edited.Spec.Schedule = pick(s.world, "@every 1s", "@every 2s", "*/2 * * * * *")
		}
		s.jobs[at] = &edited
		for _, h := range s.hosts {
			s.after(s.between(0, time.Second), func() { h.write(def.Name, s.jobs[at]) })
		}
	case "trigger":
		s.order(def.Name, func(j *shard.Job) { _, _ = j.Add(j.NewTrigger(def.Name, strconv.Itoa(s.serial), s.wall(), nil)) })
	case "retry":
		s.order(def.Name, func(j *shard.Job) {
			if retry, err := j.NewRetry(s.records(def.Name)); err == nil {
				_, _ = j.Add(retry)
			}
		})
	case "stop":
		s.order(def.Name, func(j *shard.Job) { j.Stop(pick(s.world, shard.AllShards, 0)) })
	case "disable":
		s.disable(def)
	case "drain":
		h := pick(s.world, s.hosts...)
		s.drain(h, true)
		s.after(s.between(0, 4*time.Second), func() { s.insist(func() bool { return s.drain(h, false) }) })
	}
}

// insist repeats an order until the registry takes it.
func (w *world) insist(order func() bool) {
	if !order() {
		w.after(100*time.Millisecond, func() { w.insist(order) })
	}
}

func (s *storm) disable(def *job.Job) {
	from, index := s.time(), pick(s.world, shard.AllShards, 0)
	if s.now < s.fragile || !s.order(def.Name, func(j *shard.Job) { j.Disable(index, "", from) }) {
		return
	}
	s.after(s.between(0, 5*time.Second), func() {
		s.insist(func() bool {
			return s.now >= s.fragile && s.order(def.Name, func(j *shard.Job) {
				j.Enable(index, "", s.time())
				// In step, a slot that opens late goes by what is disabled then, and
				// a job that needs another has no slots but that one's.
				for _, other := range s.jobs {
					if other.Name == def.Name || (len(other.Spec.Needs) > 0 && def.Spec.Shape.InStep) {
						early := map[bool]time.Duration{true: stormTime}[other.Spec.Shape.InStep]
						s.disabled[other.Name] = append(s.disabled[other.Name], [2]shard.Time{from.Add(-early), s.time().Add(time.Second)})
					}
				}
			})
		})
	})
}

func (w *world) drain(h *host, drained bool) bool {
	agent := node[shard.Agent](w, shard.AgentPath(h.name))
	if agent == nil || w.down {
		return false
	}
	agent.Drained = drained
	w.set(shard.AgentPath(h.name), shard.Encode(agent))
	return true
}

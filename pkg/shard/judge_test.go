package shard_test

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// secretText is in every command and parameter, and must never reach the registry.
const secretText = "rm-rf-s3cret"

// judge holds a world to the six promises. For what ran, it believes only the wardens.
type judge struct {
	world   *world
	broken  string
	started []*running
	strays  []*running // that outlived their agents
	latest  map[place]*running
	history []shard.Entry
	notices []shard.Notice
}

// place is one shard of one job, or its gate.
type place struct {
	job string
	key shard.Key
}

func placeOf(t *running) place { return place{t.Job.Name, t.Key} }

func newJudge(w *world) *judge { return &judge{world: w, latest: map[place]*running{}} }

func (j *judge) fail(format string, args ...any) {
	if j.broken == "" {
		j.broken = j.world.wall().Format("at 04:05.000: ") + fmt.Sprintf(format, args...)
	}
}

func (j *judge) batch(ops []registry.Op) {
	size := 0
	for _, op := range ops {
		if size += op.Size(); bytes.Contains(op.Data, []byte(secretText)) {
			j.fail("promise 6: a command is in %s", op.Path)
		}
	}
	if size > registry.MaxBatch {
		j.fail("a batch has %d bytes", size)
	}
}

// acts is told of every tree that is about to start or resume.
func (j *judge) acts(t *running) {
	if t.started != 0 && j.latest[placeOf(t)] != t {
		j.fail("promise 1: %v resumes after its heir has started", placeOf(t))
	}
	for _, stray := range j.strays {
		if placeOf(stray) == placeOf(t) && j.world.now < stray.resumed+stray.left {
			j.fail("promise 1: %v runs beside what a dead agent left", placeOf(t))
		}
	}
	spec, parallel := &t.Job.Spec, 1
	for _, h := range j.world.hosts {
		for _, other := range h.trees {
			sameJob := other.Job.Name == t.Job.Name
			switch {
			case !other.executing():
			case placeOf(other) == placeOf(t):
				j.fail("promise 1: %v runs on %s and on %s", placeOf(t), t.host.name, h.name)
			case sameJob && other.Claim.Total != t.Claim.Total:
				j.fail("promise 1: %s runs with %d shards and with %d", t.Job.Name, t.Claim.Total, other.Claim.Total)
			case sameJob && spec.Shape.InStep && (other.Claim.ID != t.Claim.ID || other.Claim.Step != t.Claim.Step):
				j.fail("%v is out of step with %v", placeOf(t), placeOf(other))
			case sameJob:
				parallel++
			case spec.Lock != "" && other.Job.Spec.Lock == spec.Lock:
				j.fail("%s and %s both run under one lock", t.Job.Name, other.Job.Name)
			}
		}
	}
	if spec.MaxParallel > 0 && parallel > spec.MaxParallel {
		j.fail("%s runs %d shards at once", t.Job.Name, parallel)
	}
}

func (j *judge) starts(t *running) {
	j.acts(t)
	c, here := t.Claim, placeOf(t)
	if last := j.latest[here]; last != nil && last.Claim.Token >= c.Token {
		j.fail("the token of %v does not rise", here)
	}
	if c.Origin == "" && c.Slot > j.world.time().Add(time.Second) {
		j.fail("%v uses up a slot in the future", here)
	}
	if c.Cause == shard.ByFailover && !t.Job.Spec.Failover {
		j.fail("promise 2: %v fails over unasked", here)
	}
	prepared, upstream := !t.Job.Spec.Shape.Before || c.Step == shard.Before, map[string]bool{}
	for _, earlier := range j.started {
		e := earlier.Claim
		succeeded := earlier.ending != nil && earlier.ending.Result == shard.OK
		if succeeded && e.Slot == c.Slot {
			upstream[earlier.Job.Name] = true
		}
		if earlier.Job.Name != here.job || (e.ID != c.ID && (e.Slot != c.Slot || e.Origin != "" || c.Origin != "")) {
			continue
		}
		prepared = prepared || (e.Step == shard.Before && succeeded)
		if e.Total != c.Total || e.ID != c.ID || e.Slot != c.Slot {
			j.fail("promise 4: %s has one slot as %+v and as %+v", here.job, e.Run, c.Run)
		}
		if earlier.Key == t.Key && e.Step == c.Step && (e.Number >= c.Number || c.Cause == shard.BySchedule && !c.Stream) {
			j.fail("promise 2: %v starts %s again", here, c.ID)
		}
	}
	if !prepared {
		j.fail("%v starts %s though before has not succeeded", here, c.ID)
	}
	for _, name := range t.Job.Spec.Needs {
		if !upstream[name] && c.Cause == shard.ByUpstream {
			j.fail("%v starts %s though %s has not succeeded", here, c.ID, name)
		}
	}
	j.started, j.latest[here] = append(j.started, t), t
}

// accounts checks that a job's every slot in (from, to], on a grid of the given
// step, has a result on every shard. excused slots need none.
func (j *judge) accounts(name string, from, to shard.Time, step time.Duration, excused func(shard.Time) bool) {
	grid := shard.Time(step.Milliseconds())
	for slot := (from/grid + 1) * grid; slot <= to; slot += grid {
		total, whole, settled := 0, false, map[int]bool{}
		for i := range j.history {
			e := &j.history[i]
			o := e.Outcome
			if e.Job != name || o.Origin != "" || (o.Slot != slot && (o.Count == 0 || slot < o.First || slot > o.Slot)) {
				continue
			}
			total, settled[e.Key.Index()] = max(total, o.Total), true
			whole = whole || (e.Key == shard.GateKey && o.Count > 0)
		}
		for index := range max(total, 1) {
			if !whole && !settled[index] && !excused(slot) {
				j.fail("promise 3: shard %d of %s has nothing to show for %s", index, name, slot.Std().Format("04:05"))
			}
		}
	}
}

// recorded checks that every attempt that has ended is in a history.
func (j *judge) recorded(before shard.Time) {
	tokens := map[place][]int64{}
	for _, e := range j.history {
		tokens[place{e.Job, e.Key}] = append(tokens[place{e.Job, e.Key}], e.Outcome.Token)
	}
	for _, t := range j.started {
		if t.ending != nil && t.started < before && !slices.Contains(tokens[placeOf(t)], t.Claim.Token) {
			j.fail("promise 3: an attempt of %v at %s is in no history", placeOf(t), t.Claim.ID)
		}
	}
}

// thrives checks that every shard of every job has started since the given time.
func (j *judge) thrives(since shard.Time) {
	for _, def := range sortedValues(j.world.hosts[0].files) {
		var keys []shard.Key
		for index := range def.Spec.Shape.Shards {
			keys = append(keys, shard.IndexKey(index))
		}
		if def.Spec.Shape.EveryHost {
			keys = nil
			for _, h := range j.world.hosts {
				keys = append(keys, shard.HostKey(h.name))
			}
		}
		for _, key := range keys {
			if t := j.latest[place{def.Name, key}]; t == nil || t.started < since || t.Claim.Total != def.Spec.Shape.Shards {
				j.fail("promise 5: %s/%s is not running", def.Name, key)
			}
		}
	}
}

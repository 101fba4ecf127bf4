package shard

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/job"
)

// The methods in this file change a Job that came from Edit. Each is safe to repeat.

// Limits on what a job's node holds, which keep it small.
const (
	MaxTriggers = 100
	MaxParam    = 2048
	maxJobNode  = 400 << 10
	maxEras     = 16
	maxPauses   = 256 // that have ended
	// keptTriggers stay after they have run, so that a repeated request is recognised.
	keptTriggers = 16
)

// Why an order is refused.
var (
	ErrTooManyTriggers = fmt.Errorf("%d triggers are waiting already, which is the limit", MaxTriggers)
	ErrParamTooLong    = fmt.Errorf("the parameter is longer than the limit of %d bytes", MaxParam)
	ErrJobNodeFull     = errors.New("too many requests are waiting for this job")
	ErrNothingToRetry  = errors.New("nothing to retry")
	ErrStillRunning    = errors.New("its latest run has not ended yet")
)

func newJob(offer *Offer, now Time) *Job {
	j := &Job{Rev: int64(now), Gen: int64(now), Since: now, Spec: offer.Spec}
	j.Spec.Disabled = false
	j.Propose(offer, now)
	return j
}

// Propose makes an offer the active version. All but its shape holds at once; a
// new shape seals the generation.
func (j *Job) Propose(offer *Offer, now Time) {
	if j.Retired != 0 {
		*j = Job{Rev: j.Rev, Seen: j.Seen, Gen: rise(j.Gen, int64(now)), Since: now, SinceTrigger: j.Rev, Spec: offer.Spec}
		j.Spec.Disabled = false
	}
	was, spec := j.Spec, offer.Spec
	if was.Schedule != spec.Schedule || was.Timezone != spec.Timezone || !slices.Equal(was.Needs, spec.Needs) {
		j.Eras = append(j.Eras, Era{Schedule: was.Schedule, Timezone: was.Timezone, Until: now})
		if len(j.Eras) > maxEras {
			// The two oldest become one with no slots, so that no schedule reaches back before its time.
			j.Eras = j.Eras[1:]
			j.Eras[0].Schedule = ""
		}
	}
	if spec.Disabled && !was.Disabled {
		j.Pauses = append(j.Pauses, Pause{Shard: AllShards, ByFile: true, From: now})
	} else if !spec.Disabled {
		j.endPauses(now, func(p *Pause) bool { return p.ByFile })
	}
	if j.Seal != nil || spec.Shape != was.Shape {
		j.seal().Next = &spec.Shape
	}
	j.Spec, j.Version, j.Edited = spec, offer.Version, now
	j.Spec.Shape = was.Shape
	j.see(offer.Version)
}

func (j *Job) see(version string) {
	if !slices.Contains(j.Seen, version) {
		j.Seen = append(j.Seen, version)
	}
}

func (j *Job) seal() *Seal {
	if j.Seal == nil {
		j.Seal = &Seal{Next: new(j.Spec.Shape)}
	}
	return j.Seal
}

// Retire ends the job once what is running has finished.
func (j *Job) Retire() {
	if j.Retired == 0 {
		j.seal().Next = nil
	}
}

// Reset begins a new generation that counts its slots from when it opens.
func (j *Job) Reset() {
	seal := j.seal()
	seal.Reset, seal.Slot = true, 0
}

// Disable keeps new runs from a shard, from AllShards, or, if it is named, from one agent.
func (j *Job) Disable(shard int, agent string, now Time) {
	if !slices.ContainsFunc(j.Pauses, func(p Pause) bool {
		return p.Until == 0 && !p.ByFile && p.Shard == shard && p.Agent == agent && len(p.Except) == 0
	}) {
		j.Pauses = append(j.Pauses, Pause{Shard: shard, Agent: agent, From: now})
	}
}

// Enable undoes Disable for a shard, for an agent, or for everything. What a
// file disables, only a file enables.
func (j *Job) Enable(shard int, agent string, now Time) {
	for i, p := range j.Pauses {
		if shard != AllShards && p.Until == 0 && !p.ByFile && p.Shard == AllShards && p.covers(IndexKey(shard)) {
			j.Pauses[i].Except = p.Except.with(shard)
			j.Pauses = append(j.Pauses, Pause{Shard: shard, From: p.From})
			if len(p.Except) == 0 {
				// Until now it was the whole job's, and so its gate's.
				j.Pauses = append(j.Pauses, Pause{Shard: AllShards, From: p.From, Until: max(now, p.From)})
			}
		}
	}
	j.endPauses(now, func(p *Pause) bool {
		everything := shard == AllShards && agent == ""
		return !p.ByFile && (everything || (p.Shard == shard && p.Agent == agent))
	})
}

func (j *Job) endPauses(now Time, ends func(*Pause) bool) {
	surplus := -maxPauses
	for i := range j.Pauses {
		p := &j.Pauses[i]
		if p.Until == 0 && ends(p) {
			p.Until = max(now, p.From)
		}
		if p.Until != 0 {
			surplus++
		}
	}
	j.Pauses = slices.DeleteFunc(j.Pauses, func(p Pause) bool {
		if p.Until != 0 {
			surplus--
		}
		return p.Until != 0 && surplus >= 0
	})
}

// Stop ends what has begun on a shard, or on AllShards, and its waiting retries.
func (j *Job) Stop(shard int) {
	j.Stops = slices.DeleteFunc(j.Stops, func(s Stop) bool { return shard == AllShards || s.Shard == shard })
	j.Stops = append(j.Stops, Stop{Shard: shard, Rev: j.Rev})
}

// NewTrigger describes one more run of the named job. Its slot is a whole second.
func (j *Job) NewTrigger(name, id string, slot time.Time, param *string) Trigger {
	run := newRun(name, j, At(slot.Truncate(time.Second)), id)
	run.Param, run.Origin = param, name
	return Trigger{ID: id, Run: run}
}

// Add queues a trigger and gives it as queued, or gives the one that has its ID
// already. When Crowded, Prune first.
func (j *Job) Add(t Trigger) (Trigger, error) {
	if at := slices.IndexFunc(j.Triggers, func(queued Trigger) bool { return queued.ID == t.ID }); at >= 0 {
		return j.Triggers[at], nil
	}
	if t.Run.Param != nil && len(*t.Run.Param) > MaxParam {
		return t, ErrParamTooLong
	}
	if len(j.Triggers) >= MaxTriggers {
		return t, ErrTooManyTriggers
	}
	t.Seq = j.Rev
	j.Triggers = append(j.Triggers, t)
	if len(Encode(j)) > maxJobNode {
		return t, ErrJobNodeFull
	}
	return t, nil
}

// Crowded says that it is time to Prune.
func (j *Job) Crowded() bool { return len(j.Triggers) >= 2*keptTriggers }

// Prune drops old triggers that all of records have acted on. For a job that
// runs on every host, leave out the records of agents that are offline.
func (j *Job) Prune(records map[Key]*Record) {
	spare := len(j.Triggers) - keptTriggers
	j.Triggers = slices.DeleteFunc(j.Triggers, func(t Trigger) bool {
		if spare <= 0 || j.Waits(&t, records) {
			return false
		}
		spare--
		return true
	})
}

// Waits says whether any of records has yet to act on a trigger. A nil record,
// one that could not be read, has.
func (j *Job) Waits(t *Trigger, records map[Key]*Record) bool {
	for key, r := range records {
		if t.Concerns(j.Spec.Shape, key) && (r == nil || r.In(j).Trigger < t.Seq) {
			return true
		}
	}
	return false
}

// Shape is the shape that the job has, or will have once its seal is lifted.
func (j *Job) Shape() job.Shape {
	if j.Seal != nil && j.Seal.Next != nil {
		return *j.Seal.Next
	}
	return j.Spec.Shape
}

package shard

import (
	"cmp"
	"slices"
	"strings"

	"ejd/pkg/job"
)

// follows says that the record takes its runs from the gate, and not from the clock.
func (d *draft) follows() bool { return d.job.Spec.Shape.InStep && d.u.key != GateKey }

// closing says that nobody can run what has begun, so that it is to be recorded as missed.
func (d *draft) closing() bool {
	return d.u.job.abandon || (d.job.Seal != nil && d.u.job.def == nil)
}

const nobodyCanRun = "no agent could run it any longer"

// advance begins whatever is due, and claims it.
func (d *draft) advance() {
	if d.why = d.hindrance(); d.why != "" || d.Done {
		return
	}
	tidied := d.changed
	d.changed = false
	switch {
	case d.Next != nil:
	case d.u.key == GateKey:
		d.operateGate()
	case d.follows():
		d.followGate()
	default:
		d.Next = d.begin()
	}
	if d.Next != nil {
		d.claimNext()
	}
	if seal := d.job.Seal; seal != nil && !d.changed && !d.Busy() && len(d.Notes) == 0 && !d.follows() {
		d.why = "waiting for the runs of the job's earlier shape to end"
		done := seal.Counted && d.wake == 0 // with a timer set, a jittered slot is still to come
		d.Done, d.changed = done, done
	}
	d.advanced, d.changed = d.advanced || d.changed, d.changed || tidied
}

// hindrance says why this agent may not advance the record, if so.
func (d *draft) hindrance() string {
	m := d.m
	switch {
	case d.u.job.abandon && m.leased && !m.skewed:
		return ""
	case m.skewed:
		return "its agent's clock is too far from the registry's"
	case m.ableSince == 0:
		return "its agent is taking no work"
	case d.job.Seal != nil && d.job.Spec.Shape.EveryHost:
		return "waiting for the runs of the job's earlier shape to end"
	case d.job.Seal != nil:
		return ""
	case d.u.job.def == nil:
		return "its agent has no file with the job's active shape"
	case !d.job.Allows(m.config.Name, m.config.Labels):
		return "the job may not run on its agent"
	}
	return ""
}

// begin gives the first attempt of the run that is due, if one is, and moves the cursors past it.
func (d *draft) begin() *Attempt {
	seal := d.job.Seal
	if (seal != nil && (!seal.Counted || d.u.key == GateKey)) || (seal == nil && d.closing()) {
		return nil
	}
	if t := d.waitingTrigger(); t != nil {
		return d.beginTrigger(t)
	}
	if len(d.job.Spec.Needs) > 0 && d.u.key == GateKey {
		return d.beginUpstream()
	}
	return d.beginSlot()
}

func (d *draft) waitingTrigger() *Trigger {
	for i := range d.job.Triggers {
		t := &d.job.Triggers[i]
		if t.Seq > d.Trigger && t.Concerns(d.job.Spec.Shape, d.u.key) && (d.job.Seal == nil || t.Seq <= d.job.Seal.Trigger) {
			return t
		}
	}
	return nil
}

func (d *draft) beginTrigger(t *Trigger) *Attempt {
	d.Trigger, d.changed = t.Seq, true
	attempt := &Attempt{Run: t.Run, Number: 1, Cause: ByTrigger, Rev: d.job.Rev}
	if t.Retry > 0 {
		attempt.Cause, attempt.Number = ByRetry, d.numberIn(t.Run.ID, t.Retry)
	} else {
		// It may have waited through a change of shape.
		attempt.Total = d.job.Spec.Shape.Shards
	}
	switch {
	case attempt.Total != d.job.Spec.Shape.Shards || t.stranded(d.job.Spec.Shape):
		d.drop(attempt, Missed, "the job's shard count changed before it began")
	case !t.Force && d.job.Disabled(d.u.key):
		d.drop(attempt, Missed, wasDisabled)
	default:
		return attempt
	}
	d.logUnrun(d.Last, false)
	return nil
}

// numberIn gives the number of the record's next attempt in a run, if its last one was in it.
func (d *draft) numberIn(runID string, otherwise int) int {
	if d.Last == nil || d.Last.ID != runID {
		return otherwise
	}
	if d.u.key == GateKey {
		return max(d.Last.Number+1, otherwise)
	}
	return d.Last.Number + 1
}

// drop accounts for an attempt that will never start.
func (d *draft) drop(a *Attempt, result Result, reason string) {
	d.noteLast(Outcome{Run: a.Run, Step: a.Step, Number: a.Number, Cause: a.Cause, Result: result, Reason: reason})
	d.Next, d.Presumed = nil, false
}

func (d *draft) noteLast(outcome Outcome) {
	d.note(outcome)
	d.Last = new(d.Notes[len(d.Notes)-1].Outcome)
}

// beginSlot applies the schedule, the pauses and the misfire rule.
func (d *draft) beginSlot() *Attempt {
	line, spec := d.u.job.timeline, &d.job.Spec
	through, horizon := d.now, d.now.Add(Lead)
	if seal := d.job.Seal; seal != nil {
		through, horizon = min(through, seal.Slot), seal.Slot
	}
	if d.passPauses(through) {
		return nil
	}
	if d.closing() {
		d.miss(horizon, nobodyCanRun)
		return nil
	}
	if spec.MisfireDeadline > 0 {
		d.miss(min(through, line.lastDue(d.Cursor, d.now.Add(-spec.MisfireDeadline))), "it was older than misfire_deadline")
	}
	slot, ok := line.next(d.Cursor)
	if !ok || (d.job.Seal != nil && slot > horizon) {
		return nil
	}
	due, cause := line.due(slot), BySchedule
	if due > d.now.Add(Lead) {
		d.wakeAt(due.Add(-Lead))
		return nil
	}
	// A slot that is late only because its owner changed, or had no room, is still on time.
	if latest := line.lastDue(d.Cursor, through); due <= d.now && (latest > slot || due < d.idle() || due < d.ableSince()) {
		cause = ByMisfire
		reason := "no agent could run it in time"
		if due < d.idle() {
			reason = "the shard was still busy with an earlier run"
		}
		switch spec.Misfire {
		case job.MisfireSkip:
			d.miss(max(latest, slot), reason)
			return nil
		case job.MisfireAll:
		default:
			d.miss(latest-1, reason)
			slot = max(latest, slot)
		}
	}
	d.Cursor, d.changed = slot, true
	return &Attempt{Run: newRun(d.u.job.name, d.job, slot, ""), Number: 1, Cause: cause, Due: due, Rev: d.job.Rev}
}

// ableSince is from when this agent could have run the job.
func (d *draft) ableSince() Time {
	if added := d.u.job.r.added[d.u.job.name]; added <= d.now {
		return max(d.m.ableSince, added)
	}
	return d.m.ableSince
}

// idle is when the last claim ended, unless a wrong clock put that in the future.
func (d *draft) idle() Time {
	if d.Idle > d.now.Add(d.m.config.MaxSkew) {
		return 0
	}
	return d.Idle
}

// wasDisabled begins the reason of whatever is missed because an operator disabled it.
const wasDisabled = "it was disabled"

// MissedByDisabling says whether that is the reason of a missed outcome.
func MissedByDisabling(reason string) bool { return strings.HasPrefix(reason, wasDisabled) }

// passPauses moves the cursor over the times in which the record was disabled,
// and says whether it still is.
func (d *draft) passPauses(through Time) bool {
	if len(d.job.Pauses) == 0 {
		return false
	}
	for _, p := range slices.SortedFunc(slices.Values(d.job.Pauses), func(a, b Pause) int { return cmp.Compare(a.From, b.From) }) {
		switch {
		case p.Until != 0 && p.Until <= d.Cursor:
		case p.covers(d.u.key):
			d.miss(min(p.From, through), wasDisabled+" before it could start")
			if p.Until == 0 {
				d.why = "disabled"
				return true
			}
			if slot, ok := d.u.job.timeline.next(d.Cursor); ok && slot <= p.From {
				continue // This host's clock has yet to reach a slot from before the pause.
			}
			until := p.Until
			if d.job.Seal != nil {
				until = min(until, d.job.Seal.Slot)
			}
			if slot, ok := d.u.job.timeline.latest(d.Cursor, until); ok {
				d.Cursor, d.changed = slot, true
			}
		case p.Agent == d.m.config.Name && p.Until != 0 && d.Cursor <= p.From:
			// No other agent ran it meanwhile. It is not made up, though it was due.
			d.miss(min(p.Until, through), wasDisabled+" on the agent that could run it")
		}
	}
	return false
}

// miss settles every slot up to through as missed, in one note.
func (d *draft) miss(through Time, reason string) {
	line := d.u.job.timeline
	last, ok := line.latest(d.Cursor, through)
	if !ok {
		return
	}
	first, _ := line.next(d.Cursor)
	missed := Outcome{
		Run: newRun(d.u.job.name, d.job, last, ""), Cause: BySchedule, Result: Missed, Reason: reason,
		Count: line.count(d.Cursor, last), First: first,
	}
	d.Cursor = last
	// Slots that a run made miss do not hide how it ended, which is what to show and to retry.
	overrun := line.due(last) < d.idle()
	if overrun {
		d.note(missed)
	} else {
		d.noteLast(missed)
	}
	d.logUnrun(&missed, overrun)
}

// claimNext claims the waiting attempt, if its time has come.
func (d *draft) claimNext() {
	next, spec, def := d.Next, &d.job.Spec, d.u.job.def
	switch {
	case next.Streamed && (d.job.Seal != nil || d.job.Disabled(d.u.key) || d.closing() || d.job.stopped(d.u.key, next.Rev)):
		d.Next, d.changed = nil, true
		return
	case d.job.stopped(d.u.key, next.Rev):
		d.drop(next, Stopped, "stopped by an operator before it began")
		return
	case d.closing():
		d.drop(next, Missed, nobodyCanRun)
		return
	case next.Due > d.now.Add(d.m.config.MaxSkew+Lead)+next.Delay:
		// A wrong clock set that time. The wait counts from now.
		d.Next, d.changed = new(*next), true
		d.Next.Due = d.now + next.Delay
		return
	case next.Due > d.now.Add(Lead):
		d.why = "waiting to retry"
		d.wakeAt(next.Due.Add(-Lead))
		return
	}
	start := &Start{Job: def, Key: d.u.key}
	if next.Step == After {
		var read bool
		if start.Results, read = d.results(next); !read {
			return
		}
	}
	d.Token = rise(max(d.Token, d.u.intended), d.m.wall.UnixMicro())
	start.Claim = &Claim{
		Attempt: *next, Agent: d.m.config.Name, Session: d.m.session, Life: d.m.config.Life, Token: d.Token, At: max(d.now, next.Due),
		Sticky: spec.Continue, Failover: spec.Failover, Stream: def.Stream && next.Step == "", Retries: spec.Retries,
		RetryDelay: spec.RetryDelay.Milliseconds(), Gathered: spec.Shape.After && next.Step == "",
	}
	d.Claim, d.Next, d.Presumed, d.start, d.changed = start.Claim, nil, false, start, true
}

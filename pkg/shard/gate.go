package shard

import (
	"cmp"
	"slices"
)

// maxLog is how many runs the jobs that need this one may fall behind.
const maxLog = 32

// tally is how far the gate has counted the shards of an opening, so that each
// ending costs one look and not one at every shard.
type tally struct {
	seq     int64
	counted int   // of the opening's Shards
	pending []int // indexes among those that have not ended
	result  Result
	highest int
}

// operateGate takes a job that moves in step through a run: open, before, the
// shards, after, close.
func (d *draft) operateGate() {
	d.Gate = d.Gate.clone()
	if d.Gate.Open == nil {
		if d.open(); d.Gate.Open == nil || d.Next != nil {
			return
		}
	}
	open := d.Gate.Open
	if open.Phase == Before {
		open.Result = d.stepResult()
		open.Phase, open.Unprepared, d.changed = "", open.Result != OK, true
	}
	if open.Phase == After {
		d.close(d.stepResult())
		return
	}
	if !d.awaitShards() {
		return
	}
	if open.Unprepared && d.job.Spec.Shape.After {
		d.note(Outcome{Run: open.Run, Step: After, Number: open.Number, Cause: open.Cause, Result: Missed, Reason: open.unprepared()})
	}
	if open.Unprepared || !d.job.Spec.Shape.After {
		d.close(OK)
		return
	}
	open.Phase, d.Next, d.changed = After, d.stepAttempt(After), true
}

// stepResult is how the opening's before or after ended.
func (d *draft) stepResult() Result {
	if d.Last == nil || d.Last.ID != d.Gate.Open.ID {
		return Lost
	}
	d.Gate.Open.Highest = max(d.Gate.Open.Highest, d.Last.Number)
	return d.Last.Result
}

func (d *draft) stepAttempt(step Step) *Attempt {
	attempt := d.Gate.Open.Attempt
	attempt.Step, attempt.Rev = step, d.job.Rev
	return &attempt
}

func (d *draft) open() {
	unopened, trigger := d.fork(), d.waitingTrigger()
	attempt := d.begin()
	if attempt == nil {
		return
	}
	open := &Opening{Attempt: *attempt, Seq: d.nextSeq(), Lock: d.job.Spec.Lock, Basis: d.basis}
	// Part of a run can be repeated only while the other shards' results still stand.
	last := d.LastClosing()
	resumes := attempt.Cause == ByRetry && last != nil && last.ID == attempt.ID && !last.Unprepared
	narrowed := trigger != nil && (resumes || trigger.Retry == 0) && (len(trigger.Shards) > 0 || trigger.OnlyAfter)
	for index := range d.job.Spec.Shape.Shards {
		wanted := !narrowed || trigger.Shards.Has(index)
		if wanted && ((trigger != nil && trigger.Force) || !d.job.Disabled(IndexKey(index))) {
			open.Shards = append(open.Shards, index)
		}
	}
	if len(open.Shards) == 0 && (!narrowed || !trigger.OnlyAfter) {
		// Every shard is disabled, one by one, which is the same as the job.
		if d.why = "disabled"; trigger != nil {
			d.drop(attempt, Missed, "its shards were disabled, or the job no longer has them")
		}
		return
	}
	if open.Lock != "" {
		take, free := unopened.lock(open.Lock)
		if !free {
			*d = unopened
			return
		}
		d.conditions, d.Gate.Lock = append(d.conditions, take...), open.Lock
	}
	d.Gate.Open, d.Last = open, nil
	if d.job.Spec.Shape.Before && !resumes {
		open.Phase = Before
		d.Next = d.stepAttempt(Before)
	}
}

// nextSeq orders a gate's openings and closings.
func (d *draft) nextSeq() int64 {
	last := d.Followed
	d.Followed = rise(last, d.m.registryNow().micros())
	return d.Followed
}

// awaitShards releases shards as max_parallel allows, and says whether all have ended.
func (d *draft) awaitShards() bool {
	open, t := d.Gate.Open, &d.u.tally
	if t.seq != open.Seq {
		*t = tally{seq: open.Seq}
	}
	open.Released = min(open.Released, len(open.Shards))
	for ; t.counted < open.Released; t.counted++ {
		t.pending = append(t.pending, open.Shards[t.counted])
	}
	t.pending = slices.DeleteFunc(t.pending, func(index int) bool {
		record, read := d.shardRecord(index)
		if !d.job.Has(IndexKey(index)) {
			return true
		}
		if !read || record.Followed < open.Seq || record.Busy() {
			return false
		}
		if record.Last == nil || record.Last.ID != open.ID {
			t.result = cmp.Or(t.result, Lost)
		} else if t.highest = max(t.highest, record.Last.Number); record.Last.Result != OK {
			t.result = cmp.Or(t.result, record.Last.Result)
		}
		return true
	})
	ended, released := t.counted-len(t.pending), len(open.Shards)
	if most := d.job.Spec.MaxParallel; most > 0 && !open.Unprepared {
		released = min(released, ended+most)
	}
	if released > open.Released {
		open.Released, d.changed = released, true
	}
	if ended < len(open.Shards) {
		d.why = "waiting for the shards to end"
		return false
	}
	open.Result, open.Highest = worse(open.Result, t.result), max(open.Highest, t.highest)
	return true
}

// worse gives the first of two results that is not ok.
func worse(a, b Result) Result {
	if a != "" && a != OK {
		return a
	}
	return cmp.Or(b, OK)
}

func (d *draft) shardRecord(index int) (*Record, bool) {
	e := d.m.view.get(RecordPath(d.u.job.name, IndexKey(index)), watched, d.u.task)
	record := content[Record](e)
	return record, e.fresh && record != nil
}

// results gathers how each shard of a run ended, for after.
func (d *draft) results(after *Attempt) (results []*Outcome, read bool) {
	results, read = make([]*Outcome, d.job.Spec.Shape.Shards), true
	for index := range results {
		record, ok := d.shardRecord(index)
		if read = read && ok; ok && record.Last != nil && record.Last.ID == after.ID {
			results[index] = record.Last
		}
	}
	return results, read
}

func (d *draft) close(last Result) {
	open := d.Gate.Open
	if open.Lock != "" {
		u, m := d.u, d.m
		d.then = append(d.then, func() { u.unlocked = m.now })
	}
	d.log(Closing{Run: open.Run, Result: worse(open.Result, last), Highest: max(open.Highest, open.Number), Unprepared: open.Unprepared, Basis: open.Basis})
	d.Gate.Open, d.Idle, d.Presumed = nil, d.now, false
}

func (d *draft) log(c Closing) {
	log := d.Gate.Log
	if len(log) > 0 {
		c.Prev = log[len(log)-1].Seq
	}
	c.Seq = d.nextSeq()
	// Only the latest closing can be retried, and only a retry needs the parameter.
	log = slices.Clone(log[max(0, len(log)+1-maxLog):])
	for i := range log {
		if !c.Overrun {
			log[i].Param = nil
		}
	}
	log = append(log, c)
	d.Gate.Log, d.changed = log, true
}

// logUnrun tells the jobs that need this one of slots that never opened.
func (d *draft) logUnrun(o *Outcome, overrun bool) {
	if d.u.key == GateKey {
		d.log(Closing{Run: o.Run, Result: o.Result, Highest: o.Number, Count: o.Count, First: o.First, Unprepared: true, Overrun: overrun})
	}
}

// unprepared says why a run's later steps do not start. A before that was given up
// for lost may turn out in the history to have succeeded, too late.
func (o *Opening) unprepared() string {
	if o.Result == Lost {
		return "before did not succeed in time: it was given up for lost"
	}
	return "before did not succeed"
}

// followGate joins the run that the gate has open.
func (d *draft) followGate() {
	gate := d.u.job.gate
	if gate == nil || gate.Gen != d.Gen || gate.Opening() == nil {
		return
	}
	open := gate.Opening()
	place, included := slices.BinarySearch(open.Shards, d.u.key.Index())
	switch {
	case !included || d.Followed >= open.Seq:
		return
	case open.Phase == Before:
		d.why = "waiting for before to end"
		return
	case place >= open.Released:
		d.why = "waiting for its turn under max_parallel"
		return
	}
	attempt := open.Attempt
	attempt.Number = d.numberIn(open.ID, open.Number)
	d.Followed, d.Next, d.changed = open.Seq, &attempt, true
	if open.Unprepared {
		d.drop(&attempt, Missed, open.unprepared())
	}
}

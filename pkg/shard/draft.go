package shard

import (
	"cmp"
	"slices"
	"time"
)

// draft is a record's next version while it is being worked out. The work has
// two parts. Tidying, here, deals with claims that exist, and any agent may do it.
// Advancing, in advance.go, begins runs and makes claims, and only the owner does.
type draft struct {
	Record
	u   *unit
	m   *Machine
	job *Job
	now Time

	changed bool
	// advanced makes the write conditional on the job's node.
	advanced   bool
	conditions []write
	start      *Start
	then       []func() // once the write stands
	basis      int64    // for the run that is being opened

	blocked bool // by a claim, or a hold
	watch   bool // another agent's write is awaited
	wake    Time
	why     string
}

func newDraft(u *unit, record *Record) *draft {
	m := u.job.r.m
	return &draft{Record: record.In(u.job.node), u: u, m: m, job: u.job.node, now: m.now}
}

// fork gives a copy to go back to.
func (d *draft) fork() draft {
	c := *d
	c.conditions, c.then, c.Notes = slices.Clip(d.conditions), slices.Clip(d.then), slices.Clip(d.Notes)
	if d.Gate != nil {
		c.Gate = d.Gate.clone()
	}
	return c
}

func (d *draft) nextRev() int64 { return rise(d.Rev, int64(d.m.registryNow())) }

func (d *draft) finish() *Record {
	record := d.Record
	record.Rev = d.nextRev()
	return &record
}

func (d *draft) wakeAt(at Time) { d.wake = earliest(d.wake, at) }

// free says whether the record may advance.
func (d *draft) free() bool { return d.Claim == nil && !d.blocked && d.u.owned }

func (d *draft) tidy() {
	if d.u.held != nil {
		d.settle()
	}
	if open := d.Opening(); open != nil && open.Lock != "" && (d.u.owned || d.u.held != nil) {
		d.keepLock()
	}
	if left := d.m.holdLeft(d.Hold); left > 0 {
		// Until every agent has added what it remembers, only a claim's holder writes.
		d.blocked, d.watch, d.why = true, true, "its record was rebuilt, and waits one session timeout in case the shard runs elsewhere"
		d.wakeAt(d.now + left)
		return
	}
	if d.Hold != 0 {
		d.Hold, d.changed = 0, true
		d.admitLoss()
	}
	if d.Claim != nil && d.u.held == nil {
		d.presume()
	}
	if (d.Claim == nil || d.u.held != nil) && !d.m.config.Cleanup {
		d.fileNotes()
	}
}

// admitLoss says, of a record that nobody remembered, that slots may have gone unrun.
func (d *draft) admitLoss() {
	if d.Rev != 0 || d.follows() {
		return
	}
	if slot, ok := d.u.job.timeline.latest(d.job.Since, d.Cursor); ok {
		d.note(Outcome{
			Run: newRun(d.u.job.name, d.job, slot, ""), Result: Missed, Count: 1, First: slot,
			Reason: "the registry lost this shard's record, so this slot and earlier ones may or may not have run",
		})
	}
}

// settle brings the record into line with this agent's own claim.
func (d *draft) settle() {
	u, r, h := d.u, d.u.job.r, d.u.held
	if h.heir != nil && d.Token == h.heir.Token {
		heir := h.heir
		r.release(u)
		h = &held{claim: *heir, state: unstarted}
		r.hold(u, h)
	}
	ours := d.Claim.is(&h.claim)
	switch {
	case !ours && !d.amendable(h):
		u.disown("killed without resuming: the cluster had given it up for lost")
		d.blocked = u.held != nil
	case h.state == running:
		d.blocked = true
		if !ours || h.claim.Session != d.m.session || d.Claim.Session != d.m.session || (h.paused && d.m.leased) {
			d.reassert(h)
		}
	case h.state == ended:
		if d.blocked = true; d.pressed(h) {
			d.m.journal.hurry()
		}
	case h.state == unstarted:
		d.giveBack(cmp.Or(d.Claim, &h.claim))
		d.then = append(d.then, func() { r.release(u) })
	default:
		d.conclude(&h.claim, h.outcome)
		if d.m.config.Cleanup && h.outcome.Result == Lost {
			// This host's history is out of reach until its agent is back.
			note := *h.outcome
			note.Reason = "the agent " + h.claim.Agent + " died, and its commands were killed"
			d.note(note)
		}
		d.then = append(d.then, func() { r.release(u) })
	}
}

// amendable says that the record lacks h's claim, yet nothing has built on that.
// In step, a loss that is final lets the run go on, and gives up its lock.
func (d *draft) amendable(h *held) bool {
	if d.Claim != nil || d.Done || h.killed != "" {
		return false
	}
	if d.Hold != 0 && d.Token < h.claim.Token {
		return h.state != unstarted
	}
	// A claim that may never have been committed can share its token with another agent's.
	if h.state == unstarted && (d.Last == nil || d.Last.Token != h.claim.Token || d.Last.Agent != h.claim.Agent) {
		return false
	}
	return d.Presumed && d.Token == h.claim.Token && (d.Next != nil || !d.job.Spec.Shape.InStep)
}

// reassert writes a living tree's claim again, in this session. That write is what
// proves that no later start has taken the shard, so only then may the tree resume.
func (d *draft) reassert(h *held) {
	claim := h.claim
	claim.Session = d.m.session
	d.Claim, d.Token, d.Next, d.Presumed, d.changed = &claim, claim.Token, nil, false, true
	m, r := d.m, d.u.job.r
	d.then = append(d.then, func() {
		h.claim.Session = claim.Session
		r.claimMoved()
		if h.paused && h.state == running && h.killed == "" && m.leased {
			h.paused = false
			m.out.Resume = append(m.out.Resume, h.process)
		}
	})
}

// pressed says whether anything waits for an ending to reach the record.
func (d *draft) pressed(h *held) bool {
	if !d.u.owned || h.outcome.Again || d.job.Spec.Shape.InStep || d.job.Seal != nil || d.waitingTrigger() != nil {
		return true
	}
	next, ok := d.u.job.timeline.next(d.Cursor)
	if ok {
		d.wakeAt(next.Add(-4 * Lead))
	}
	if ok && d.wake <= d.now {
		d.wake = 0
		return true
	}
	return false
}

func (d *draft) conclude(claim *Claim, outcome *Outcome) {
	d.Claim, d.Presumed, d.changed = nil, false, true
	d.Token, d.Last, d.Idle, d.Next = claim.Token, outcome, outcome.Ended, claim.sequel(outcome)
}

// giveBack undoes a claim whose command never started.
func (d *draft) giveBack(claim *Claim) {
	scheduled := claim.Cause == BySchedule || claim.Cause == ByMisfire
	if scheduled && claim.Number == 1 && !d.job.Spec.Shape.InStep && d.Cursor == claim.Slot && d.job.Seal == nil {
		// Unspent, the slot is subject to the misfire rule like any other.
		d.Cursor, d.Next, d.advanced = claim.Slot-1, nil, true
	} else {
		d.Next = new(claim.Attempt)
	}
	d.Claim, d.Presumed, d.changed = nil, false, true
}

// presume takes another's claim for lost if its agent can no longer be running it.
func (d *draft) presume() {
	claim := d.Claim
	if !d.dead(claim) {
		d.watch = d.u.owned
		if d.why = "running on " + claim.Agent + ", which had it before"; claim.Sticky {
			d.why += "; if that agent is gone for good, `ejd forget " + claim.Agent + "` frees it"
		}
		return
	}
	outcome := claim.outcome(Ending{Result: Lost, Ended: d.now})
	outcome.Reason = "the agent " + claim.Agent + " was lost while it had the claim"
	d.conclude(claim, outcome)
	d.note(*outcome)
	d.Presumed = true
	m, name, key := d.m, d.u.job.name, d.u.key
	d.then = append(d.then, func() { m.notice(Repaired, name, "freed shard %s from a dead claim of %s", key, claim.Agent) })
}

func (d *draft) dead(claim *Claim) bool {
	// The job's task does the waiting, since thousands of units may wait on one agent.
	view, waiter := d.m.view, d.u.job.task
	if claim.Life == d.m.config.Life {
		return true
	}
	if !claim.Sticky {
		// A live node is never made twice, so once it is missing it stays so.
		live := view.get(SessionPath(claim.Agent, claim.Session), watched, waiter)
		return live.fresh && !live.exists
	}
	path := AgentPath(claim.Agent)
	e := view.get(path, watched, waiter)
	if agent := content[Agent](e); !e.fresh || agent == nil || agent.Life == claim.Life {
		return false
	}
	d.conditions = append(d.conditions, check(path, e.version))
	return true
}

// note puts an outcome in the record, so that it reaches a history whatever becomes of this agent.
func (d *draft) note(outcome Outcome) {
	if outcome.Agent == "" {
		outcome.Agent = d.m.config.Name
	}
	if outcome.Ended == 0 {
		outcome.Ended = d.now
	}
	outcome.Output = ""
	d.Notes, d.changed = append(slices.Clip(d.Notes), Note{outcome, d.nextRev()}), true
}

// fileNotes hands the committed notes to the history, and drops those that it has.
func (d *draft) fileNotes() {
	u, told := d.u, d.u.told
	for _, note := range d.Notes {
		if note.Rev > told && note.Rev <= d.Rev {
			u.told = note.Rev
			d.m.journal.add(Entry{Job: u.job.name, Key: u.key, Outcome: new(note.Outcome)}, func() {
				u.filed = max(u.filed, note.Rev)
				u.task.wake()
			})
			d.m.journal.hurry()
		}
	}
	if filed := func(n Note) bool { return n.Rev <= u.filed }; slices.ContainsFunc(d.Notes, filed) {
		d.Notes, d.changed = slices.DeleteFunc(slices.Clone(d.Notes), filed), true
	}
}

// watchOverrun tells of a run that is still going when the next slot is due.
func (d *draft) watchOverrun() {
	u := d.u
	var run *Run
	var began Time
	if open := d.Opening(); open != nil && u.owned {
		run, began = &open.Run, d.m.localTime(open.Seq)
	} else if h := u.held; h != nil && h.state == running && !h.claim.Stream && !d.job.Spec.Shape.InStep {
		run, began = &h.claim.Run, h.claim.At
	}
	if run == nil || run.ID == u.overran || d.job.Disabled(u.key) {
		return
	}
	// Slots that were due already when it began are late by no fault of this run.
	slot, ok := u.job.timeline.next(max(d.Cursor, u.job.timeline.lastDue(d.Cursor, began)))
	if !ok {
		return
	}
	if due := u.job.timeline.due(slot); due > d.now {
		d.wakeAt(due)
		return
	}
	u.overran = run.ID
	d.m.out.Notices = append(d.m.out.Notices, Notice{
		Kind: Overrun, Job: u.job.name, Key: u.key, Run: new(*run),
		Text: "still running when its next slot, " + slot.In(run.Zone).Format(time.RFC3339) + ", is due",
	})
}

package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// progress is how a job stood in the registry at one moment. Its methods do no I/O.
type progress struct {
	node      *shard.Job                  // nil when the registry does not know the job, or is out of reach
	records   map[shard.Key]*shard.Record // at least their triggers' cursors and their notes
	sightings []Sighting
	blind     error // why the registry could not be read
}

// trigger is the last order that concerns a run.
func (p *progress) trigger(id string) *shard.Trigger {
	if p.node != nil {
		for i, t := range slices.Backward(p.node.Triggers) {
			if t.Run.ID == id {
				return &p.node.Triggers[i]
			}
		}
	}
	return nil
}

// part is one shard, host or step of a run.
type part struct {
	step, host string
	shard      int
}

func partOfEntry(e *history.Entry) part { return part{step: e.Step, host: e.Host, shard: e.Shard} }

// describe puts a run together from the registry and from history.
func (p *progress) describe(name, id string, past *History) *Run {
	run := &Run{Job: name, ID: id, Done: true, Attempts: past.Entries, Absent: past.Absent}
	trigger := p.trigger(run.ID)
	if trigger != nil {
		run.ScheduledAt = trigger.Run.Slot.In(trigger.Run.Zone)
		if p.node.Retired == 0 && p.node.Waits(trigger, p.records) {
			run.Done, run.Why = false, "it waits for its turn"
		}
	}
	p.addUnrecorded(run)
	slices.SortFunc(run.Attempts, inRunOrder)
	if len(run.Attempts) > 0 {
		run.ScheduledAt = run.Attempts[0].ScheduledAt
	}
	last := make(map[part]*history.Entry, len(run.Attempts))
	for i := range run.Attempts {
		last[partOfEntry(&run.Attempts[i])] = &run.Attempts[i]
	}
	missing := p.missing(run, trigger, last)
	if run.Single = len(last) == 1; p.node != nil && !run.Done {
		shape := p.node.Spec.Shape
		run.Single = shape.Shards == 1 && !shape.EveryHost && !shape.Before && !shape.After
	}
	run.OK = tally(run, last, missing) && run.Done && len(missing) == 0
	if p.blind != nil && (!run.Done || len(missing) > 0) {
		run.Done, run.Why = false, p.blind.Error()
	} else if run.Done && len(missing) > 0 {
		run.Why = fmt.Sprintf("no agent that answered has the result of %d of its shards or steps", len(missing))
	}
	return run
}

// addUnrecorded adds what the records know of a run and history does not: what
// is going, and endings that are late or on an agent that is out of reach.
func (p *progress) addUnrecorded(run *Run) {
	known := make(map[history.Key]bool, len(run.Attempts))
	for i := range run.Attempts {
		known[run.Attempts[i].Key()] = true
	}
	zone := time.UTC
	if p.node != nil {
		zone = zoneNamed(p.node.Spec.Timezone)
	}
	for i := range p.sightings {
		s := &p.sightings[i]
		for _, b := range []*Brief{s.Claim, s.Next, s.Open, s.Last} {
			if b == nil || b.RunID != run.ID {
				continue
			}
			if b != s.Last {
				run.Done = false
			}
			if b == s.Next {
				run.Why = fmt.Sprintf("attempt %d is due at %s", b.Number, b.Begun.Std().In(zone).Format(time.TimeOnly))
			}
			if e := b.entry(run.Job, s.Key, zone); (b == s.Claim || b == s.Last) && !known[e.Key()] {
				run.Attempts, known[e.Key()] = append(run.Attempts, e), true
			}
		}
	}
	for key, r := range p.records {
		for i := 0; r != nil && i < len(r.Notes); i++ {
			if e := briefOutcome(&r.Notes[i].Outcome).entry(run.Job, key, zone); e.RunID == run.ID && !known[e.Key()] {
				run.Attempts = append(run.Attempts, e)
			}
		}
	}
}

func (b *Brief) entry(job string, key shard.Key, zone *time.Location) history.Entry {
	e := history.Entry{
		Job: job, RunID: b.RunID, Shard: key.Index(), Step: string(b.Step), Host: key.Host(), Attempt: b.Number, Agent: b.Agent,
		Cause: string(b.Cause), Token: b.Token, ScheduledAt: b.Slot.Std().In(zone),
		Result: string(b.Result), ExitCode: b.ExitCode, Reason: b.Reason, Final: b.Result != "", OutputSize: UnknownSize,
	}
	if b.Begun != 0 {
		e.StartedAt = new(b.Begun.Std().In(zone))
	}
	if b.Ended != 0 {
		e.EndedAt = b.Ended.Std().In(zone)
	}
	return e
}

// UnknownSize is the OutputSize of an attempt in a Run that no history has told of.
const UnknownSize = -1

func inRunOrder(a, b history.Entry) int {
	phase := func(e *history.Entry) int {
		return slices.Index([]shard.Step{shard.Before, "", shard.After}, shard.Step(e.Step))
	}
	return cmp.Or(cmp.Compare(phase(&a), phase(&b)), cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Attempt, b.Attempt))
}

// missing lists the parts that belong to a run and that nobody has told of.
func (p *progress) missing(run *Run, trigger *shard.Trigger, last map[part]*history.Entry) []part {
	before, wholeRun := last[part{step: string(shard.Before), shard: -1}], last[part{shard: -1}]
	if wholeRun != nil || (before != nil && before.Final && before.Result != string(shard.OK)) {
		return nil // nothing else starts
	}
	var parts []part
	if trigger != nil {
		parts = askedBy(trigger, p.node)
	} else if len(run.Attempts) > 0 && (len(run.Absent) > 0 || slices.ContainsFunc(run.Attempts, isScheduled)) {
		// A trigger that is no longer kept may have named only the shards that history has.
		parts = p.presumed(run)
	}
	return slices.DeleteFunc(parts, func(asked part) bool { return last[asked] != nil })
}

func isScheduled(e history.Entry) bool {
	return e.Cause == string(shard.BySchedule) || e.Cause == string(shard.ByMisfire)
}

// presumed lists the parts of a run that no trigger spells out: all that were not disabled at its slot.
func (p *progress) presumed(run *Run) (parts []part) {
	total, everyHost := 0, false
	for i := range run.Attempts {
		total, everyHost = max(total, run.Attempts[i].Total), everyHost || run.Attempts[i].Host != ""
	}
	// The job as it stood at the slot, as far as Disabled can tell.
	then, slot := new(shard.Job), shard.At(run.ScheduledAt)
	if p.node != nil {
		for _, pause := range p.node.Pauses {
			if pause.From <= slot && (pause.Until == 0 || slot < pause.Until) {
				pause.Until = 0
				then.Pauses = append(then.Pauses, pause)
			}
		}
		total = cmp.Or(total, p.node.Spec.Shape.Shards)
		if p.node.Spec.Shape.After && len(run.Absent) > 0 { // or else it may be newer than the run
			parts = append(parts, part{step: string(shard.After), shard: -1})
		}
	}
	if everyHost {
		for i := range p.sightings {
			s := &p.sightings[i]
			absent := slices.ContainsFunc(run.Absent, func(a Absence) bool { return a.Agent == s.Key.Host() })
			if s.Key.Host() != "" && absent && s.Cursor >= slot && !then.Disabled(s.Key) {
				parts = append(parts, part{host: s.Key.Host()})
			}
		}
		return parts
	}
	for index := range total {
		if !then.Disabled(shard.IndexKey(index)) {
			parts = append(parts, part{shard: index})
		}
	}
	return parts
}

func askedBy(trigger *shard.Trigger, node *shard.Job) (parts []part) {
	shape := node.Spec.Shape
	switch {
	case trigger.OnlyAfter:
	case len(trigger.Hosts) > 0:
		for _, key := range trigger.Hosts {
			parts = append(parts, part{host: key.Host()})
		}
	default:
		for index := range shape.Shards {
			if len(trigger.Shards) == 0 || trigger.Shards.Has(index) {
				parts = append(parts, part{shard: index})
			}
		}
	}
	if shape.After {
		parts = append(parts, part{step: string(shard.After), shard: -1})
	}
	return parts
}

// tally counts the run's shards, and says whether the last word on every part is ok.
func tally(run *Run, last map[part]*history.Entry, missing []part) (ok bool) {
	for _, asked := range missing {
		if asked.shard >= 0 {
			run.Total++
		}
	}
	// A retry that did start overrules one that was dropped as a whole.
	if whole := last[part{shard: -1}]; whole != nil && slices.ContainsFunc(run.Attempts, func(e history.Entry) bool { return e.Attempt > whole.Attempt }) {
		delete(last, part{shard: -1})
	}
	ok = len(last) > 0
	for at, e := range last {
		ok = ok && e.Result == string(shard.OK)
		if at.shard < 0 {
			continue
		}
		run.Total++
		switch {
		case e.Result == "":
			run.Running++
		case !e.Final && !run.Done:
		case e.Result == string(shard.OK):
			run.Succeeded++
		default:
			run.Failed++
		}
	}
	return ok
}

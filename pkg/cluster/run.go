package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// historyLag is well beyond how late an ending that nobody is waiting for reaches history.
const historyLag = 3 * time.Second

// Run describes one run. With no id it is the latest: the newest that is going, or else the last that started.
func (c *Cluster) Run(ctx context.Context, name, id string) (*Run, error) {
	// The registry is read before history, so a run that has ended in one is, or is about to be, in the other.
	state, err := c.readProgress(ctx, name)
	if _, refused := errors.AsType[*Error](err); refused || ctx.Err() != nil {
		return c.pastRun(ctx, name, id, err)
	}
	if id == "" {
		if id, err = c.latestRun(ctx, name, state); err != nil {
			return nil, err
		}
	}
	run := &Run{Job: name, ID: id}
	err = await(ctx, historyLag, func() (bool, error) {
		return state.fill(run, c.history(ctx, history.Query{Job: name, RunID: id})) || !run.Done || len(run.Absent) > 0, nil
	})
	if except(err, errImpatient) != nil {
		return nil, err
	}
	if run.Done && len(run.Attempts) == 0 && state.trigger(id) == nil {
		return nil, Errorf(NotFound, "%s has no run %s%s; `ejd history %[1]s` lists its runs", name, id, elsewhere(run.Absent))
	}
	return run, nil
}

// pastRun is for a job that the registry does not know, whose history may have outlived it.
func (c *Cluster) pastRun(ctx context.Context, name, id string, unknown error) (*Run, error) {
	latest := c.history(ctx, history.Query{Job: name, RunID: id, Limit: 1})
	if len(latest.Entries) == 0 {
		return nil, unknown
	}
	run := &Run{Job: name, ID: latest.Entries[0].RunID}
	new(progress).fill(run, c.history(ctx, history.Query{Job: name, RunID: run.ID}))
	return run, nil
}

func elsewhere(absent []Absence) string {
	if len(absent) == 0 {
		return ""
	}
	return " on the agents that answered"
}

// readProgress reads how a job stands. Without the registry it gives what this agent runs, and the error.
func (c *Cluster) readProgress(ctx context.Context, name string) (*progress, error) {
	p := &progress{}
	_, err := c.roster(ctx)
	if err == nil {
		var t *target
		if t, err = c.readJob(ctx, name); err == nil {
			p.node = t.node
			p.records, err = t.records(ctx)
		}
	}
	for key, r := range p.records {
		p.sightings = append(p.sightings, Sight(&shard.Holding{Key: key, Record: r}))
	}
	if _, refused := errors.AsType[*Error](err); err == nil || refused {
		return p, err
	}
	p = &progress{blind: err}
	if c.o.Agent != nil {
		if report, err := c.o.Agent.Report(ctx, ReportQuery{Shards: true, Job: name}); err == nil {
			p.sightings = report.Shards
		}
	}
	return p, err
}

func (c *Cluster) latestRun(ctx context.Context, name string, p *progress) (string, error) {
	var newest *Brief
	for i := range p.sightings {
		s := &p.sightings[i]
		for _, going := range []*Brief{s.Claim, s.Next, s.Open} {
			if going != nil && (newest == nil || going.Slot > newest.Slot) {
				newest = going
			}
		}
	}
	if newest != nil {
		return newest.RunID, nil
	}
	if p.node != nil {
		for _, t := range p.node.Triggers {
			if p.node.Waits(&t, p.records) {
				return t.Run.ID, nil
			}
		}
	}
	// Slots that were missed have no output, so they count only if nothing has run lately.
	recent := c.history(ctx, history.Query{Job: name, Limit: 100})
	if len(recent.Entries) == 0 {
		return "", Errorf(NotFound, "%s has not run yet%s", name, elsewhere(recent.Absent))
	}
	return recent.Entries[max(0, slices.IndexFunc(recent.Entries, func(e history.Entry) bool { return e.Attempt > 0 }))].RunID, nil
}

// progress is how a job stood in the registry at one moment. Its methods do no I/O.
type progress struct {
	node      *shard.Job // nil when the registry does not know the job, or is out of reach
	records   map[shard.Key]*shard.Record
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

// fill describes a run from the registry and from history, and says whether every result that is due is known.
func (p *progress) fill(run *Run, past *History) (complete bool) {
	*run = Run{Job: run.Job, ID: run.ID, Done: true, Attempts: past.Entries, Absent: past.Absent}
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
	last := map[part]*history.Entry{}
	for i := range run.Attempts {
		last[partOfEntry(&run.Attempts[i])] = &run.Attempts[i]
	}
	missing := p.missing(trigger, last)
	run.OK = p.tally(run, last, missing) && run.Done && len(missing) == 0
	if p.blind != nil && (!run.Done || len(missing) > 0) {
		run.Done, run.Why = false, p.blind.Error()
	} else if run.Done && len(missing) > 0 {
		run.Why = fmt.Sprintf("no agent that answered has the result of %d of its shards or steps", len(missing))
	}
	return len(missing) == 0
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
	phase := func(e *history.Entry) int { return slices.Index([]shard.Step{shard.Before, "", shard.After}, shard.Step(e.Step)) }
	return cmp.Or(cmp.Compare(phase(&a), phase(&b)), cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Attempt, b.Attempt))
}

// missing lists the parts that a trigger asked for and that have no result from it yet.
func (p *progress) missing(trigger *shard.Trigger, last map[part]*history.Entry) (parts []part) {
	if trigger == nil {
		return nil
	}
	before, wholeRun := last[part{step: string(shard.Before), shard: -1}], last[part{shard: -1}]
	if before != nil && before.Result != string(shard.OK) && before.Attempt >= trigger.Retry {
		return nil // nothing else starts
	}
	if wholeRun != nil && trigger.Retry == 0 {
		return nil
	}
	for _, asked := range askedBy(trigger, p.node) {
		if e := last[asked]; e == nil || e.Attempt < trigger.Retry {
			parts = append(parts, asked)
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
func (p *progress) tally(run *Run, last map[part]*history.Entry, missing []part) (ok bool) {
	for _, asked := range missing {
		delete(last, asked)
		if asked.shard >= 0 {
			run.Total++
		}
	}
	if len(last) > 1 {
		delete(last, part{shard: -1}) // a run that was missed as a whole, and then retried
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

package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// Run describes one run. With no id it is the latest: the newest that is going, or else the last that started.
func (c *Cluster) Run(ctx context.Context, name, id string) (*Run, error) {
	// An ending reaches history before the registry, so reading them in the other order misses none.
	state, err := c.readProgress(ctx, name)
	if _, refused := errors.AsType[*Error](err); refused || (err != nil && c.o.Agent == nil) {
		return c.pastRun(ctx, name, id, err)
	}
	if id == "" {
		if id, err = c.latestRun(ctx, name, state); err != nil {
			return nil, err
		}
	}
	run := state.describe(name, id, c.history(ctx, history.Query{Job: name, RunID: id}))
	if run.Done && len(run.Attempts) == 0 && state.trigger(id) == nil {
		return nil, Errorf(NotFound, "%s has no run %s%s; `ejd history %[1]s` lists its runs", name, id, elsewhere(run.Absent))
	}
	return run, nil
}

// pastRun is for a job of which there is only history to go by.
func (c *Cluster) pastRun(ctx context.Context, name, id string, unknown error) (*Run, error) {
	latest := c.history(ctx, history.Query{Job: name, RunID: id, Limit: 1})
	if len(latest.Entries) == 0 {
		return nil, unknown
	}
	id = latest.Entries[0].RunID
	return new(progress).describe(name, id, c.history(ctx, history.Query{Job: name, RunID: id})), nil
}

func elsewhere(absent []Absence) string {
	if len(absent) == 0 {
		return ""
	}
	return " on the agents that answered"
}

// readProgress reads how a job stands. Without the registry it gives what this agent runs, and the error.
func (c *Cluster) readProgress(ctx context.Context, name string) (*progress, error) {
	p, err := c.readRecords(ctx, name)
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

// readRecords spares the registry the records that their owners can vouch for.
// An owner's copy may lag, which makes a run look less far along and never more.
func (c *Cluster) readRecords(ctx context.Context, name string) (*progress, error) {
	r, err := c.roster(ctx)
	if err != nil {
		return nil, err
	}
	t, err := c.readJob(ctx, name)
	if err != nil {
		return nil, err
	}
	keys, err := t.keys(ctx)
	if err != nil {
		return nil, err
	}
	p, vouched := &progress{node: t.node}, map[shard.Key]*shard.Record{}
	for _, a := range askAll(c, r.members, func(peer Peer) (*Report, error) { return peer.Report(ctx, ReportQuery{Shards: true, Job: name}) }) {
		for i := 0; a.err == nil && i < len(a.value.Shards); i++ {
			if s := a.value.Shards[i]; s.Owned && s.Gen != 0 && !s.Unsettled && a.value.CutOff == "" && t.node.Has(s.Key) && vouched[s.Key] == nil {
				p.sightings, vouched[s.Key] = append(p.sightings, s), &shard.Record{Gen: s.Gen, Trigger: s.Trigger}
			}
		}
	}
	p.records, err = t.read(ctx, slices.DeleteFunc(keys, func(key shard.Key) bool { return vouched[key] != nil }))
	for key, r := range p.records {
		p.sightings = append(p.sightings, Sight(&shard.Holding{Key: key, Record: r}))
	}
	maps.Copy(p.records, vouched)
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

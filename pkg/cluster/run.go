package cluster

import (
	"context"
	"maps"
	"slices"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// Run describes one run. With no id it is the one of which something started last.
func (c *Cluster) Run(ctx context.Context, name, id string) (*Run, error) {
	// An ending reaches history before the registry, so reading them in the other order misses none.
	state, err := c.readProgress(ctx, name)
	if FaultOf(err) != "" || (err != nil && c.o.Agent == nil) {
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
	if err == nil || FaultOf(err) != "" {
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
	p, vouched := &progress{node: t.node, sightings: make([]Sighting, 0, len(keys))}, make(map[shard.Key]*shard.Record, len(keys))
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
	r.dropOfflineHosts(p.records)
	return p, err
}

func (c *Cluster) latestRun(ctx context.Context, name string, p *progress) (string, error) {
	recent := c.history(ctx, history.Query{Job: name, Limit: 100})
	if id := p.latest(recent.Entries); id != "" {
		return id, nil
	}
	return "", Errorf(NotFound, "%s has not run yet%s", name, elsewhere(recent.Absent))
}

// latest is the run of which something started last. While nothing runs, a
// trigger counts from when it was given. Missed slots, which have no output, come last.
func (p *progress) latest(recent []history.Entry) (id string) {
	var newest shard.Time
	consider := func(run string, at shard.Time) {
		if at > newest {
			id, newest = run, at
		}
	}
	for i := range p.sightings {
		if claim := p.sightings[i].Claim; claim != nil {
			consider(claim.RunID, claim.Begun)
		}
	}
	if id == "" && p.node != nil {
		for _, t := range p.node.Triggers {
			opened := slices.ContainsFunc(p.sightings, func(s Sighting) bool { return s.Open != nil && s.Open.RunID == t.Run.ID })
			if opened || p.node.Waits(&t, p.records) {
				consider(t.Run.ID, shard.Time(t.Seq))
			}
		}
	}
	for i := range recent {
		if e := &recent[i]; e.StartedAt != nil {
			consider(e.RunID, shard.At(*e.StartedAt))
		} else if e.Result == string(shard.Missed) {
			consider(e.RunID, 1)
		} else {
			consider(e.RunID, shard.At(e.EndedAt))
		}
	}
	return id
}

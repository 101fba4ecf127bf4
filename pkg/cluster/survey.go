package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"ejd/pkg/job"
	"ejd/pkg/shard"
)

// Status describes the cluster. The leader works it out from memory; when it
// cannot be asked, this process does from the registry.
func (c *Cluster) Status(ctx context.Context, q StatusQuery) (*Status, error) {
	status, err := c.status(ctx, q)
	if err != nil || q.Job == "" || len(status.Jobs) > 0 {
		return status, err
	}
	return nil, c.unknownJob(ctx, q.Job)
}

// StatusJSON is Status, encoded. The leader's answer is passed on as it came,
// since decoding and encoding it would cost more than making it did.
func (c *Cluster) StatusJSON(ctx context.Context, q StatusQuery) ([]byte, error) {
	status, encoded, err := c.obtain(ctx, q)
	if status != nil {
		encoded, err = json.Marshal(status)
		encoded = append(encoded, '\n')
	}
	// No text in it can look like this, since quotes within strings are escaped.
	if q.Job != "" && bytes.Contains(encoded, []byte(`"jobs":[]`)) {
		return nil, c.unknownJob(ctx, q.Job)
	}
	return encoded, err
}

func (c *Cluster) unknownJob(ctx context.Context, name string) error {
	outline, err := c.status(ctx, StatusQuery{Detail: Outline})
	if err != nil {
		return err
	}
	for _, problem := range outline.Problems {
		if strings.Contains(problem.Message, "/"+name+".yaml:") || strings.Contains(problem.Message, "/"+name+".yml:") {
			return Errorf(NotFound, "no job is named %q, and a file of that name cannot be used: %s", name, problem.Message)
		}
	}
	names := make([]string, len(outline.Jobs))
	for i := range outline.Jobs {
		names[i] = outline.Jobs[i].Name
	}
	return unknown("job", name, names)
}

func (c *Cluster) status(ctx context.Context, q StatusQuery) (*Status, error) {
	status, encoded, err := c.obtain(ctx, q)
	if encoded != nil {
		err = json.Unmarshal(encoded, &status)
	}
	return status, err
}

// obtain gives either a status that was made here, or the leader's in JSON.
func (c *Cluster) obtain(ctx context.Context, q StatusQuery) (status *Status, encoded []byte, err error) {
	if err := q.check(); err != nil {
		return nil, nil, err
	}
	r, cutOff, err := c.standing(ctx)
	if err != nil {
		return nil, nil, err
	} else if cutOff != "" {
		status, err = c.ownStatus(ctx, q, cutOff)
		return status, nil, err
	}
	silent := map[string]error{}
	if address := r.leaderAddress(); c.isSelf(r.leader) {
		if status, err = c.LeaderStatus(ctx, q); err == nil {
			return status, nil, nil
		}
	} else if address != "" {
		if encoded, err = c.o.Dial(address).StatusJSON(ctx, q); err == nil {
			return nil, encoded, nil
		}
		if FaultOf(err) == "" {
			silent[r.leader] = err
		}
	}
	status, err = c.survey(ctx, q, silent)
	return status, nil, err
}

// standing gives the roster, or else why this process's agent is cut off from the registry.
func (c *Cluster) standing(ctx context.Context) (r *roster, cutOff string, err error) {
	self := c.o.Agent
	if self != nil {
		report, err := self.Report(ctx, ReportQuery{})
		if err != nil {
			return nil, "", err
		} else if report.CutOff != "" {
			return nil, report.CutOff, nil
		}
	}
	// Even the leader asks the registry, so that it does not vouch for a cache that has just gone stale.
	if r, err = c.roster(ctx); err != nil && self != nil && ctx.Err() == nil {
		return nil, "cannot reach the registry: " + err.Error(), nil
	}
	return r, "", err
}

func (c *Cluster) survey(ctx context.Context, q StatusQuery, silent map[string]error) (*Status, error) {
	s, err := c.o.Session()
	if err != nil {
		return nil, err
	}
	overview, err := c.o.Survey(ctx, s, q.Job)
	if err != nil {
		return nil, err
	}
	return c.describe(ctx, overview, q, silent)
}

// LeaderStatus is Status from this agent's memory. It is refused unless the agent leads.
func (c *Cluster) LeaderStatus(ctx context.Context, q StatusQuery) (*Status, error) {
	overview, leads := c.o.Agent.Overview(ctx, q.Job)
	if !leads {
		return nil, Errorf(Refused, "%s does not lead", c.o.Agent.Name)
	}
	return c.describe(ctx, overview, q, map[string]error{})
}

// describe adds to an overview what the agents, and failing them the records, say.
func (c *Cluster) describe(ctx context.Context, overview *shard.Overview, q StatusQuery, silent map[string]error) (*Status, error) {
	p := c.newPicture(overview, q)
	p.silent = silent
	ask := ReportQuery{Shards: q.looksAtShards(), Job: q.Job}
	if ask.Shards {
		ask.Changed = p.differing()
	}
	c.hear(ctx, p, ask)
	if ask.Shards {
		if err := c.readUnseen(ctx, p); err != nil {
			return nil, err
		}
	}
	return p.status(), nil
}

func (c *Cluster) hear(ctx context.Context, p *picture, ask ReportQuery) {
	online := slices.DeleteFunc(slices.Clone(p.Members), func(m *shard.Member) bool { return m.Live == nil || p.silent[m.Name] != nil })
	for i, a := range askAll(c, online, func(peer Peer) (*Report, error) { return peer.Report(ctx, ask) }) {
		if a.err == nil {
			p.add(online[i].Name, a.value)
		} else if !errors.Is(a.err, errNoAddress) {
			p.silent[online[i].Name] = a.err
		}
	}
}

// readUnseen reads from the registry the records that no agent has spoken for.
func (c *Cluster) readUnseen(ctx context.Context, p *picture) error {
	var places []place
	var paths []string
	for i := range p.Jobs {
		view := &p.Jobs[i]
		for _, key := range keysOf(view) {
			if at := (place{view.Name, key}); p.sightings[at] == nil || p.sightings[at].Gen == 0 {
				places, paths = append(places, at), append(paths, shard.RecordPath(view.Name, key))
			}
		}
	}
	if len(paths) == 0 {
		return nil
	}
	s, err := c.o.Session()
	if err != nil {
		return err
	}
	records, err := readAll[shard.Record](ctx, s, paths)
	for i, record := range records {
		p.sightings[places[i]] = new(Sight(&shard.Holding{Job: places[i].job, Key: places[i].key, Record: record}))
	}
	return err
}

// keysOf lists a job's records. One that runs on every host may have one for each agent that offers it.
func keysOf(view *shard.JobView) []shard.Key {
	if view.Node == nil || view.Node.Retired != 0 {
		return nil
	}
	if !view.Node.Spec.Shape.EveryHost {
		return view.Node.Keys()
	}
	var keys []shard.Key
	for _, owner := range view.Owners {
		keys = append(keys, shard.HostKey(owner))
	}
	for _, offering := range view.Offerings {
		for _, m := range offering.By {
			keys = append(keys, shard.HostKey(m.Name))
		}
	}
	if view.Node.Has(shard.GateKey) {
		keys = append(keys, shard.GateKey)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// ownStatus is what an agent knows without the registry: its files, and the shards that it holds.
func (c *Cluster) ownStatus(ctx context.Context, q StatusQuery, why string) (*Status, error) {
	report, err := c.o.Agent.Report(ctx, ReportQuery{Shards: true, Job: q.Job})
	if err != nil {
		return nil, err
	}
	self := c.selfAsMember()
	self.Node.Drained = report.Drained
	p := c.newPicture(&shard.Overview{Members: []*shard.Member{self}}, q)
	p.cutOff = why
	p.add(self.Name, report)
	for name, def := range p.files {
		if q.Job == "" || q.Job == name {
			p.Jobs = append(p.Jobs, p.ownView(def, self))
		}
	}
	slices.SortFunc(p.Jobs, byName)
	return p.status(), nil
}

func (p *picture) ownView(def *job.Job, self *shard.Member) shard.JobView {
	view := shard.JobView{Name: def.Name, Node: nodeFor(def.Spec), Owners: make([]string, def.Spec.Shape.Shards)}
	if def.Spec.Shape.EveryHost {
		view.Owners[0] = self.Name
	}
	for index := range view.Owners {
		if s := p.sightings[place{def.Name, shard.IndexKey(index)}]; s != nil && s.Owned {
			view.Owners[index] = self.Name
		}
	}
	return view
}

// nodeFor stands in for a job's node where there is only a file's word.
func nodeFor(spec job.Spec) *shard.Job {
	node := &shard.Job{Spec: spec}
	if spec.Disabled {
		node.Pauses = []shard.Pause{{Shard: shard.AllShards, ByFile: true}}
	}
	return node
}

package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/schedule"
	"ejd/pkg/shard"
)

type place struct {
	job string
	key shard.Key
}

// picture is all that was learnt for one Status. Its methods do no I/O.
type picture struct {
	shard.Overview
	query     StatusQuery
	now       time.Time
	cutOff    string // why there is no registry behind the Overview
	files     map[string]*job.Job
	reports   map[string]*Report
	silent    map[string]error
	sightings map[place]*Sighting
	// Reasons that hold for all shards of the job at hand, worked out once.
	idle, unowned string
	result        Status
}

func (c *Cluster) newPicture(overview *shard.Overview, q StatusQuery) *picture {
	p := &picture{Overview: *overview, query: q, now: c.o.Now(), reports: map[string]*Report{}, sightings: map[place]*Sighting{}}
	if c.o.Agent != nil {
		p.files = c.o.Agent.Files()
	}
	return p
}

func byName(a, b shard.JobView) int { return strings.Compare(a.Name, b.Name) }

func (p *picture) add(agent string, report *Report) {
	p.reports[agent] = report
	for i := range report.Shards {
		s := &report.Shards[i]
		if at := (place{s.Job, s.Key}); p.sightings[at] == nil || s.weight() > p.sightings[at].weight() {
			p.sightings[at] = s
		}
	}
}

func (p *picture) status() *Status {
	p.result = Status{
		Time: p.now, Leader: p.Leader, Partial: p.cutOff != "",
		Agents: []AgentStatus{}, Jobs: []JobStatus{}, Problems: []Problem{}, Notes: []Problem{},
	}
	if p.query.listsJobs() {
		p.result.Jobs = slices.Grow(p.result.Jobs, len(p.Jobs))
	}
	p.checkCluster()
	assigned := map[string]int{}
	for i := range p.Jobs {
		view := &p.Jobs[i]
		for _, owner := range view.Owners {
			assigned[owner]++
		}
		if p.query.looksAtShards() && p.cutOff == "" {
			p.checkJob(view)
		}
		if !p.query.listsJobs() {
			continue
		}
		if node := p.nodeOf(view); node != nil {
			p.result.Jobs = append(p.result.Jobs, p.jobStatus(view, node))
		}
	}
	for _, m := range p.Members {
		p.result.Agents = append(p.result.Agents, p.agentStatus(m, assigned[m.Name]))
	}
	return &p.result
}

// nodeOf gives the settings to show for a job, or nil to leave it out. One that
// is being removed is left out unless it was asked for.
func (p *picture) nodeOf(view *shard.JobView) *shard.Job {
	switch node := view.Node; {
	case node == nil && len(view.Offerings) > 0:
		return nodeFor(view.Offerings[0].Spec)
	case node == nil || node.Retired != 0 || (node.Retiring() && p.query.Job == ""):
		return nil
	}
	return view.Node
}

func (p *picture) agentStatus(m *shard.Member, assigned int) AgentStatus {
	a := AgentStatus{Name: m.Name, Host: m.Node.Host, Drained: m.Node.Drained, Shards: assigned, Silent: p.silent[m.Name] != nil}
	if live := m.Live; live != nil {
		a.Online, a.Leaving, a.Skewed = p.cutOff == "", live.Leaving, live.Skewed
		a.Labels, a.Peer, a.Release = live.Labels, live.Peer, live.Release
	}
	if report := p.reports[m.Name]; report != nil {
		a.Running = report.Running
	}
	return a
}

func (p *picture) jobStatus(view *shard.JobView, node *shard.Job) JobStatus {
	spec := &node.Spec
	j := JobStatus{
		Name: view.Name, Schedule: spec.Schedule, Timezone: spec.Timezone, Needs: spec.Needs, EveryHost: spec.Shape.EveryHost,
		Disabled: node.Disabled(shard.GateKey), Revision: node.Rev, State: Idle, Total: spec.Shape.Shards,
		Owners: append([]string{}, view.Owners...), Shards: []ShardStatus{},
	}
	slices.Sort(j.Owners)
	j.Owners = slices.DeleteFunc(slices.Compact(j.Owners), func(owner string) bool { return owner == "" })
	if def := p.files[view.Name]; def != nil {
		j.Description = def.Description
	}
	for _, pause := range node.Pauses {
		if pause.Until == 0 && pause.Agent != "" {
			j.DisabledOn = append(j.DisabledOn, pause.Agent)
		}
	}
	zone := zoneNamed(spec.Timezone)
	if j.Disabled {
		j.State = Disabled
	} else if next, ok := node.NextSlot(view.Name, p.now); ok && !node.Retiring() {
		j.Next = new(next.In(zone))
	}
	if p.query.looksAtShards() {
		p.addShards(&j, view, node, zone)
	}
	return j
}

func zoneNamed(name string) *time.Location {
	if zone, err := schedule.Zone(name); err == nil {
		return zone
	}
	return time.UTC
}

func (p *picture) addShards(j *JobStatus, view *shard.JobView, node *shard.Job, zone *time.Location) {
	keys := keysOf(&shard.JobView{Node: node, Owners: view.Owners, Offerings: view.Offerings})
	j.Total, p.idle, p.unowned = 0, "", ""
	var lastEnded time.Time
	for _, key := range keys {
		s := p.shardStatus(view, node, key, zone)
		if key.Host() != "" && s.Owner == "" && s.State != Disabled && s.Current == nil {
			continue // an agent that offers the job, and does not run it
		}
		if s.State.rank() > j.State.rank() {
			j.State, j.Why = s.State, s.Why
		} else if s.State == j.State && s.State.rank() > 0 && j.Why == "" {
			j.Why = s.Why
		}
		// A gate with no steps would show one missed run for ever.
		if key == shard.GateKey && s.Last != nil && s.Last.Step == "" && s.Last.EndedAt.Before(lastEnded) {
			s.Last = nil
		}
		if s.Last != nil && s.Last.EndedAt.After(lastEnded) {
			lastEnded = s.Last.EndedAt
		}
		if s.Last != nil && s.Last.outranks(j.Last) {
			j.Last = s.Last
		}
		if key == shard.GateKey {
			j.Steps = new(s)
			continue
		}
		j.Total++
		if s.State == Running {
			j.Running++
		}
		if node.Disabled(key) {
			j.DisabledShards++
		}
		if s.Last != nil && s.Last.Result != shard.OK {
			j.Failed++
		}
		if p.query.Detail != Summary {
			s.Owner = cmp.Or(key.Host(), s.Owner)
			j.Shards = append(j.Shards, s)
		}
	}
}

// rank orders states by which speaks for a job as a whole.
func (s State) rank() int { return max(0, slices.Index([]State{Idle, Waiting, Running, Paused}, s)) }

func (e *Ending) outranks(other *Ending) bool {
	if other == nil {
		return true
	}
	return cmp.Or(cmp.Compare(e.gravity(), other.gravity()), e.EndedAt.Compare(other.EndedAt)) > 0
}

// gravity puts what went wrong above what was missed, which is often only its consequence.
func (e *Ending) gravity() int {
	switch e.Result {
	case shard.OK:
		return 0
	case shard.Missed:
		return 1
	default:
		return 2
	}
}

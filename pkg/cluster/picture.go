package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ejd/pkg/display"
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
	idle      string // see idleness
	result    Status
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
		Agents: []AgentStatus{}, Jobs: make([]JobStatus, 0, len(p.Jobs)), Problems: []Problem{}, Notes: []Problem{},
	}
	p.checkCluster()
	assigned := map[string]int{}
	for i := range p.Jobs {
		view := &p.Jobs[i]
		for _, owner := range view.Owners {
			assigned[owner]++
		}
		if p.query.Detail != Outline && p.cutOff == "" {
			p.checkJob(view)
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
	if p.query.Detail != Outline {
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
	j.Total = 0
	for _, key := range keys {
		s := p.shardStatus(view, node, key, zone)
		if key.Host() != "" && s.Owner == "" && s.State != Disabled && s.Current == nil {
			continue // an agent that offers the job, and does not run it
		}
		if s.State.rank() > j.State.rank() {
			j.State, j.Why = s.State, s.Why
		} else if s.State == j.State && s.State.rank() > 0 && (j.Why == "" || key == shard.GateKey && s.State == Waiting) {
			j.Why = s.Why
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
	if bad := e.Result != shard.OK; bad != (other.Result != shard.OK) {
		return bad
	}
	return e.EndedAt.After(other.EndedAt)
}

func ownerOf(view *shard.JobView, key shard.Key) string {
	if host := key.Host(); host != "" {
		if slices.Contains(view.Owners, host) {
			return host
		}
	} else if index := max(key.Index(), 0); index < len(view.Owners) {
		return view.Owners[index]
	}
	return ""
}

func (p *picture) shardStatus(view *shard.JobView, node *shard.Job, key shard.Key, zone *time.Location) ShardStatus {
	s := ShardStatus{Index: key.Index(), Owner: ownerOf(view, key)}
	seen := p.sightings[place{view.Name, key}]
	if seen == nil {
		seen = &Sighting{}
	}
	if last := seen.Last; last != nil {
		s.Last = &Ending{
			RunID: last.RunID, Step: last.Step, Attempt: last.Number, Agent: last.Agent, ScheduledAt: last.Slot.Std().In(zone),
			EndedAt: last.Ended.Std().In(zone), Result: last.Result, ExitCode: last.ExitCode, Reason: last.Reason,
		}
		if last.Begun != 0 {
			s.Last.StartedAt = last.Begun.Std().In(zone)
		}
	}
	if claim := seen.Claim; claim != nil {
		s.Current = &Current{
			RunID: claim.RunID, Step: claim.Step, Attempt: claim.Number, Agent: claim.Agent,
			ScheduledAt: claim.Slot.Std().In(zone), StartedAt: claim.Begun.Std().In(zone),
		}
		s.State, s.Why = p.claimState(seen)
	} else {
		s.State, s.Why = p.restState(view, node, key, seen)
	}
	return s
}

func (p *picture) claimState(seen *Sighting) (State, string) {
	agent := seen.Claim.Agent
	m := memberNamed(p.Members, agent)
	switch {
	case seen.Paused:
		return Paused, cmp.Or(seen.Why, agent+" is out of touch with the registry")
	case seen.Running:
		return Running, seen.Why
	case p.held(seen):
		return Waiting, agent + " is offline, and may still be running it"
	case p.cutOff == "" && (m == nil || m.Live == nil):
		return Waiting, agent + " went offline while it ran this"
	case p.silent[agent] != nil:
		return Running, agent + " does not answer"
	case seen.Owned && seen.Why != "":
		return Waiting, seen.Why
	}
	return Running, ""
}

// held says that only its agent's return, or `ejd forget`, frees a record's claim.
func (p *picture) held(seen *Sighting) bool {
	if seen.Life == "" || p.cutOff != "" {
		return false
	}
	m := memberNamed(p.Members, seen.Claim.Agent)
	return m != nil && m.Live == nil && m.Node.Life == seen.Life
}

// restState says why a record has no claim.
func (p *picture) restState(view *shard.JobView, node *shard.Job, key shard.Key, seen *Sighting) (State, string) {
	now := shard.At(p.now)
	switch {
	case seen.Next != nil && seen.Next.Begun > now:
		return Waiting, fmt.Sprintf("attempt %d starts %s", seen.Next.Number, display.Relative(seen.Next.Begun.Std(), p.now))
	case node.Disabled(key) && seen.Next == nil && seen.Open == nil:
		if node.Spec.Disabled {
			return Disabled, "its file says disabled: true"
		}
		return Disabled, "disabled by an operator; `ejd enable` undoes it"
	case p.cutOff != "":
		return Waiting, "the registry is out of reach"
	case view.Node == nil:
		return Waiting, "the leader has not taken up the job yet"
	case ownerOf(view, key) == "":
		return Waiting, cmp.Or(p.stranded(view), "the leader has not assigned it yet")
	case seen.Why != "":
		return Waiting, seen.Why
	case seen.Next != nil:
		return Waiting, fmt.Sprintf("attempt %d is due", seen.Next.Number)
	case seen.Open != nil:
		return Waiting, "run " + seen.Open.RunID + " is open"
	case seen.Hold > now:
		return Waiting, "its record was rebuilt; it can be claimed " + display.Relative(seen.Hold.Std(), p.now)
	case cursorOf(node, seen) > now.Add(farFuture):
		return Waiting, "it has run slots that are still in the future; `ejd reset` rewinds it"
	case node.Seal != nil:
		return Waiting, "the job's runs in progress must end first"
	case p.query.Job != "":
		return Idle, p.idleness(view.Name, node)
	}
	return Idle, ""
}

// idleness says what an idle shard waits for. It goes without saying in a list of jobs.
func (p *picture) idleness(name string, node *shard.Job) string {
	if p.idle != "" {
		return p.idle
	}
	next, scheduled := node.NextSlot(name, p.now)
	switch {
	case scheduled:
		p.idle = "its next slot is " + display.Relative(next, p.now)
	case len(node.Spec.Needs) > 0:
		p.idle = "it runs after " + display.List(node.Spec.Needs)
	case node.Spec.Schedule != "":
		p.idle = "its schedule has no more slots"
	default:
		p.idle = "it runs only when triggered"
	}
	return p.idle
}

func cursorOf(node *shard.Job, seen *Sighting) shard.Time {
	return (&shard.Record{Gen: seen.Gen, Cursor: seen.Cursor}).In(node).Cursor
}

func (s *Sighting) busy() bool { return s != nil && (s.Claim != nil || s.Next != nil || s.Open != nil) }

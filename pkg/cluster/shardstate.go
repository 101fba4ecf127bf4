package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/display"
	"ejd/pkg/shard"
)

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
	now, gate := shard.At(p.now), p.sightings[place{view.Name, shard.GateKey}]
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
		if p.unowned == "" {
			p.unowned = cmp.Or(stranded(view), "the leader has not assigned it yet")
		}
		return Waiting, p.unowned
	case seen.Why != "":
		return Waiting, seen.Why
	case seen.Next != nil:
		return Waiting, fmt.Sprintf("attempt %d is due", seen.Next.Number)
	case seen.Open != nil:
		return Waiting, "run " + seen.Open.RunID + " is open"
	case gate != nil && !gate.busy() && gate.Why != "":
		return Waiting, gate.Why
	case seen.Hold > now:
		return Waiting, "its record was rebuilt; it can be claimed " + display.Relative(seen.Hold.Std(), p.now)
	case cursorOf(node, seen) > now.Add(farFuture):
		return Waiting, "it has run slots that are still in the future; `ejd reset` rewinds it"
	case node.Seal != nil:
		return Waiting, "the job's runs in progress must end first"
	case seen.Gen != 0 && triggered(node, key, seen):
		return Waiting, "a triggered run is about to start"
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

func triggered(node *shard.Job, key shard.Key, seen *Sighting) bool {
	taken := (&shard.Record{Gen: seen.Gen, Trigger: seen.Trigger}).In(node).Trigger
	return slices.ContainsFunc(node.Triggers, func(t shard.Trigger) bool { return t.Seq > taken && t.Concerns(node.Spec.Shape, key) })
}

func cursorOf(node *shard.Job, seen *Sighting) shard.Time {
	return (&shard.Record{Gen: seen.Gen, Cursor: seen.Cursor}).In(node).Cursor
}

func (s *Sighting) busy() bool { return s != nil && (s.Claim != nil || s.Next != nil || s.Open != nil) }

package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ejd/pkg/display"
	"ejd/pkg/shard"
)

const (
	// rollout is how long a change may take to reach all hosts, or to wait for old runs, before it is a problem.
	rollout = 10 * time.Minute
	// farFuture is more than any tolerated skew puts a cursor ahead.
	farFuture = time.Minute
)

// raise files something as a problem if it is urgent, and as a note otherwise.
func (p *picture) raise(urgent bool, problem Problem, format string, args ...any) {
	problem.Message = fmt.Sprintf(format, args...)
	if urgent {
		p.result.Problems = append(p.result.Problems, problem)
	} else {
		p.result.Notes = append(p.result.Notes, problem)
	}
}

func (p *picture) checkCluster() {
	switch {
	case p.cutOff != "":
		self := p.Members[0].Name
		p.raise(true, Problem{Kind: KindRegistry, Agent: self}, "%s: %s", self, p.cutOff)
	case !slices.ContainsFunc(p.Members, func(m *shard.Member) bool { return m.Live != nil }):
		p.raise(true, Problem{Kind: KindNoLeader}, "no agent is online, so nothing runs; start one with `ejd agent`")
	case p.Leader == "":
		p.raise(true, Problem{Kind: KindNoLeader}, "no agent leads, so no shard can move and no edit takes effect")
	}
	for _, m := range p.Members {
		p.checkAgent(m)
	}
}

func (p *picture) checkAgent(m *shard.Member) {
	if m.Live == nil {
		offline := Problem{Kind: KindOffline, Agent: m.Name}
		if !m.Node.Left {
			p.raise(!m.Node.Drained, offline, "%s is offline, and did not say that it was leaving; if it is gone for good, run `ejd forget %[1]s`", m.Name)
		} else {
			p.raise(false, offline, "%s has stopped; if it is gone for good, run `ejd forget %[1]s`", m.Name)
		}
		return
	}
	if err := p.silent[m.Name]; err != nil {
		p.raise(true, Problem{Kind: KindSilent, Agent: m.Name}, "%s is online, but its history and output are out of reach: %v; check its peer.listen and the firewall", m.Name, err)
	}
	own := m.Live.Problems
	if report := p.reports[m.Name]; report != nil {
		own = report.Problems // the registry's copy may be a second old
	}
	for _, text := range own {
		if text != p.cutOff {
			p.raise(true, Problem{Kind: KindAgent, Agent: m.Name}, "%s: %s", m.Name, text)
		}
	}
}

func (p *picture) checkJob(view *shard.JobView) {
	name, node := view.Name, view.Node
	if node == nil {
		return
	}
	if node.Retiring() && len(offeredBy(view)) > 0 {
		p.raise(true, Problem{Kind: KindRemoved, Job: name},
			"%s was removed, but is still in the files of %s; delete it there, or bring it back with `ejd reload --force`", name, display.List(offeredBy(view)))
	}
	if node.Retired != 0 {
		return
	}
	p.checkRecords(view)
	if node.Retiring() {
		return
	}
	if why := stranded(view); why != "" {
		// With no offer left, the leader is about to retire it.
		p.raise(!node.Disabled(shard.GateKey) && len(view.Offerings) > 0, Problem{Kind: KindStranded, Job: name}, "%s cannot run: %s", name, why)
	}
	p.checkVersions(view)
}

// offeredBy names the online agents whose files define a job.
func offeredBy(view *shard.JobView) []string {
	var names []string
	for _, offering := range view.Offerings {
		for _, m := range offering.By {
			if m.Live != nil && !offering.Doubtful {
				names = append(names, m.Name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// stranded says why no agent can run a job, or nothing if one can.
func stranded(view *shard.JobView) string {
	if view.Runnable() {
		return ""
	}
	obstacles := map[string][]string{}
	for _, offering := range view.Offerings {
		for _, m := range offering.By {
			why := wordObstacle(view.Node.Obstacle(offering.Offer, m), view.Node)
			obstacles[why] = append(obstacles[why], m.Name)
		}
	}
	if len(obstacles) == 0 {
		return "no agent's files define it; if it does not go by itself, `ejd remove " + view.Name + "` forgets it"
	}
	if names := obstacles[offline]; len(obstacles) == 1 && names != nil {
		return fmt.Sprintf("only offline agents offer it (%s); start one, or run `ejd remove %s`", display.List(names), view.Name)
	}
	var parts []string
	for _, why := range slices.Sorted(maps.Keys(obstacles)) {
		slices.Sort(obstacles[why])
		parts = append(parts, display.List(obstacles[why])+": "+why)
	}
	return strings.Join(parts, "; ")
}

const offline = "offline"

func wordObstacle(o shard.Obstacle, node *shard.Job) string {
	switch o {
	case shard.AgentOffline:
		return offline
	case shard.OfferDoubtful:
		return "its file is gone, and it stays until no other file there has an error, or until `ejd remove`"
	case shard.OtherShape:
		return "other shards or steps than the active version's"
	case shard.AgentDrained:
		return "drained"
	case shard.AgentLeaving:
		return "shutting down"
	case shard.AgentSkewed:
		return "the clock is wrong"
	case shard.DisabledThere:
		return "the job is disabled there"
	case shard.OtherLabels:
		return "labels do not match hosts: " + display.Labels(node.Spec.Hosts)
	}
	return ""
}

func (p *picture) checkRecords(view *shard.JobView) {
	name, node := view.Name, view.Node
	cursor, busy := shard.Time(0), 0
	var holders []string
	for _, key := range keysOf(view) {
		seen := p.sightings[place{name, key}]
		if seen == nil {
			continue
		}
		cursor = max(cursor, cursorOf(node, seen))
		if seen.busy() {
			busy++
		}
		if p.held(seen) && !slices.Contains(holders, seen.Claim.Agent) {
			holders = append(holders, seen.Claim.Agent)
		}
	}
	for _, agent := range holders {
		p.raise(true, Problem{Kind: KindHeld, Job: name, Agent: agent},
			"%s is held by %s, which is offline and may still be running it; once that host is certainly down, run `ejd forget %[2]s`", name, agent)
	}
	if cursor > shard.At(p.now).Add(farFuture) {
		p.raise(true, Problem{Kind: KindFuture, Job: name},
			"%s counts its slots from %s, which is %s: a clock was wrong; run `ejd reset %[1]s`",
			name, cursor.In(node.Spec.Timezone).Format(time.RFC3339), display.Relative(cursor.Std(), p.now))
	}
	switch waited := p.now.Sub(shard.Time(node.Rev).Std()); {
	case node.Seal == nil:
	case node.Retiring():
		if busy > 0 {
			p.raise(false, Problem{Kind: KindRemoved, Job: name}, "%s is removed, and its last run is finishing", name)
		}
	default:
		p.raise(waited > rollout, Problem{Kind: KindSealed, Job: name},
			"%s %s once its runs in progress have ended, and starts no new run until then; `ejd stop %[1]s` ends them", name, sealPurpose(node))
	}
}

func sealPurpose(node *shard.Job) string {
	was, next := node.Spec.Shape, node.Shape()
	switch {
	case was.Shards != next.Shards:
		return fmt.Sprintf("goes from %d to %s", was.Shards, display.Count(next.Shards, "shard"))
	case was != next:
		return "takes its new shards or steps"
	}
	return "starts afresh"
}

// versions groups the online agents that offer a job by what their files say. It is nil if they agree.
func versions(view *shard.JobView) [][]string {
	if !slices.ContainsFunc(view.Offerings, func(o shard.Offering) bool { return o.Digest != view.Offerings[0].Digest }) {
		return nil
	}
	byDigest := map[string][]string{}
	for _, offering := range view.Offerings {
		if names := offeredBy(&shard.JobView{Offerings: []shard.Offering{offering}}); len(names) > 0 {
			byDigest[offering.Digest] = append(byDigest[offering.Digest], names...)
			slices.Sort(byDigest[offering.Digest])
		}
	}
	if len(byDigest) < 2 {
		return nil
	}
	return slices.SortedFunc(maps.Values(byDigest), slices.Compare)
}

func (p *picture) differing() []string {
	var names []string
	for i := range p.Jobs {
		if versions(&p.Jobs[i]) != nil {
			names = append(names, p.Jobs[i].Name)
		}
	}
	return names
}

// checkVersions needs no memory of when hosts came to differ: it was no later than the last edit on any of them.
func (p *picture) checkVersions(view *shard.JobView) {
	groups := versions(view)
	if groups == nil {
		return
	}
	edited := view.Node.Edited
	for _, report := range p.reports {
		edited = max(edited, report.Changed[view.Name])
	}
	parts := make([]string, len(groups))
	for i, names := range groups {
		parts[i] = "another on " + display.List(names)
	}
	parts[0] = "one version on " + display.List(groups[0])
	p.raise(p.now.Sub(edited.Std()) > rollout, Problem{Kind: KindDiffer, Job: view.Name},
		"%s differs between hosts: %s; copy the right file to all of them", view.Name, strings.Join(parts, ", "))
}

package shard

import (
	"maps"
	"slices"

	"ejd/pkg/registry"
)

// leader is the reconciler: it compares what is with what should be, on every
// change and on every pass, and writes the difference. It only plans, so agents
// do not miss it while it is being replaced.
type leader struct {
	m      *Machine
	lane   lane // conditional on its election node
	survey *survey
	// surveyed says that the survey is up to date.
	surveyed bool

	surveying, tidying, assigning *task
	jobs                          map[string]*lifecycle
	// active and shards are counted against the namespace's limits.
	active, shards int
	refusals       map[string]string // by job

	assignments []assigned
	planned     map[string]string // each page of the last plan
	stale       bool              // the plan is to be made again
	unlisted    map[string]int    // passes for which no agent has listed a page
	turn        int               // among the records that nobody owns
}

func (m *Machine) lead(electionPath string) {
	if m.leader != nil && m.leader.lane.guard == electionPath {
		return
	}
	m.resign()
	l := &leader{
		m: m, lane: lane{guard: electionPath}, survey: newSurvey(m.view, watched),
		jobs: map[string]*lifecycle{}, refusals: map[string]string{}, unlisted: map[string]int{},
	}
	l.surveying = m.agenda.task(rankSurvey, l.look)
	l.tidying = m.agenda.task(rankAssign, l.tidy)
	l.assigning = m.agenda.task(rankAssign, l.assign)
	m.leader = l
	m.notice(Elected, "", "leading the cluster")
}

func (m *Machine) resign() {
	l := m.leader
	if l == nil {
		return
	}
	m.leader = nil
	for _, t := range []*task{l.surveying, l.tidying, l.assigning} {
		t.end()
	}
	for _, c := range l.jobs {
		c.task.end()
	}
	l.lane.abandon(m.view)
}

func (l *leader) look() {
	// The list of jobs is not watched: new ones come through manifests, and each
	// pass finds any other.
	list := l.m.view.list(JobsPath, unwatched, l.surveying)
	l.survey.own = l.m.presence.manifest
	read, changed := l.survey.refresh(l.surveying)
	if l.surveyed = read && (list.fresh || l.planned != nil); !l.surveyed {
		l.stale = l.stale || changed
		return
	}
	for _, part := range list.names {
		l.job(registry.Unescape(part))
	}
	for _, name := range slices.Sorted(maps.Keys(l.survey.holders)) {
		if l.jobs[name] == nil {
			l.m.view.guess(JobPath(name), nil)
			l.job(name).guessed = true
		}
	}
	if changed || l.stale {
		l.stale = true
		l.eachJob(func(c *lifecycle) { c.task.wake() })
	} else {
		l.eachJob(func(c *lifecycle) {
			if c.deferred {
				c.task.wake()
			}
		})
	}
	l.assigning.wake()
	l.tidying.wake()
}

func (l *leader) eachJob(visit func(*lifecycle)) {
	for _, name := range slices.Sorted(maps.Keys(l.jobs)) {
		visit(l.jobs[name])
	}
}

// submit sends a change, and says what it was once it stands.
func (l *leader) submit(notice Notice, then func(), writes ...write) {
	l.lane.submit(func(v verdict) {
		if v == applied && notice.Text != "" {
			l.m.out.Notices = append(l.m.out.Notices, notice)
		}
		if then != nil {
			then()
		}
		l.assigning.wake()
		l.tidying.wake()
	}, writes...)
}

func (l *leader) pass() {
	for hash := range l.unlisted {
		l.unlisted[hash]++
	}
	l.tidying.wake()
	// Owners check their own records. The rest are visited here, in turn.
	type record struct {
		job string
		key Key
	}
	var unowned []record
	l.eachJob(func(c *lifecycle) {
		if l.refusals[c.name] != "" {
			c.task.wake() // there may be room by now
		}
		for _, key := range c.unowned() {
			unowned = append(unowned, record{c.name, key})
		}
	})
	for range min(len(unowned), sweepSize) {
		l.turn++
		next := unowned[l.turn%len(unowned)]
		l.m.runner.visit(next.job, next.key)
	}
}

// tidy deletes long-forgotten agents, and the pages that are damaged or that no agent lists.
func (l *leader) tidy() {
	pages := l.m.view.list(ManifestsPath, unwatched, l.tidying)
	if !l.surveyed || !l.lane.idle() || !pages.fresh {
		return
	}
	for _, path := range l.survey.damaged {
		l.submit(Notice{Kind: Repaired, Text: "deleted a damaged manifest page"}, nil, remove(path, registry.AnyVersion))
	}
	l.survey.damaged = nil
	for _, name := range l.survey.forgotten {
		e := l.m.view.get(AgentPath(name), watched, l.tidying)
		if node := content[Agent](e); e.fresh && node != nil && node.Forgotten != 0 && l.m.registryNow() > node.Forgotten.Add(tombstoneLife) {
			l.submit(Notice{}, nil, remove(AgentPath(name), e.version))
		}
	}
	// An agent writes its pages before it lists them, so each gets two passes' grace.
	unlisted := map[string]int{}
	for _, hash := range pages.names {
		if l.survey.pages[hash] != nil {
			continue
		}
		if unlisted[hash] = l.unlisted[hash]; unlisted[hash] >= 2 && !l.survey.partial {
			unlisted[hash] = 0
			l.submit(Notice{}, nil, remove(pagePath(hash), registry.AnyVersion))
		}
	}
	l.unlisted = unlisted
}

// Refusals lists the jobs that the leader will not make, because of a limit.
func (m *Machine) Refusals() []string {
	if m.leader == nil {
		return nil
	}
	return slices.Sorted(maps.Values(m.leader.refusals))
}

// Overview gives one job, or with "" all, from the leader's cache. It is false on
// another agent, and while the leader is still reading or writing what would change it.
func (m *Machine) Overview(job string) (*Overview, bool) {
	l := m.leader
	if l == nil || !m.leased || !l.surveyed || l.planned == nil || l.stale || !l.lane.idle() {
		return nil, false
	}
	jobs := map[string]*Job{}
	for name, c := range l.jobs {
		if job == "" || name == job {
			if !c.current {
				return nil, false
			}
			jobs[name] = c.node
		}
	}
	return l.survey.overview(m.config.Name, jobs, l.assignments), true
}

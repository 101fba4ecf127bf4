package shard

import (
	"maps"
	"slices"

	"ejd/pkg/queue"
)

// Claims go just ahead of the spawner, so that a lost host takes few unstarted
// shards with it.
const (
	claimsPerBatch = 128
	maxUnstarted   = 4 * claimsPerBatch
)

// runner keeps a unit for each record that the agent owns or has a claim on, and
// decides which of those that are due may start.
type runner struct {
	m    *Machine
	lane lane
	jobs map[string]*followed

	manifest *Manifest
	added    map[string]Time // when a job's file came, if that was after the agent joined
	pages    [assignPages]*Assignment
	task     *task // follows the assignment

	held      map[*unit]struct{}
	processes map[Process]*unit
	last      Process
	ready     queue.Queue[*unit] // those that wait for room
	arrivals  int

	owned, claiming, running, unstarted int
}

func newRunner(m *Machine) *runner {
	r := &runner{m: m, jobs: map[string]*followed{}, manifest: &Manifest{}, added: map[string]Time{}, held: map[*unit]struct{}{}, processes: map[Process]*unit{}}
	r.task = m.agenda.task(rankPresence, r.followAssignment)
	return r
}

// connected says whether the runner may read and write.
func (r *runner) connected() bool { return r.m.joined || (r.m.config.Cleanup && r.m.session != "") }

func (r *runner) eachJob(visit func(*followed)) {
	for _, name := range slices.Sorted(maps.Keys(r.jobs)) {
		visit(r.jobs[name])
	}
}

func (r *runner) wakeAll() {
	r.task.wake()
	r.eachJob(func(f *followed) { f.task.wake() })
}

func (r *runner) offer(manifest *Manifest) {
	previous := r.manifest
	r.manifest = manifest
	for name := range manifest.Jobs {
		if previous.Jobs[name] == nil && r.m.joined {
			r.added[name] = r.m.now
		}
	}
	maps.DeleteFunc(r.added, func(name string, _ Time) bool { return manifest.Jobs[name] == nil })
	r.eachJob(func(f *followed) {
		if previous.Jobs[f.name] != manifest.Jobs[f.name] {
			f.task.wake()
		}
	})
}

// forget drops all that is remembered of jobs and records.
func (r *runner) forget() {
	for _, f := range r.jobs {
		f.known = nil
		for _, u := range f.units {
			u.known, u.knownData = nil, nil
		}
	}
}

func (r *runner) pass() { r.eachJob((*followed).pass) }

func (r *runner) followAssignment() {
	m := r.m
	if !m.joined {
		return
	}
	for i, before := range r.pages {
		node := m.view.get(AssignPath+"/"+assignPart(m.config.Name, i), watched, r.task)
		page := content[Assignment](node)
		if !node.fresh || page == before {
			continue
		}
		r.pages[i] = page
		if page == nil {
			page = &Assignment{}
		}
		if before != nil {
			for _, name := range slices.Sorted(maps.Keys(before.Jobs)) {
				if f := r.jobs[name]; f != nil && page.Jobs[name] == nil {
					f.assign(nil, false)
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(page.Jobs)) {
			if name != "" && assignPage(name) == i {
				r.job(name).assign(page.Jobs[name], slices.Contains(page.Abandon, name))
			}
		}
	}
}

// visit looks at a record that is not this agent's, and tidies it if need be.
func (r *runner) visit(job string, key Key) {
	u := r.job(job).unit(key)
	r.m.view.doubt(u.path)
	u.task.wake()
}

// room is how many more claims may be made now.
func (r *runner) room() int {
	if r.m.still {
		return 0
	}
	return min(r.m.config.MaxRunning-r.running, maxUnstarted-r.unstarted) - r.claiming
}

func (r *runner) enqueue(u *unit, due Time) {
	if !u.Queued() {
		r.arrivals++
		u.due, u.arrival = due, r.arrivals
		r.ready.Put(u)
	}
}

// Before gives room to the oldest slot first.
func (u *unit) Before(other *unit) bool {
	return u.due < other.due || (u.due == other.due && u.arrival < other.arrival)
}

// admit lets the oldest slots claim, a batch at a time.
func (r *runner) admit() {
	// While starts are under way, wait for room for a batch that is worth sending.
	if r.lane.sent != nil || (r.unstarted > 0 && r.room() < min(r.ready.Len(), claimsPerBatch/2)) {
		return
	}
	for r.ready.Len() > 0 && r.room() > 0 && r.claiming < claimsPerBatch {
		u := r.ready.First()
		if r.ready.Remove(u); !u.task.gone {
			u.step(true)
		}
	}
}

// carried says that no tree which could be paused runs under an earlier session's claim.
func (r *runner) carried() bool {
	for u := range r.held {
		if h := u.held; h.state == running && !h.paused && !h.claim.Sticky && h.claim.Session != r.m.session {
			return false
		}
	}
	return true
}

// moved says that no claim of this agent's names an earlier session.
func (r *runner) moved() bool {
	for u := range r.held {
		if u.held.claim.Session != r.m.session {
			return false
		}
	}
	return true
}

// Holdings says what the agent knows of its records: one job's, or with "" all.
func (m *Machine) Holdings(job string) []Holding {
	holdings := []Holding{}
	add := func(f *followed) {
		for _, u := range f.units {
			if u.owned || u.held != nil {
				holdings = append(holdings, u.holding())
			}
		}
	}
	if job == "" {
		for _, f := range m.runner.jobs {
			add(f)
		}
	} else if f := m.runner.jobs[job]; f != nil {
		add(f)
	}
	return holdings
}

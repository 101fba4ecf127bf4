package shard

import (
	"maps"
	"math"
	"slices"
	"time"

	"ejd/pkg/job"
)

// Forced is the time of an edit that wins over every other.
const Forced = Time(math.MaxInt64 / 2)

// edit is a change to one of this host's own files, which makes its version the
// active one even if the cluster has seen it before.
type edit struct {
	at Time
	// made says that the job's node has had it. Until the manifest is listed too,
	// the leader may still retire the job, so the edit is kept to undo that.
	made bool
}

// newerThan lets no edit stand that a wrong clock dated in the future, or it would outrank all others until then.
func (e *edit) newerThan(edited, now Time, maxSkew time.Duration) bool {
	return e.at.Add(maxSkew) > edited || edited > now.Add(maxSkew)
}

// EditsSince gives, for Offer, the jobs that the agent has seen added or changed since an earlier manifest.
func (m *Manifest) EditsSince(earlier *Manifest, now Time) map[string]Time {
	return m.edits(func(def *job.Job, version string) (Time, bool) {
		was := earlier.Offers[def.Name]
		return now, was == nil || was.Version != version
	})
}

// EditsWhileDown gives those that differ from what the files held when the agent
// last ran, as of each file's own time. An agent that never ran has made none.
func (m *Manifest) EditsWhileDown(held map[string]*job.Job) map[string]Time {
	return m.edits(func(def *job.Job, version string) (Time, bool) {
		was := held[def.Name]
		return At(def.Source.Changed), held != nil && was != def && (was == nil || Version(&was.Spec) != version)
	})
}

// ForcedEdits makes every job's version here the active one.
func (m *Manifest) ForcedEdits() map[string]Time {
	return m.edits(func(*job.Job, string) (Time, bool) { return Forced, true })
}

func (m *Manifest) edits(edited func(def *job.Job, version string) (Time, bool)) map[string]Time {
	times := map[string]Time{}
	for name, def := range m.Jobs {
		if at, ok := edited(def, m.Offers[name].Version); ok {
			times[name] = at
		}
	}
	return times
}

// Offer sets the jobs that this host's files define. edited gives, for each job
// that was added or whose scheduling part changed, when that was.
func (m *Machine) Offer(manifest *Manifest, edited map[string]Time) {
	p := m.presence
	p.manifest = manifest
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		at := edited[name].Add(-m.lease.skew())
		p.edits[name] = &edit{at: at}
		m.journal.keepEdit(name, at)
		m.view.doubt(JobPath(name))
	}
	p.task.wake()
	m.runner.offer(manifest)
}

func (p *presence) published() bool {
	return p.m.joined && p.listed == p.manifest && len(p.edits) == 0
}

func (p *presence) nowListed() {
	if p.listed == p.manifest {
		return
	}
	p.listed = p.manifest
	for _, name := range slices.Sorted(maps.Keys(p.edits)) {
		p.m.view.doubt(JobPath(name))
	}
	p.task.wake()
}

// publish writes this host's edits and its manifest's pages. Once all are in the
// registry, it gives the pages' names.
func (p *presence) publish() (hashes []string, ready bool) {
	if p.manifest == nil {
		return nil, false
	}
	ready = true
	for _, name := range slices.Sorted(maps.Keys(p.edits)) {
		ready = p.makeEdit(name, p.edits[name]) && ready
	}
	for i := range p.manifest.pages {
		page := &p.manifest.pages[i]
		hashes = append(hashes, page.hash)
		// Listing a page tells whether it exists, and watches for its deletion, without fetching it.
		node := p.m.view.list(pagePath(page.hash), watched, p.task)
		if node.fresh && !node.exists {
			w := put(pagePath(page.hash), nil, &page.offers)
			p.submit(w)
		}
		ready = ready && node.fresh && node.exists
	}
	return hashes, ready
}

// makeEdit says whether the edit needs nothing more for now.
func (p *presence) makeEdit(name string, e *edit) bool {
	m, offer := p.m, p.manifest.Offers[name]
	if offer != nil && !offer.Doubtful {
		node := m.view.get(JobPath(name), unwatched, p.task)
		if !node.fresh {
			return false
		}
		// A job with no node is new, and the leader makes it.
		j, now := content[Job](node), m.registryNow()
		if j != nil && (j.Retiring() || (!e.made && j.Version != offer.Version && e.newerThan(j.Edited, now, m.config.MaxSkew))) {
			edited := j.Edit(now)
			edited.Propose(offer, now)
			p.lane.submit(func(v verdict) {
				if p.task.wake(); v == applied {
					e.made = true
					m.notice(Info, name, "this host's version is now the active one")
				}
			}, put(JobPath(name), node, edited))
			return false
		}
		e.made = j != nil
	}
	if p.listed == p.manifest {
		delete(p.edits, name)
		m.journal.keepEdit(name, 0)
	}
	return true
}

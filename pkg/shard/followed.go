package shard

import (
	"slices"

	"ejd/pkg/job"
)

// followed is a job that this agent has units of. It keeps for them the job's
// node, its gate, and the definition to run.
type followed struct {
	r     *runner
	name  string
	path  string
	task  *task
	units []*unit
	byKey map[Key]*unit // the units after the first, so that a job of one shard needs no map

	shards  Set // assigned
	abandon bool

	// node is the job's node, at version, while it may be acted on. gone says that
	// there is none, and that this agent remembers none.
	node    *Job
	version int32
	gone    bool
	// known is the latest node that was seen. It is remembered if involved, that
	// is, unless the job is only being visited.
	known    *Job
	involved bool
	timeline *timeline
	// gate is as last read. An opening holds until each of its shards has followed it.
	gate   *Record
	gating *task

	// def is a definition with the generation's shape: the file's, or the one that
	// the file had, for runs that began before an edit.
	def *job.Job

	damaged []*unit
	writing bool
}

// lingerPasses is how long a unit outlives its assignment, so that it still
// remembers its record while the new owner may not have read it.
const lingerPasses = 2

func (r *runner) job(name string) *followed {
	f := r.jobs[name]
	if f == nil {
		f = &followed{r: r, name: name, path: JobPath(name)}
		f.task = r.m.agenda.task(rankJob, f.run)
		r.jobs[name] = f
	}
	return f
}

// find gives a record's unit, or nil.
func (f *followed) find(key Key) *unit {
	if len(f.units) > 0 && f.units[0].key == key {
		return f.units[0]
	}
	return f.byKey[key]
}

func (f *followed) unit(key Key) *unit {
	u := f.find(key)
	if u == nil {
		u = &unit{job: f, key: key, path: f.path + "/" + string(key)}
		u.task = f.r.m.agenda.task(rankUnit, func() { u.step(false) })
		if f.units = append(f.units, u); len(f.units) > 1 {
			if f.byKey == nil {
				f.byKey = map[Key]*unit{}
			}
			f.byKey[key] = u
		}
	}
	return u
}

func (f *followed) recall(node *Job) { f.known, f.involved = node, true }

func (f *followed) involve() {
	if !f.involved && f.known != nil {
		f.r.m.journal.keep(f.path, Encode(f.known))
	}
	f.involved = true
}

func (f *followed) assign(shards Set, abandon bool) {
	if !slices.Equal(shards, f.shards) || abandon != f.abandon {
		f.shards, f.abandon = shards, abandon
		f.involve()
		f.task.wake()
	}
}

func (f *followed) run() {
	f.node, f.gone = nil, false
	if f.r.connected() && !f.writing {
		f.load()
	}
	if f.known != nil {
		f.own()
		f.define()
	}
	if f.node != nil && f.node.Spec.Shape.InStep && f.gating == nil {
		f.gating = f.r.m.agenda.task(rankJob, f.followGate)
	} else if f.gating != nil {
		f.gating.wake()
	}
	if f.node != nil && len(f.damaged) > 0 {
		f.rebuild()
	}
	for _, u := range f.units {
		u.task.wake()
	}
}

// followGate wakes the shards that a change of the gate concerns, which under
// max_parallel is one of thousands.
func (f *followed) followGate() {
	if f.node == nil {
		return
	}
	if !f.node.Spec.Shape.InStep || len(f.shards) == 0 {
		f.gate = nil
		return
	}
	e := f.r.m.view.get(RecordPath(f.name, GateKey), watched, f.gating)
	gate := content[Record](e)
	if !e.fresh || gate == nil || gate == f.gate {
		return
	}
	var was *Opening
	if f.gate != nil {
		was = f.gate.Opening()
	}
	f.gate = gate
	if open := gate.Opening(); was != nil && open != nil && was.Seq == open.Seq && was.Phase == open.Phase {
		released := open.Shards[:min(open.Released, len(open.Shards))]
		for _, index := range released[min(was.Released, len(released)):] {
			if u := f.find(IndexKey(index)); u != nil {
				u.task.wake()
			}
		}
		return
	}
	for _, u := range f.units {
		u.task.wake()
	}
}

func (f *followed) load() {
	m := f.r.m
	e := m.view.get(f.path, watched, f.task)
	if !e.fresh {
		return
	}
	node := content[Job](e)
	if f.known != nil && f.involved && (node == nil || node.Rev < f.known.Rev) {
		f.restore(e)
		return
	}
	if node != nil && node != f.known {
		if f.known != nil && f.known.Mended != node.Mended {
			for _, u := range f.units {
				m.view.doubt(u.path)
			}
		}
		if f.involved && (f.known == nil || f.known.Rev != node.Rev || f.known.Mended != node.Mended) {
			m.journal.keep(f.path, e.data)
		}
		f.known, f.timeline = node, nil
	}
	if node != nil && f.timeline == nil {
		f.timeline = newTimeline(f.name, node)
	}
	f.node, f.version, f.gone = node, e.version, node == nil
}

// own makes the units match the assignment.
func (f *followed) own() {
	j, owned := f.known, map[Key]bool{}
	for _, index := range f.shards {
		owned[IndexKey(index)] = true
	}
	if f.shards.Has(0) {
		owned[GateKey], owned[HostKey(f.r.m.config.Name)] = true, true
	}
	for _, index := range f.shards {
		if key := IndexKey(index); j.Has(key) {
			f.unit(key)
		}
	}
	for _, key := range []Key{GateKey, HostKey(f.r.m.config.Name)} {
		if owned[key] && j.Has(key) {
			f.unit(key)
		}
	}
	var unused []byte
	if f.unused() {
		unused = Encode(j.newRecord())
	}
	for _, u := range f.units {
		if u.own(owned[u.key] && j.Has(u.key)); u.owned && u.known == nil && unused != nil {
			f.r.m.view.guess(u.path, unused)
		}
	}
}

// unused says that nothing has yet given any agent cause to write the job's records.
func (f *followed) unused() bool {
	j := f.node
	if j == nil || !j.Ready || j.Gen != int64(j.Since) || j.Mended != 0 || j.Seal != nil || len(j.Triggers) > 0 ||
		j.Spec.Shape.InStep || j.Spec.Shape.EveryHost {
		return false
	}
	first, ok := f.timeline.next(j.Since)
	return !ok || first > f.r.m.now.Add(Lead)
}

func (f *followed) define() {
	file, shape := f.r.manifest.Jobs[f.name], f.known.Spec.Shape
	if file == nil || file.Spec.Shape == shape {
		f.def = file
	} else if f.def != nil && f.def.Spec.Shape != shape {
		f.def = nil
	}
}

// pass lets go of the units that have long had nothing to do with this agent.
func (f *followed) pass() {
	m := f.r.m
	f.units = slices.DeleteFunc(f.units, func(u *unit) bool {
		if u.replays.token != 0 && u.held == nil {
			// Left as it is, a clean-up would have to check that ending against the registry.
			m.journal.keepUnit(u)
		}
		if u.owned || u.held != nil || u.writing || u.doubtful || (f.node == nil && !f.gone) {
			u.idlePasses = 0
			return false
		}
		if u.idlePasses++; u.idlePasses <= lingerPasses {
			return false
		}
		u.task.end()
		delete(f.byKey, u.key)
		if u.known = nil; f.involved {
			m.journal.keep(u.path, nil)
		}
		return true
	})
	if len(f.units) == 0 && len(f.shards) == 0 && !f.writing {
		f.task.end()
		if f.gating != nil {
			f.gating.end()
		}
		delete(f.r.jobs, f.name)
		if f.involved {
			m.journal.keep(f.path, nil)
		}
	}
}

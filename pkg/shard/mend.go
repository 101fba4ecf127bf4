package shard

import "ejd/pkg/registry"

// holdSlack allows for agents with longer session timeouts, and no more, so that
// a hold set by a wrong clock does not last for hours.
const holdSlack = 20

// newHold lasts until every agent has either seen a repair or been paused.
func (m *Machine) newHold() Time { return m.registryNow().Add(m.timeout) }

func (m *Machine) holdLeft(hold Time) Time {
	if left := hold - m.registryNow(); left > 0 && left <= Time(m.timeout.Milliseconds())*holdSlack {
		return left
	}
	return 0
}

// restoration is the write that puts back a job's node as it was last known.
func restoration(path string, e *entry, known *Job, now Time) write {
	node := *known
	node.Mended = rise(known.Mended, now.micros())
	return put(path, e, &node)
}

func (f *followed) restore(e *entry) {
	f.write("restored the job's node from memory", restoration(f.path, e, f.known, f.r.m.registryNow()))
}

func (f *followed) write(repair string, writes ...write) {
	f.writing, f.node = true, nil
	f.r.lane.submit(func(v verdict) {
		if f.writing = false; v == applied {
			f.r.m.notice(Repaired, f.name, "%s", repair)
		}
		f.task.wake()
	}, writes...)
}

// rebuild puts back the records that units found missing, damaged or older than
// they remember. The same batch changes the job's node, which fails every claim
// made in ignorance of it, and has other agents add what they remember.
func (f *followed) rebuild() {
	m := f.r.m
	now := m.registryNow()
	var writes []write
	size := 0
	for _, u := range f.damaged {
		e := m.view.get(u.path, unwatched, u.task)
		if u.damaged = false; !e.fresh || u.writing || !u.finds(e) || size > registry.MaxBatch/8 {
			continue
		}
		// With no memory, nothing that may have run already is run again.
		record := Record{
			Gen: f.node.Gen, Cursor: max(now.Add(Lead), f.node.Since), Trigger: f.node.Rev, Followed: now.micros(),
		}
		if u.key == GateKey {
			record.Gate = &Gate{From: now}
		}
		if u.known != nil {
			record = *u.known
		}
		record.Hold = m.newHold()
		writes = append(writes, put(u.path, e, &record))
		size += writes[len(writes)-1].Size()
	}
	if f.damaged = nil; len(writes) > 0 {
		node := m.view.get(f.path, watched, f.task)
		f.write("rebuilt records that were missing or damaged", append(writes, restoration(f.path, node, f.node, now))...)
	}
}

// finds says whether the unit finds its record in need of rebuilding.
func (u *unit) finds(e *entry) bool {
	record := content[Record](e)
	if record == nil {
		return true
	}
	return u.known != nil && u.known.Rev > record.Rev && (record.Claim == nil || record.Claim.Token <= u.known.Token)
}

// mend deals with a record that finds rejects.
func (u *unit) mend(e *entry) {
	f, m := u.job, u.job.r.m
	switch host := u.key.Host(); {
	case host == m.config.Name && (u.owned || u.held != nil):
		// No other agent ever runs this record, so it needs no hold.
		record := u.known
		if record == nil {
			since := max(f.node.Since, m.now-1000, m.ableSince, min(m.now, f.r.added[f.name]))
			record = &Record{Rev: int64(m.now), Gen: f.node.Gen, Cursor: since, Trigger: int64(since)}
		}
		u.submit(e, nil, check(f.path, f.version), put(u.path, e, record))
	case host != "":
		u.disown("its record, which only another agent could rebuild, is gone")
	case !e.exists && !f.node.Ready:
		m.view.get(u.path, watched, u.task)
	case !u.damaged:
		u.damaged, f.damaged = true, append(f.damaged, u)
		f.task.wake()
	}
}

package shard

import "time"

// lockTurn is how long a job leaves a lock alone after holding it, so that one
// that is always due does not starve the others.
const lockTurn = 50 * time.Millisecond

// lock gives the writes that take a lock. If it is not free, the draft waits for it.
func (d *draft) lock(name string) (take []write, free bool) {
	path, own := lockPath(name), d.u.job.name
	e := d.m.view.get(path, watched, d.u.task)
	lock := content[Lock](e)
	d.why = "waiting for the lock " + name
	switch turn := d.u.unlocked.Add(lockTurn); {
	case d.now < turn && d.now >= d.u.unlocked:
		d.wakeAt(turn)
		return nil, false
	case !e.fresh:
		return nil, false
	case lock == nil && (e.exists || d.Gate.Lock == name || d.u.awaited == name):
		d.conditions, d.changed = append(d.conditions, put(path, e, &Lock{Hold: d.m.newHold()})), true
		return nil, false
	case lock == nil || lock.Job == own:
	case lock.Job == "":
		if left := d.m.holdLeft(lock.Hold); left > 0 {
			d.wakeAt(d.now + left)
			return nil, false
		}
	default:
		if take, free = d.released(lock.Job, name); !free {
			d.u.awaited = name
			d.why += ", which " + lock.Job + " holds"
			return nil, false
		}
	}
	return append(take, put(path, e, &Lock{Job: own})), true
}

// released says whether the last job to take a lock has finished with it, and
// gives the condition on which that holds.
func (d *draft) released(other, lock string) (condition []write, released bool) {
	path := RecordPath(other, GateKey)
	e, node := d.m.view.get(path, watched, d.u.task), d.m.view.get(JobPath(other), watched, d.u.task)
	gate, j := content[Record](e), content[Job](node)
	switch {
	case !e.fresh || !node.fresh:
		return nil, false
	case gate == nil && j == nil:
		// Its holder is about to be restored, or else was removed long ago.
		if d.u.orphaned == 0 {
			d.u.orphaned = d.m.newHold()
		}
		left := d.m.holdLeft(d.u.orphaned)
		d.wakeAt(d.now + max(left, 1))
		return nil, left == 0
	case gate == nil:
		return nil, !j.Has(GateKey)
	}
	d.u.orphaned = 0
	open := gate.Opening()
	return []write{check(path, e.version)}, gate.Hold == 0 && (open == nil || open.Lock != lock)
}

// keepLock puts the open run's name back on its lock if the registry has lost it.
func (d *draft) keepLock() {
	name := d.Opening().Lock
	e := d.m.view.get(lockPath(name), watched, d.u.task)
	if lock := content[Lock](e); e.fresh && (lock == nil || lock.Job == "") {
		d.conditions, d.changed = append(d.conditions, put(lockPath(name), e, &Lock{Job: d.u.job.name})), true
	}
}

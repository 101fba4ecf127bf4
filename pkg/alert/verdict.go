package alert

import (
	"slices"

	"ejd/pkg/shard"
)

// records are those of one job. One that is missing or damaged is nil.
type records map[shard.Key]*shard.Record

// straggler names a record on which a run has yet to end, or gives "".
func straggler(node *shard.Job, all records, runID string, slot shard.Time) shard.Key {
	var trigger *shard.Trigger
	if i := slices.IndexFunc(node.Triggers, func(t shard.Trigger) bool { return t.Run.ID == runID }); i >= 0 {
		trigger = &node.Triggers[i]
	}
	for key, stored := range all {
		if stored == nil {
			continue
		}
		r := stored.In(node)
		switch open := r.Opening(); {
		case underWay(&r, runID), open != nil && open.ID == runID:
			return key
		// In step, the gate is open until all have ended. No host waits for another that is away.
		case node.Spec.Shape.InStep, node.Disabled(key), r.Done, key.Host() != "":
		case trigger != nil:
			if trigger.Concerns(node.Spec.Shape, key) && r.Trigger < trigger.Seq {
				return key
			}
		case r.Cursor < slot && node.Spec.Schedule != "":
			return key
		}
	}
	return ""
}

func underWay(r *shard.Record, runID string) bool {
	return (r.Claim != nil && r.Claim.ID == runID) || (r.Next != nil && r.Next.ID == runID)
}

// overturned says that every failure in t has since been amended, or is being tried again.
// If that goes wrong too, it is a new trouble.
func overturned(t *trouble, all records) bool {
	for i := range t.entries {
		e := &t.entries[i]
		r := all[keyOf(e)]
		if r == nil {
			return false
		}
		mended := r.Last != nil && r.Last.ID == e.RunID && (r.Last.Result == shard.OK || r.Last.Result == shard.Stopped)
		// A claim with the same token is the attempt itself: back from being lost, or not yet settled.
		again := r.Claim != nil && r.Claim.ID == e.RunID && (r.Claim.Token != e.Token || e.Result == string(shard.Lost))
		if !mended && !again {
			return false
		}
	}
	return true
}

// recovery looks for proof that a job is well after trouble at the given time: every
// shard's last result is ok, one of them came of a start since then, and no shard has its
// first such run still before it. It gives that result, or else a record whose change to wait for.
func recovery(node *shard.Job, all records, troubled shard.Time) (proof *shard.Outcome, awaited shard.Key) {
	for key, r := range all {
		if r == nil || node.Disabled(key) {
			continue
		}
		fresh := r.Last != nil && r.Last.Started >= troubled
		switch {
		case r.Last != nil && r.Last.Result != shard.OK:
			return nil, key
		case key == shard.GateKey:
			if last := r.LastClosing(); last == nil || last.Result != shard.OK || r.Idle < troubled {
				return nil, key
			}
		case !fresh && r.Busy():
			return nil, key
		}
		if fresh && (proof == nil || r.Last.Started > proof.Started) {
			proof = r.Last
		}
		if awaited == "" || key < awaited {
			awaited = key
		}
	}
	if proof != nil && !node.Spec.Shape.InStep {
		if key := straggler(node, all, proof.ID, proof.Slot); key != "" && (all[key].Last == nil || all[key].Last.Started < troubled) {
			return nil, key
		}
	}
	if proof == nil {
		return nil, awaited
	}
	return proof, ""
}

// unrunnable says, of each job that is expected to run, whether no agent can run it.
func unrunnable(overview *shard.Overview) map[string]bool {
	jobs := make(map[string]bool, len(overview.Jobs))
	for i := range overview.Jobs {
		view := &overview.Jobs[i]
		if node := view.Node; node != nil && !node.Retiring() && !node.Disabled(shard.GateKey) {
			jobs[view.Name] = !view.Runnable()
		}
	}
	return jobs
}

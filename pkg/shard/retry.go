package shard

import (
	"fmt"
	"slices"
)

// NewRetry describes the repeat of what did not end ok in the job's latest run.
// If that repeat is queued or running already, it gives that trigger, which Add knows.
func (j *Job) NewRetry(records map[Key]*Record) (Trigger, error) {
	run, found := j.latestRun(records)
	if !found {
		return Trigger{}, ErrNothingToRetry
	}
	busy := false
	for _, r := range records {
		busy = busy || (r != nil && r.busyWith(run.ID))
	}
	for _, t := range slices.Backward(j.Triggers) {
		if t.Retry > 0 && t.Run.ID == run.ID && (busy || j.Waits(&t, records)) {
			return t, nil
		}
	}
	if run.Total != j.Spec.Shape.Shards {
		return Trigger{}, fmt.Errorf("its latest run had %d shards, and it now has %d", run.Total, j.Spec.Shape.Shards)
	}
	t := j.failedPart(run, records)
	switch {
	case busy && (t.Retry == 0 || j.Spec.Shape.InStep):
		return Trigger{}, ErrStillRunning
	case t.Retry == 0:
		return Trigger{}, ErrNothingToRetry
	}
	t.ID = fmt.Sprintf("retry-%s-%d", run.ID, j.Rev)
	return t, nil
}

// latestRun is the run with the latest ending.
func (j *Job) latestRun(records map[Key]*Record) (run Run, found bool) {
	if closing := records[GateKey].LastClosing(); closing != nil {
		return closing.Run, true
	}
	var latest *Outcome
	for _, r := range records {
		if r != nil && r.Last != nil && (latest == nil || r.Last.after(latest)) {
			latest = r.Last
		}
	}
	if latest == nil {
		return Run{}, false
	}
	return latest.Run, true
}

// after orders outcomes by their runs: scheduled ones by slot, since a straggler
// may end after the next run has.
func (o *Outcome) after(other *Outcome) bool {
	if o.Origin == "" && other.Origin == "" {
		return o.Slot > other.Slot
	}
	return o.Ended > other.Ended
}

func (r *Record) busyWith(runID string) bool {
	open := r.Opening()
	return (r.Claim != nil && r.Claim.ID == runID) || (r.Next != nil && r.Next.ID == runID) || (open != nil && open.ID == runID)
}

func (j *Job) failedPart(run Run, records map[Key]*Record) Trigger {
	t := Trigger{Run: run}
	number := 1
	// The next run may have begun, and replaced the shards' results.
	if closing := records[GateKey].LastClosing(); closing != nil {
		if number = closing.Highest + 1; closing.Result != OK {
			t.Retry = number
		}
	}
	for key, r := range records {
		if r == nil || r.Last == nil || r.Last.ID != run.ID {
			continue
		}
		if number = max(number, r.Last.Number+1); r.Last.Result == OK || r.busyWith(run.ID) {
			continue
		}
		t.Retry = number
		if key.Host() != "" {
			t.Hosts = append(t.Hosts, key)
		} else if key != GateKey {
			t.Shards = append(t.Shards, key.Index())
		}
	}
	if t.Retry > 0 {
		t.Retry = number
	}
	slices.Sort(t.Shards)
	slices.Sort(t.Hosts)
	t.OnlyAfter = j.Spec.Shape.InStep && len(t.Shards) == 0
	return t
}

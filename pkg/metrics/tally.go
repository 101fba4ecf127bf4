package metrics

import (
	"slices"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// openRuns is how many of a job's runs can still change their verdict. Shards
// are independent, so one may end a run after another has ended the next.
const openRuns = 4

// tally is what this agent has seen of one job.
type tally struct {
	results  [5]uint64 // final ones, in the order of results
	missed   uint64
	duration float64 // of the last attempt of a shard, if timed
	timed    bool

	runs    []run
	settled marks // of the runs before those
}

// marks are the latest slots, in seconds since the Unix epoch, of a run that succeeded and of one that failed.
type marks struct {
	Success int64 `json:"success,omitempty"`
	Failure int64 `json:"failure,omitempty"`
}

func (m marks) join(other marks) marks {
	return marks{max(m.Success, other.Success), max(m.Failure, other.Failure)}
}

type run struct {
	id   string
	slot int64
	// unwell has the shards and steps whose last result is not ok, and whether they failed for good.
	unwell map[part]bool
}

type part struct {
	step  string
	shard int
}

func (r *run) marks() marks {
	if len(r.unwell) == 0 {
		return marks{Success: r.slot}
	}
	for _, failed := range r.unwell {
		if failed {
			return marks{Failure: r.slot}
		}
	}
	return marks{}
}

func (t *tally) count(e *history.Entry) {
	all := results()
	if i := slices.Index(all[:], shard.Result(e.Result)); i < 0 {
		t.missed += uint64(max(e.Count, 1))
	} else if e.Final {
		t.results[i]++
	}
	if took, ok := duration(e); ok && e.Step == "" {
		t.duration, t.timed = took, true
	}
}

// follow brings the verdict on an entry's run up to date.
func (t *tally) follow(e *history.Entry) {
	result := shard.Result(e.Result)
	i := slices.IndexFunc(t.runs, func(r run) bool { return r.id == e.RunID })
	if i < 0 {
		if len(t.runs) == openRuns {
			t.settled, t.runs = t.settled.join(t.runs[0].marks()), slices.Delete(t.runs, 0, 1)
		}
		i, t.runs = len(t.runs), append(t.runs, run{id: e.RunID, slot: e.ScheduledAt.Unix()})
	}
	r, p := &t.runs[i], part{e.Step, e.Shard}
	if result != shard.OK {
		if r.unwell == nil {
			r.unwell = map[part]bool{}
		}
		r.unwell[p] = e.Final && result != shard.Stopped && result != shard.Missed
		return
	}
	delete(r.unwell, p)
	// The failure that this mends may be from before a restart.
	if e.Attempt > 1 && t.settled.Failure == r.slot {
		t.settled.Failure = 0
	}
}

func (t *tally) marks() marks {
	all := t.settled
	for i := range t.runs {
		// The shard that failed a run may have ended before a restart, and the others after it.
		if t.runs[i].slot != t.settled.Failure {
			all = all.join(t.runs[i].marks())
		}
	}
	return all
}

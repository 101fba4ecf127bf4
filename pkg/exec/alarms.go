package exec

import "ejd/pkg/queue"

// alarms holds the runs that have a deadline, the earliest first.
type alarms struct{ queue.Queue[*run] }

// Before orders alarms.
func (r *run) Before(other *run) bool {
	return r.alarm < other.alarm || r.alarm == other.alarm && r.order < other.order
}

// set files a run under its present deadline.
func (a *alarms) set(r *run) {
	if r.alarm = r.deadline(); r.alarm == never {
		a.Remove(r)
	} else {
		a.Put(r)
	}
}

func (a *alarms) next() Instant {
	if a.Len() == 0 {
		return never
	}
	return a.First().alarm
}

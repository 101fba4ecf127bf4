package exec

import "container/heap"

// alarms is a heap of the runs that have a deadline, the earliest first.
type alarms []*run

// set files a run under its present deadline.
func (a *alarms) set(r *run) {
	r.alarm = r.deadline()
	switch filed := r.alarmIndex >= 0; {
	case filed && r.alarm == never:
		heap.Remove(a, r.alarmIndex)
	case filed:
		heap.Fix(a, r.alarmIndex)
	case r.alarm != never:
		heap.Push(a, r)
	}
}

func (a alarms) next() Instant {
	if len(a) == 0 {
		return never
	}
	return a[0].alarm
}

func (a alarms) Len() int { return len(a) }

func (a alarms) Less(i, j int) bool {
	return a[i].alarm < a[j].alarm || a[i].alarm == a[j].alarm && a[i].order < a[j].order
}

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].alarmIndex, a[j].alarmIndex = i, j
}

func (a *alarms) Push(x any) {
	r := x.(*run)
	r.alarmIndex = len(*a)
	*a = append(*a, r)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	r := (*a)[last]
	(*a)[last], *a, r.alarmIndex = nil, (*a)[:last], -1
	return r
}

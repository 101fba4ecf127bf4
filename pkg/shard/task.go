package shard

import "container/heap"

// A task is one level-triggered decision: waking it only says "look again".
type task struct {
	run    func()
	agenda *agenda
	rank   rank
	woken  bool
	gone   bool
	at     Time // when its timer wakes it
	place  int  // in the agenda's timers, from 1
}

// rank orders tasks, so that each sees what the ones that it builds on have made
// of the same news.
type rank int

const (
	rankPresence rank = iota
	rankJob
	rankUnit
	rankSurvey
	rankLifecycle
	rankAssign
	ranks
)

// agenda is the tasks that are to run now, and those that wait for a time.
type agenda struct {
	woken  [ranks][]*task
	timers timers
}

func (a *agenda) task(rank rank, run func()) *task {
	t := &task{run: run, agenda: a, rank: rank}
	t.wake()
	return t
}

func (t *task) wake() {
	if !t.woken && !t.gone {
		t.woken = true
		t.agenda.woken[t.rank] = append(t.agenda.woken[t.rank], t)
	}
}

// wakeAt replaces the task's timer. Zero clears it.
func (t *task) wakeAt(at Time) {
	if at == t.at {
		return
	}
	t.at = at
	switch timers := &t.agenda.timers; {
	case at == 0:
		heap.Remove(timers, t.place-1)
	case t.place == 0:
		heap.Push(timers, t)
	default:
		heap.Fix(timers, t.place-1)
	}
}

func (t *task) end() {
	t.gone = true
	t.wakeAt(0)
}

// run runs all that is due, and all that this wakes in turn.
func (a *agenda) run(now Time) {
	for len(a.timers) > 0 && a.timers[0].at <= now {
		t := a.timers[0]
		t.wakeAt(0)
		t.wake()
	}
	for r := rank(0); r < ranks; r++ {
		due := a.woken[r]
		if len(due) == 0 {
			continue
		}
		a.woken[r] = nil
		for _, t := range due {
			if t.woken = false; !t.gone {
				t.run()
			}
		}
		r = -1
	}
}

func (a *agenda) next() Time {
	if len(a.timers) == 0 {
		return 0
	}
	return a.timers[0].at
}

type timers []*task

func (h timers) Len() int           { return len(h) }
func (h timers) Less(i, j int) bool { return h[i].at < h[j].at }

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *timers) Push(x any) {
	t := x.(*task)
	*h = append(*h, t)
	t.place = len(*h)
}

func (h *timers) Pop() any {
	t := (*h)[len(*h)-1]
	*h, t.place = (*h)[:len(*h)-1], 0
	return t
}

package shard

import "ejd/pkg/queue"

// A task is one level-triggered decision: waking it only says "look again".
type task struct {
	run         func()
	agenda      *agenda
	rank        rank
	woken       bool
	gone        bool
	at          Time // when its timer wakes it
	queue.Place      // among the agenda's timers
}

// Before orders timers.
func (t *task) Before(other *task) bool { return t.at < other.at }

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
	timers queue.Queue[*task]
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
	if t.at = at; at == 0 {
		t.agenda.timers.Remove(t)
	} else {
		t.agenda.timers.Put(t)
	}
}

func (t *task) end() {
	t.gone = true
	t.wakeAt(0)
}

// run runs all that is due, and all that this wakes in turn.
func (a *agenda) run(now Time) {
	for a.timers.Len() > 0 && a.timers.First().at <= now {
		t := a.timers.First()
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
	if a.timers.Len() == 0 {
		return 0
	}
	return a.timers.First().at
}

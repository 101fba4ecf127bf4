package alert

import (
	"slices"
	"sync"
	"time"

	"ejd/pkg/history"
	"ejd/pkg/notify"
	"ejd/pkg/shard"
)

// maxTroubles bounds what waits for one job. Past it the oldest and the newest are kept.
const maxTroubles = 32

// backlog is the troubles that this agent has seen and not yet dealt with, by job.
type backlog struct {
	wake chan struct{}

	mu   sync.Mutex
	jobs map[string][]trouble
	// latest is when the last trouble that it ever held happened.
	latest shard.Time
}

func newBacklog() *backlog {
	return &backlog{wake: make(chan struct{}, 1), jobs: map[string][]trouble{}}
}

func (b *backlog) add(event notify.Event, e *history.Entry, now shard.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.jobs) == 0 {
		select {
		case b.wake <- struct{}{}:
		default:
		}
	}
	at, troubles := shard.At(e.EndedAt), b.jobs[e.Job]
	i := slices.IndexFunc(troubles, func(t trouble) bool { return t.event == event && t.first().RunID == e.RunID })
	if i < 0 {
		if len(troubles) == maxTroubles {
			troubles = slices.Delete(troubles, maxTroubles/2, maxTroubles/2+1)
		}
		i, troubles = len(troubles), append(troubles, trouble{event: event, seen: now, earliest: at})
	}
	t := &troubles[i]
	t.entries, t.earliest, t.latest = append(t.entries, *e), min(t.earliest, at), max(t.latest, at)
	b.jobs[e.Job], b.latest = troubles, max(b.latest, at)
}

// ripe gives copies of the troubles that have waited long enough, oldest first.
func (b *backlog) ripe(now shard.Time) map[string][]trouble {
	b.mu.Lock()
	defer b.mu.Unlock()
	ripe := map[string][]trouble{}
	for job, troubles := range b.jobs {
		for _, t := range troubles {
			if t.ripe(now) {
				ripe[job] = append(ripe[job], t)
			}
		}
	}
	return ripe
}

// remove takes out troubles that have been dealt with, but for one that has grown since it was copied.
func (b *backlog) remove(job string, done ...trouble) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs[job] = slices.DeleteFunc(b.jobs[job], func(t trouble) bool {
		return slices.ContainsFunc(done, func(d trouble) bool { return len(d.entries) == len(t.entries) && d.id() == t.id() })
	})
	if len(b.jobs[job]) == 0 {
		delete(b.jobs, job)
	}
}

func (b *backlog) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.jobs) == 0
}

// savingTime covers an ending on its way to the history.
const savingTime = 2 * time.Second

// bookmark moves the time from which a restart must read the history again. It
// stays where it is while there is no trouble, so that healthy jobs cost no write.
// behind says that it has yet to pass the last trouble.
func (b *backlog) bookmark(was, now shard.Time) (next shard.Time, behind bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next = now.Add(-savingTime)
	for _, troubles := range b.jobs {
		for i := range troubles {
			next = min(next, troubles[i].earliest)
		}
	}
	if idle := len(b.jobs) == 0 && b.latest < was && was <= now; idle || (next >= was && apart(next, was) < savingTime) {
		next = was
	}
	return next, next <= b.latest
}

package notify

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"ejd/pkg/display"
)

const (
	maxWaiting = 1000 // for one notifier
	maxAge     = 72 * time.Hour
	// maxRefusals is how often a message may be refused before it makes way for the next.
	maxRefusals = 3

	firstPause    = time.Second
	longestPause  = time.Minute
	maxRetryAfter = time.Hour
	// dropShown is how long a dropped message remains a problem.
	dropShown = time.Hour
)

// queue is one notifier and what waits for it.
type queue struct {
	name    string
	config  Config
	waiting []*item
	served  bool // by a goroutine

	notBefore time.Time
	pause     time.Duration // zero while it works
	reason    string        // of the last failure

	dropped   int
	droppedAt time.Time
	dropCause string
}

// item stands for a letter, so that a long outage costs little memory.
type item struct {
	number   uint64
	unstored *letter
	refusals int
}

func (q *queue) problems() (problems []string) {
	if q.pause > 0 && len(q.waiting) > 0 {
		problems = append(problems, fmt.Sprintf("notifier %s fails, with %s waiting: %s; check it with `ejd notify test %s`",
			q.name, display.Count(len(q.waiting), "message"), q.reason, q.name))
	}
	if q.dropped > 0 && time.Since(q.droppedAt) < dropShown {
		problems = append(problems, fmt.Sprintf("notifier %s dropped %s, the last because %s", q.name, display.Count(q.dropped, "message"), q.dropCause))
	}
	return problems
}

// serve delivers what waits in q, and returns when nothing does.
func (b *Outbox) serve(ctx context.Context, q *queue) {
	for {
		b.mu.Lock()
		if len(q.waiting) == 0 || ctx.Err() != nil {
			q.served = false
			b.mu.Unlock()
			return
		}
		it, wait := q.waiting[0], time.Until(q.notBefore)
		var l *letter
		if wait <= 0 {
			l = b.fetch(q, it)
		}
		b.mu.Unlock()

		if l != nil {
			// An attempt that the agent's stopping cut short is nobody's failure.
			if f := b.attempt(ctx, q.config, l.Message); f == nil || ctx.Err() == nil {
				b.settle(q, it, l.Message, f)
			}
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// fetch gives the item's letter, or takes the item off the queue and gives nil.
func (b *Outbox) fetch(q *queue, it *item) *letter {
	l := it.unstored
	if l == nil {
		var err error
		if l, err = b.spool.read(it.number); err != nil {
			b.logger.Error("a waiting message cannot be read", "file", b.spool.file(it.number), "error", err)
			b.unreadable[b.spool.file(it.number)] = err
			q.waiting = q.waiting[1:]
			return nil
		}
	}
	if time.Since(l.Stored) > maxAge {
		b.drop(q, it, fmt.Sprintf("it had waited for %.0f hours", maxAge.Hours()))
		return nil
	}
	return l
}

// settle records the outcome of an attempt, and sets the time of the next.
func (b *Outbox) settle(q *queue, it *item, m Message, f *failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait := q.config.spacing()
	if f == nil {
		b.logger.Info("message delivered", "notifier", q.name, "event", m.Event, "job", m.Job, "id", m.ID)
		b.remove(q, it)
		q.pause, q.notBefore = 0, time.Now().Add(wait)
		return
	}
	if q.pause == 0 {
		b.logger.Warn("a notifier fails, and will be tried again", "notifier", q.name, "reason", f.reason)
	}
	q.pause, q.reason = min(max(2*q.pause, firstPause), longestPause), f.reason
	q.notBefore = time.Now().Add(max(wait, q.pause, min(f.retryAfter, maxRetryAfter)))
	if f.refused {
		if it.refusals++; it.refusals == maxRefusals {
			b.drop(q, it, f.reason)
		}
	}
}

func (b *Outbox) drop(q *queue, it *item, cause string) {
	b.logger.Error("a message was dropped", "notifier", q.name, "cause", cause)
	b.remove(q, it)
	if time.Since(q.droppedAt) >= dropShown {
		q.dropped = 0
	}
	q.dropped, q.droppedAt, q.dropCause = q.dropped+1, time.Now(), cause
}

// remove is safe to repeat, since an item can be dropped while it is being delivered.
func (b *Outbox) remove(q *queue, it *item) {
	q.waiting = slices.DeleteFunc(q.waiting, func(other *item) bool { return other == it })
	_ = os.Remove(b.spool.file(it.number)) // at worst it is delivered again after a restart
}

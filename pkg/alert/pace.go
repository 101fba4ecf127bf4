package alert

import (
	"time"

	"ejd/pkg/shard"
)

// apart is how far two times are from each other. It ignores their order, so that a
// time which a wrong clock put far in the future silences nothing.
func apart(a, b shard.Time) time.Duration { return a.Std().Sub(b.Std()).Abs() }

// rung gives the nth of steps, or the last.
func rung(n int, steps ...time.Duration) time.Duration { return steps[min(max(n, 0), len(steps)-1)] }

// pace spaces out the messages about one lasting trouble.
type pace struct {
	Sent int        `json:"sent,omitempty"`
	Last shard.Time `json:"last,omitempty"`
	Held int        `json:"held,omitempty"`
}

// reminderDue says whether a trouble that goes on may be told of again.
func (p *pace) reminderDue(now shard.Time) bool {
	return p.Sent == 0 || apart(now, p.Last) >= rung(p.Sent-1, 10*time.Minute, time.Hour, 4*time.Hour)
}

// updateDue says whether more jobs may be named as having joined a trouble.
func (p *pace) updateDue(now shard.Time) bool {
	return p.Sent == 0 || apart(now, p.Last) >= rung(p.Sent-1, time.Minute, 5*time.Minute, 15*time.Minute)
}

// spend counts a message, and gives how many were held back before it.
func (p *pace) spend(now shard.Time) (held int) {
	held, *p = p.Held, pace{Sent: p.Sent + 1, Last: now}
	return held
}

// forgiven is how long after a recovery it no longer counts as flapping.
const forgiven = 4 * time.Hour

// flaps bounds the messages about something that comes and goes. Bad news is never
// delayed, so that the last word is never a false "recovered": good news waits longer each time.
type flaps struct {
	Recoveries int        `json:"recoveries,omitempty"`
	Recovered  shard.Time `json:"recovered,omitempty"`
}

func (f *flaps) recent(now shard.Time) int {
	if apart(now, f.Recovered) >= forgiven {
		return 0
	}
	return f.Recoveries
}

// calm is how long things must have been well before that is said.
func (f *flaps) calm(now shard.Time) time.Duration {
	return rung(f.recent(now), 0, 0, time.Minute, 5*time.Minute, 15*time.Minute, time.Hour)
}

func (f *flaps) recover(now shard.Time) { *f = flaps{Recoveries: f.recent(now) + 1, Recovered: now} }

// The whole cluster sends a burst of messages about single jobs and crashes, and then one in each refill.
const (
	burst  = 20
	refill = time.Minute
)

// budget is a token bucket, as the time at which it is full again.
type budget struct {
	Full shard.Time `json:"full,omitempty"`
}

func (b *budget) debt(now shard.Time) time.Duration {
	debt := b.Full.Std().Sub(now.Std())
	if debt < 0 || debt > 2*burst*refill {
		return 0
	}
	return debt
}

func (b *budget) left(now shard.Time) int { return max(0, burst-int((b.debt(now)+refill-1)/refill)) }

func (b *budget) take(now shard.Time) { b.Full = now.Add(b.debt(now) + refill) }

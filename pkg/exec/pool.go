package exec

import (
	"slices"
	"sync"
	"time"
)

const (
	poolLimit = 1024
	// poolKeep outlasts the commonest schedules, so that their bursts find the pool full.
	poolKeep = 6 * time.Minute
)

// pool keeps things that cost more to make than a start should. The one that
// was used last is used next, so that the surplus ages.
type pool[T any] struct {
	discard func(T)

	mu   sync.Mutex
	idle []pooled[T] // oldest first
}

type pooled[T any] struct {
	thing T
	since Instant
}

// take returns the newest thing that suits.
func (p *pool[T]) take(suits func(T) bool) (thing T, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, entry := range slices.Backward(p.idle) {
		if suits(entry.thing) {
			p.idle = slices.Delete(p.idle, i, i+1)
			return entry.thing, true
		}
	}
	return thing, false
}

func (p *pool[T]) put(thing T, now Instant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == poolLimit {
		p.discard(p.idle[0].thing)
		p.idle = p.idle[1:]
	}
	p.idle = append(p.idle, pooled[T]{thing, now})
}

func (p *pool[T]) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle)
}

// trim discards what has lain unused for poolKeep, and reports whether anything is left.
func (p *pool[T]) trim(now Instant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && p.idle[0].since.Add(poolKeep) <= now {
		p.discard(p.idle[0].thing)
		p.idle = p.idle[1:]
	}
	return len(p.idle) > 0
}

package launch

import (
	"maps"
	"sync"
	"time"
)

// freshFor is how long a user, or the verdict on an env_file's permissions, is
// trusted: long enough for all the starts of one slot to share one look-up.
const freshFor = time.Second

// recent shares look-ups while they go on, and for freshFor after. It holds no lock
// during one, so a hung mount holds up only its own jobs.
type recent[K comparable, V any] struct {
	mu      sync.Mutex
	swept   time.Time
	lookups map[K]*lookup[V]
}

type lookup[V any] struct {
	answer func() (V, error)
	ended  time.Time // zero while it goes on
}

func (r *recent[K, V]) get(key K, now func() time.Time, find func() (V, error)) (V, error) {
	r.mu.Lock()
	at := now()
	stale := func(_ K, l *lookup[V]) bool { return !l.ended.IsZero() && at.Sub(l.ended) >= freshFor }
	if r.lookups == nil {
		r.lookups = map[K]*lookup[V]{}
	} else if at.Sub(r.swept) >= freshFor {
		r.swept = at
		maps.DeleteFunc(r.lookups, stale)
	}
	l := r.lookups[key]
	if l == nil || stale(key, l) {
		l = &lookup[V]{}
		l.answer = sync.OnceValues(func() (V, error) {
			value, err := find()
			r.mu.Lock()
			defer r.mu.Unlock()
			l.ended = now()
			return value, err
		})
		r.lookups[key] = l
	}
	r.mu.Unlock()
	return l.answer()
}

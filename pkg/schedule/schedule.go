// Package schedule turns an expression and a time into the next slot.
package schedule

import "time"

// horizon is the first second that RFC 3339 cannot write in every zone. Slots
// lie between the Unix epoch and it.
const horizon = 253402214400 // 9999-12-31T00:00:00Z

// A series is a set of slots in Unix seconds. Its ranges are [from, to).
type series interface {
	first(from, to int64) (int64, bool)
	count(from, to int64) int64
}

// Schedule is a set of slots, each a whole second. It never changes, so any
// number of goroutines may use it.
type Schedule struct {
	slots series
	zone  *time.Location
}

// Next returns the first slot later than after.
func (s *Schedule) Next(after time.Time) (time.Time, bool) {
	slot, ok := s.slots.first(secondAfter(after), horizon)
	if !ok {
		return time.Time{}, false
	}
	return time.Unix(slot, 0).In(s.zone), true
}

// Latest returns the last slot in (after, through].
func (s *Schedule) Latest(after, through time.Time) (time.Time, bool) {
	to := secondAfter(through)
	latest, ok := s.slots.first(secondAfter(after), to)
	if !ok {
		return time.Time{}, false
	}
	// Bisect, keeping latest a slot and none from to onwards. The first probe
	// settles the usual case, in which only one slot is due.
	for probe := latest + 1; probe < to; probe = latest + 1 + (to-latest-1)/2 {
		if slot, ok := s.slots.first(probe, to); ok {
			latest = slot
		} else {
			to = probe
		}
	}
	return time.Unix(latest, 0).In(s.zone), true
}

// Count returns the number of slots in (after, through]. Its cost grows with
// the months in that span, not with the slots.
func (s *Schedule) Count(after, through time.Time) int64 {
	from, to := secondAfter(after), secondAfter(through)
	if from >= to {
		return 0
	}
	return s.slots.count(from, to)
}

func secondAfter(t time.Time) int64 {
	return min(max(t.Unix(), -1), horizon-1) + 1
}

// interval is the multiples of so many seconds.
type interval int64

func (i interval) first(from, to int64) (int64, bool) {
	slot := i.before(from) * int64(i)
	return slot, slot < to
}

func (i interval) count(from, to int64) int64 { return i.before(to) - i.before(from) }

// before counts the slots in [0, t).
func (i interval) before(t int64) int64 { return (t + int64(i) - 1) / int64(i) }

// instant is a single slot.
type instant int64

func (i instant) first(from, to int64) (int64, bool) {
	return int64(i), from <= int64(i) && int64(i) < to
}

func (i instant) count(from, to int64) int64 {
	if _, ok := i.first(from, to); ok {
		return 1
	}
	return 0
}

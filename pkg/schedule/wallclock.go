package schedule

import (
	"iter"
	"time"
)

// wallClock is a calendar as it falls in a zone. The rules for clock changes
// are here and nowhere else.
type wallClock struct {
	calendar calendar
	zone     *time.Location
	// elapsed is set when the hour is *. Every reading of the clock then counts,
	// each time it comes, and one that never comes is not made up.
	elapsed bool
}

// A stretch is a range [from, to) of Unix seconds in which the calendar applies
// at one offset, or else the one slot at from that stands for a gap.
type stretch struct {
	from, to, offset int64
	gap              bool
}

func (w *wallClock) first(from, to int64) (int64, bool) {
	for s := range w.stretches(from, to) {
		if s.gap {
			return s.from, true
		}
		if reading, ok := w.calendar.first(s.from+s.offset, s.to+s.offset); ok {
			return reading - s.offset, true
		}
	}
	return 0, false
}

func (w *wallClock) count(from, to int64) int64 {
	var n int64
	for s := range w.stretches(from, to) {
		if s.gap {
			n++
		} else {
			n += w.calendar.count(s.from+s.offset, s.to+s.offset)
		}
	}
	return n
}

// stretches cuts [from, to) at the zone's clock changes.
func (w *wallClock) stretches(from, to int64) iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		earliest, latest := w.calendar.bounds()
		from, to := max(from, earliest), min(to, latest)
		for from < to {
			start, end, offset := w.period(from)
			s := stretch{from: from, to: min(end, to), offset: offset}
			if !w.elapsed {
				_, before := time.Unix(start-1, 0).In(w.zone).Zone()
				jump := offset - int64(before)
				if jump < 0 {
					s.from = max(from, start-jump) // these readings have come once already
				} else if from == start && w.calendar.count(start+offset-jump, start+offset) > 0 {
					if !yield(stretch{from: start, gap: true}) {
						return
					}
					s.from++
				}
			}
			if s.from < s.to && !yield(s) {
				return
			}
			from = s.to
		}
	}
}

// period returns the range around t in which the zone keeps one offset.
func (w *wallClock) period(t int64) (start, end, offset int64) {
	local := time.Unix(t, 0).In(w.zone)
	_, seconds := local.Zone()
	began, ends := local.ZoneBounds()
	switch {
	case ends.IsZero():
		end = horizon
	case ends.Unix() <= t:
		// Past a zone's table, ZoneBounds ends a leap year a day early.
		end = ends.Unix() + secondsPerDay
	default:
		end = ends.Unix()
	}
	return began.Unix(), end, int64(seconds)
}

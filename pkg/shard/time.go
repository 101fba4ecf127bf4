package shard

import (
	"time"

	"ejd/pkg/schedule"
)

// Time is an instant in milliseconds since the Unix epoch. Zero is none.
type Time int64

// Lead is how long before its slot a shard is claimed, so that the commit is
// out of the way when the slot comes.
const Lead = 24 * time.Millisecond

// At converts from the standard library's time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Std converts to the standard library's time, in UTC.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)).UTC() }

// In gives the time in the named zone, or in UTC where this binary does not know it.
func (t Time) In(zone string) time.Time {
	location, err := schedule.Zone(zone)
	if err != nil {
		return t.Std()
	}
	return t.Std().In(location)
}

// Add gives the time d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

func (t Time) micros() int64 { return int64(t) * 1000 }

// rise gives the next value of a counter that must go on rising even if the
// registry forgets it: the time, unless that would not be a rise.
func rise(last, now int64) int64 { return max(last+1, now) }

// earliest is min for times of which either may be none.
func earliest(a, b Time) Time {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

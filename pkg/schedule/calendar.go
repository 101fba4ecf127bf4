package schedule

import (
	"iter"
	"math"
	"math/bits"
	"slices"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// A set holds numbers from 0 to 63.
type set uint64

func (s set) has(n int) bool { return s>>n&1 == 1 }

func (s set) size() int { return bits.OnesCount64(uint64(s)) }

// below counts the members less than n.
func (s set) below(n int) int { return (s & (1<<n - 1)).size() }

// nth returns the member that has n others below it.
func (s set) nth(n int) int {
	for range n {
		s &= s - 1
	}
	return bits.TrailingZeros64(uint64(s))
}

// A calendar is a set of readings of a clock that never changes. A reading is
// in seconds since 1970-01-01 00:00:00 on that clock, and ranges are [from, to).
type calendar struct {
	seconds, minutes, hours, months set
	days                            dayRule
	years                           []int // ascending; nil: every year
}

func (c *calendar) first(from, to int64) (int64, bool) {
	for m := range c.monthsIn(from, to) {
		if n := c.rank(m, from); n < m.days.size()*c.perDay() {
			reading := c.nth(m, n)
			return reading, reading < to
		}
	}
	return 0, false
}

func (c *calendar) count(from, to int64) int64 {
	var n int64
	for m := range c.monthsIn(from, to) {
		n += int64(c.rank(m, to) - c.rank(m, from))
	}
	return n
}

// bounds returns a range of Unix seconds that holds every reading, in any zone.
func (c *calendar) bounds() (from, to int64) {
	if c.years == nil {
		return math.MinInt64, horizon
	}
	return date(c.years[0]-1, time.December, 31).Unix(), date(c.years[len(c.years)-1]+1, time.January, 2).Unix()
}

// possible reports whether the calendar has any reading at all.
func (c *calendar) possible() bool {
	// The 28 years from 1970 hold every arrangement of dates and weekdays.
	to := date(1998, time.January, 1).Unix()
	if c.years != nil {
		_, to = c.bounds()
	}
	_, ok := c.first(0, to)
	return ok
}

// A month is the reading at which one begins, and its days that match.
type month struct {
	start int64
	days  set
}

// monthsIn yields the matching months that overlap a range.
func (c *calendar) monthsIn(from, to int64) iter.Seq[month] {
	return func(yield func(month) bool) {
		year, number, _ := time.Unix(from, 0).UTC().Date()
		for {
			if c.years != nil {
				i, listed := slices.BinarySearch(c.years, year)
				if i == len(c.years) {
					return
				} else if !listed {
					year, number = c.years[i], time.January
				}
			}
			passed := c.months.below(int(number))
			if passed == c.months.size() {
				year, number = year+1, time.January
				continue
			}
			number = time.Month(c.months.nth(passed))
			start, next := date(year, number, 1), date(year, number+1, 1)
			length := int(next.Unix()-start.Unix()) / secondsPerDay
			if start.Unix() >= to || !yield(month{start.Unix(), c.days.in(length, start.Weekday())}) {
				return
			}
			number++
		}
	}
}

func (c *calendar) perDay() int { return c.hours.size() * c.minutes.size() * c.seconds.size() }

// rank counts the month's matching readings that are before the given one.
func (c *calendar) rank(m month, reading int64) int {
	t := int(min(max(reading-m.start, 0), 31*secondsPerDay))
	digits := [...]int{t/secondsPerDay + 1, t / 3600 % 24, t / 60 % 60, t % 60}
	n, matching := 0, true
	for i, allowed := range [...]set{m.days, c.hours, c.minutes, c.seconds} {
		n *= allowed.size()
		if matching {
			n += allowed.below(digits[i])
			matching = allowed.has(digits[i])
		}
	}
	return n
}

// nth is the inverse of rank.
func (c *calendar) nth(m month, n int) int64 {
	second, n := c.seconds.nth(n%c.seconds.size()), n/c.seconds.size()
	minute, n := c.minutes.nth(n%c.minutes.size()), n/c.minutes.size()
	hour, n := c.hours.nth(n%c.hours.size()), n/c.hours.size()
	return m.start + int64((m.days.nth(n)-1)*secondsPerDay+hour*3600+minute*60+second)
}

func date(year int, month time.Month, day int) time.Time {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

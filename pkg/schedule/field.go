package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const digits = "0123456789"

// A dialect is one way to read the fields of an expression.
type dialect int

const (
	crontab     dialect = iota // five fields
	withSeconds                // six or seven
	quartz                     // six or seven, after @quartz
)

// A field is one column of an expression.
type field struct {
	name      string
	low, high int
	cycle     int              // the count of distinct values; 0: ranges do not wrap
	column    cron.ParseOption // 0: the library's numbering is not ours
	title     func(int) string // the English name of a value; nil: they have none
}

func secondField() field { return field{name: "second", high: 59, cycle: 60, column: cron.Second} }
func minuteField() field { return field{name: "minute", high: 59, cycle: 60, column: cron.Minute} }
func hourField() field   { return field{name: "hour", high: 23, cycle: 24, column: cron.Hour} }
func yearField() field   { return field{name: "year", low: 1970, high: 2199} }

func dateField() field {
	return field{name: "day of the month", low: 1, high: 31, cycle: 31, column: cron.Dom}
}

func monthField() field {
	return field{name: "month", low: 1, high: 12, cycle: 12, column: cron.Month,
		title: func(n int) string { return time.Month(n).String() }}
}

func weekdayField(d dialect) field {
	sunday := 0
	if d == quartz {
		sunday = 1
	}
	return field{name: "weekday", low: sunday, high: 7, cycle: 7,
		title: func(n int) string { return time.Weekday((n - sunday) % 7).String() }}
}

// parse reads any field but the year. Weekdays come back with Sunday as 0.
func (f field) parse(text string, d dialect) (set, error) {
	var all set
	for term := range strings.SplitSeq(text, ",") {
		s, err := f.span(term, d)
		if err != nil {
			return 0, err
		}
		if f.column != 0 && s.from < s.to && term != "*" {
			members, err := f.expand(s)
			if err != nil {
				return 0, err
			}
			all |= members
			continue
		}
		// The library has no wrapping ranges, and knows Sunday only as 0. For * and
		// single values it would be a tenth of the time that loading a job takes.
		if s.to < s.from {
			s.to += f.cycle
		}
		for n := s.from; n <= s.to; n += s.step {
			member := (n - f.low) % f.cycle
			if f.column != 0 {
				member += f.low
			}
			all |= 1 << member
		}
	}
	return all, nil
}

// expand has robfig/cron turn a span into its members.
func (f field) expand(s span) (set, error) {
	parsed, err := cron.NewParser(f.column).Parse(fmt.Sprintf("%d-%d/%d", s.from, s.to, s.step))
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return 0, fmt.Errorf("%s: %w", f.name, err)
	}
	columns := map[cron.ParseOption]uint64{
		cron.Second: spec.Second, cron.Minute: spec.Minute, cron.Hour: spec.Hour, cron.Dom: spec.Dom, cron.Month: spec.Month,
	}
	return set(columns[f.column]), nil
}

func parseYears(text string, d dialect) ([]int, error) {
	if text == "*" {
		return nil, nil
	}
	var years []int
	for term := range strings.SplitSeq(text, ",") {
		s, err := yearField().span(term, d)
		if err != nil {
			return nil, err
		}
		if s.to < s.from {
			return nil, fmt.Errorf("year %q runs backwards; put the earlier year first", term)
		}
		for year := s.from; year <= s.to; year += s.step {
			years = append(years, year)
		}
	}
	slices.Sort(years)
	return slices.Compact(years), nil
}

// A span is one term of a list. It wraps when to is less than from.
type span struct{ from, to, step int }

func (f field) span(term string, d dialect) (span, error) {
	bounds, step, stepped := strings.Cut(term, "/")
	from, to, ranged := strings.Cut(bounds, "-")
	s := span{from: f.low, to: f.high, step: 1}
	whole := bounds == "*" || bounds == "" && stepped && d != crontab
	if !whole {
		if !ranged {
			to = from
		}
		// Quartz takes a name in full, but misreads a range of such names.
		full := d != crontab && !ranged
		var fromOK, toOK bool
		s.from, fromOK = f.value(from, full)
		s.to, toOK = f.value(to, full)
		if !fromOK || !toOK {
			return s, f.invalid(term)
		}
	}
	if !stepped {
		return s, nil
	}
	n, ok := number(step)
	_, numeric := number(from)
	switch {
	case ok && d == quartz && !whole && (!numeric || n == 0):
		// Quartz ignores a step after a name, and takes a step of 0 as "only the first".
		if numeric {
			s.to = s.from
		}
		return s, nil
	case !ok || n == 0:
		return s, fmt.Errorf("%s %q is not valid; the step after / is a whole number, 1 or more", f.name, term)
	case d == quartz && !ranged && n > f.high:
		return s, fmt.Errorf("%s %q is not valid; Quartz allows a step of %d at the most", f.name, term, f.high)
	case d == crontab && !whole && !ranged:
		return s, fmt.Errorf("%s %q has a step but no range; write %s-%d/%s", f.name, term, from, f.high, step)
	case !whole && !ranged && f.cycle != 0:
		s.to = max(s.from, f.low+f.cycle-1)
	case !whole && !ranged:
		s.to = f.high
	}
	s.step = n
	return s, nil
}

func (f field) value(text string, fullName bool) (int, bool) {
	if n, ok := number(text); ok {
		return n, f.low <= n && n <= f.high
	}
	for n := f.low; f.title != nil && n <= f.high; n++ {
		if title := f.title(n); strings.EqualFold(text, title[:3]) || fullName && strings.EqualFold(text, title) {
			return n, true
		}
	}
	return 0, false
}

func (f field) invalid(term string) error {
	names := ""
	if f.title != nil {
		names = fmt.Sprintf(" or %s to %s", abbreviate(f.title(f.low)), abbreviate(f.title(f.low+f.cycle-1)))
	}
	return fmt.Errorf("%s %q is not valid; use %d to %d%s, with * , - and /", f.name, term, f.low, f.high, names)
}

func abbreviate(title string) string { return strings.ToUpper(title[:3]) }

// number reads digits alone, with no sign, and small enough that sums cannot overflow.
func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 24)
	return int(n), err == nil
}

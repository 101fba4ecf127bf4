// Package display words and lays out values for a person at a terminal.
package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	year = 365*day + 6*time.Hour
)

// Span gives a length of time to about two figures: 85ms, 1.2s, 40s, 3m20s, 5h, 2d4h, 30y.
func Span(d time.Duration) string {
	d = max(d, 0)
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < 10*time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	case d < time.Minute:
		return d.Truncate(time.Second).String()
	case d < time.Hour:
		return twoUnits(d, time.Minute, "m", time.Second, "s")
	case d < day:
		return twoUnits(d, time.Hour, "h", time.Minute, "m")
	case d < 2*year:
		return twoUnits(d, day, "d", time.Hour, "h")
	}
	return years(d.Seconds())
}

// years takes seconds, since a Duration ends at 292 years.
func years(seconds float64) string { return fmt.Sprintf("%.0fy", seconds/year.Seconds()) }

func twoUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) string {
	many, rest := int64(d/large), int64(d%large/small)
	if rest == 0 || many >= 10 {
		return fmt.Sprint(many, largeName)
	}
	return fmt.Sprint(many, largeName, rest, smallName)
}

// Relative gives a time as seen from now, in whole seconds: "in 40s", "3m20s ago".
func Relative(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d >= 2*year:
		return "in " + years(float64(t.Unix()-now.Unix()))
	case d > 0:
		return "in " + Span((d-1).Truncate(time.Second)+time.Second)
	case d > -time.Second:
		return "just now"
	default:
		return Span(d.Abs().Truncate(time.Second)) + " ago"
	}
}

// Count gives a number of things: "1 shard", "3 shards".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List gives names in a sentence, and counts those past the first few.
func List(names []string) string {
	const most = 4
	switch last := len(names) - 1; {
	case last < 1:
		return strings.Join(names, "")
	case last >= most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}

// Labels gives labels as "rack=2 zone=a".
func Labels(labels map[string]string) string {
	pairs := slices.Sorted(maps.Keys(labels))
	for i, name := range pairs {
		pairs[i] = name + "=" + labels[name]
	}
	return strings.Join(pairs, " ")
}

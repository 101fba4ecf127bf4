package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"ejd/pkg/display"
	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// timelineRows is how many attempts get a row of their own.
const timelineRows = 30

// timeline is a run's attempts against time, by agent.
type timeline struct {
	Start  time.Time
	Ticks  []tick
	Lanes  []lane
	Folded bool
}

type tick struct {
	At    float64
	Label string
}

type lane struct {
	Agent string
	Rows  []stretch
}

// stretch is one attempt, or all those of an agent that have no row of their own.
type stretch struct {
	cell
	Label, Took string
	From, Width float64
	Notes       []string
}

// timed is an attempt with its place in time.
type timed struct {
	*history.Entry
	from, to time.Time
}

func (t timed) took() time.Duration { return t.to.Sub(t.from) }

func newTimeline(attempts []history.Entry, chosen *history.Entry, at selection, now time.Time) *timeline {
	all := make([]timed, len(attempts))
	var durations []time.Duration
	for i := range attempts {
		e := &attempts[i]
		from, to := spanOf(e, now)
		if all[i] = (timed{e, from, to}); e.Shard >= 0 && e.Result == markOK {
			durations = append(durations, to.Sub(from))
		}
	}
	start, end := extent(all)
	length := max(end.Sub(start), time.Millisecond)
	place := func(s stretch, from, to time.Time) stretch {
		const least = 0.005
		s.Width = max(float64(to.Sub(from))/float64(length), least)
		s.From, s.Took = min(float64(from.Sub(start))/float64(length), 1-s.Width), display.Span(to.Sub(from))
		return s
	}
	usual, own := median(durations), notable(all, chosen)
	rows, rest := map[string][]stretch{}, map[string][]timed{}
	for _, t := range all {
		if !own[t.Entry] {
			rest[t.Agent] = append(rest[t.Agent], t)
			continue
		}
		link := at.atEntry(t.Entry)
		rows[t.Agent] = append(rows[t.Agent], place(stretch{
			Label: link.part.label(), Notes: notes(t, usual),
			cell: cell{Key: string(link.part) + "/" + link.attempt, Mark: markOf(t.Entry), URL: link.url(), Selected: t.Entry == chosen},
		}, t.from, t.to))
	}
	for agent, others := range rest {
		s, counts := stretch{Label: comma(len(others)) + " more", cell: cell{Key: "more", Mark: markOK}}, map[string]int{}
		for _, t := range others {
			counts[markOf(t.Entry)]++
			s.Mark = worse(s.Mark, markOf(t.Entry))
		}
		s.Notes = []string{tally(counts)}
		from, to := extent(others)
		rows[agent] = append(rows[agent], place(s, from, to))
	}
	t := &timeline{Start: start.In(chosen.ScheduledAt.Location()), Ticks: ticks(length), Folded: len(rest) > 0}
	for _, agent := range slices.Sorted(maps.Keys(rows)) {
		t.Lanes = append(t.Lanes, lane{agent, rows[agent]})
	}
	return t
}

func extent(attempts []timed) (start, end time.Time) {
	return slices.MinFunc(attempts, func(a, b timed) int { return a.from.Compare(b.from) }).from,
		slices.MaxFunc(attempts, func(a, b timed) int { return a.to.Compare(b.to) }).to
}

// notable picks the attempts that get a row: the chosen one, steps, the worst off, second attempts and the slowest.
func notable(all []timed, chosen *history.Entry) map[*history.Entry]bool {
	most := timelineRows
	if len(all) > timelineRows {
		most /= 2
	}
	// Keeping only the best so far spares a sort of thousands, for each viewer at each update.
	var best []timed
	for _, t := range all {
		at := len(best)
		for at > 0 && outranks(t, best[at-1]) {
			at--
		}
		if at < most {
			best = slices.Insert(best[:min(len(best), most-1)], at, t)
		}
	}
	own := map[*history.Entry]bool{chosen: true}
	for _, t := range best {
		own[t.Entry] = true
	}
	return own
}

func outranks(a, b timed) bool {
	return cmp.Or(
		cmp.Compare(min(b.Shard, 0), min(a.Shard, 0)), cmp.Compare(severity(markOf(a.Entry)), severity(markOf(b.Entry))),
		cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.took(), b.took())) > 0
}

// notes says in words what is unusual about an attempt.
func notes(t timed, usual time.Duration) (words []string) {
	if t.Result == string(shard.Failed) && t.ExitCode != nil {
		words = append(words, fmt.Sprint("exit ", *t.ExitCode))
	} else if t.Result != "" && t.Result != markOK {
		words = append(words, t.Result)
	}
	if t.Attempt > 1 {
		words = append(words, t.Cause)
	}
	if t.Shard >= 0 && usual > 0 && t.took() > 2*usual && t.took() > usual+time.Second {
		words = append(words, fmt.Sprintf("%.0f× median", float64(t.took())/float64(usual)))
	}
	return words
}

// ticks marks round times along a length, at most six of them.
func ticks(length time.Duration) (marks []tick) {
	step := tickStep(length)
	marks = []tick{{0, "0"}}
	for at := step; at < length; at += step {
		marks = append(marks, tick{float64(at) / float64(length), display.Span(at)})
	}
	return marks
}

func tickStep(length time.Duration) time.Duration {
	const most, day = 6, 24 * time.Hour
	for _, scale := range []struct {
		unit  time.Duration
		steps []int
	}{
		{time.Millisecond, []int{1, 2, 5, 10, 20, 50, 100, 200, 500}},
		{time.Second, []int{1, 2, 5, 10, 15, 30}},
		{time.Minute, []int{1, 2, 5, 10, 15, 30}},
		{time.Hour, []int{1, 2, 3, 6, 12}},
	} {
		for _, n := range scale.steps {
			if step := time.Duration(n) * scale.unit; step*most >= length {
				return step
			}
		}
	}
	return (length / most).Truncate(day) + day
}

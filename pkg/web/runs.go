package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// A mark is a result or a state, and names the class that gives it its colour and its icon.
// These are the ones that the code tells apart.
const (
	markOK      = string(shard.OK)
	markRunning = history.Running
	// markPartial is a run that is over with nothing wrong, and lacks some shards' results.
	markPartial = "partial"
	markNone    = "none"
)

func severity(mark string) int {
	return slices.Index([]string{markOK, markRunning, string(shard.Missed), string(shard.Stopped), string(shard.Lost), string(shard.TimedOut), string(shard.Failed)}, mark)
}

func worse(a, b string) string {
	if severity(b) > severity(a) {
		return b
	}
	return a
}

// failing says that a job's last word is bad, and that nobody asked for that.
func failing(j *cluster.JobStatus) bool {
	return j.Last != nil && j.Last.Result != shard.OK && j.Last.Result != shard.Stopped
}

// jobMark sums a job up in one mark.
func jobMark(j *cluster.JobStatus) string {
	switch {
	case j.State != cluster.Idle:
		return string(j.State)
	case j.Last != nil:
		return string(j.Last.Result)
	}
	return markNone
}

// runBrief is a run in a strip, or a column of the grid.
type runBrief struct {
	history.RunSummary
	mark  string
	going map[part]bool
}

// briefs gives a job's last n runs, oldest first, with those that have no ending yet if the status lists shards.
func briefs(j *cluster.JobStatus, past []history.RunSummary, n int, now time.Time) []*runBrief {
	byID := map[string]*runBrief{}
	for _, summary := range past {
		byID[summary.RunID] = &runBrief{RunSummary: summary, going: map[part]bool{}}
	}
	for p, current := range currents(j) {
		b := byID[current.RunID]
		if b == nil {
			b = &runBrief{going: map[part]bool{}}
			b.RunID, b.ScheduledAt, b.Total = current.RunID, current.ScheduledAt, j.Total
			byID[current.RunID] = b
		}
		if b.going[p], b.EndedAt = true, now; b.StartedAt.IsZero() || current.StartedAt.Before(b.StartedAt) {
			b.StartedAt = current.StartedAt
		}
	}
	runs := slices.SortedFunc(maps.Values(byID), func(a, b *runBrief) int {
		return cmp.Or(a.began().Compare(b.began()), strings.Compare(a.RunID, b.RunID))
	})
	busy := j.State != cluster.Idle && j.State != cluster.Disabled
	for i, b := range runs {
		switch b.mark = b.Result(); {
		case len(b.going) > 0:
			b.mark = worse(b.mark, markRunning)
		case b.mark == markRunning && (!busy || i < len(runs)-1):
			// History cannot tell a shard that is yet to end from one that was never asked to run.
			b.mark = markPartial
		}
	}
	return runs[max(0, len(runs)-n):]
}

func partOfShard(j *cluster.JobStatus, s *cluster.ShardStatus) part {
	if j.EveryHost {
		return partOf("", s.Owner, 0)
	}
	return partOf("", "", s.Index)
}

func currents(j *cluster.JobStatus) map[part]*cluster.Current {
	found := map[part]*cluster.Current{}
	for i := range j.Shards {
		if s := &j.Shards[i]; s.Current != nil {
			found[partOfShard(j, s)] = s.Current
		}
	}
	if j.Steps != nil && j.Steps.Current != nil {
		found[part(j.Steps.Current.Step)] = j.Steps.Current
	}
	return found
}

func (b *runBrief) began() time.Time {
	if b.StartedAt.IsZero() {
		return b.ScheduledAt
	}
	return b.StartedAt
}

// took is zero for a run of which nothing started.
func (b *runBrief) took() time.Duration {
	if b.StartedAt.IsZero() {
		return 0
	}
	return max(0, b.EndedAt.Sub(b.StartedAt))
}

// cell is one square of a strip or of the grid. The zero value is an empty place.
type cell struct {
	Key, Mark, Title, URL string
	Selected              bool
}

// tally words counts of marks, the worst first: "2 failed, 6 ok".
func tally(counts map[string]int) string {
	var words []string
	for _, mark := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return severity(b) - severity(a) }) {
		if counts[mark] > 0 {
			words = append(words, fmt.Sprint(comma(counts[mark]), " ", mark))
		}
	}
	return strings.Join(words, ", ")
}

// padded puts empty places before cells, so that the newest is always in the same one.
func padded[T any](cells []T, n int) []T { return append(make([]T, max(0, n-len(cells)), n), cells...) }

func median(durations []time.Duration) time.Duration {
	if len(durations) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(durations))[(len(durations)-1)/2]
}

package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

// runView is one run: its timeline, and the output of one of its attempts.
type runView struct {
	*cluster.Run
	Mark, Counts string
	// Timeline and Attempt are nil until something of the run has started or been missed.
	Timeline *timeline
	Attempt  *attemptView
	selected selection
}

type attemptView struct {
	*history.Entry
	Label, Mark, Size string
	Took              time.Duration
	// URL is the page that stays on this attempt. Output and Live are the API's, and empty if it never started.
	URL, Output, Live string
	// Stoppable says that an order can stop this attempt alone.
	Stoppable bool
}

func viewRun(run *cluster.Run, j *cluster.JobStatus, at selection, now time.Time) *runView {
	counts := map[string]int{}
	for i := range run.Attempts {
		if e := &run.Attempts[i]; e.Shard >= 0 && isLast(run.Attempts, i) {
			counts[markOf(e)]++
		}
	}
	v := &runView{Run: run, Mark: runMark(run), Counts: tally(counts), selected: at.at(run.ID, "")}
	attempts := within(run.Attempts, j, at)
	if len(attempts) == 0 {
		return v
	}
	chosen := choose(attempts, at)
	v.selected = at.atEntry(chosen)
	v.Attempt = viewAttempt(chosen, v.selected, now)
	v.Timeline = newTimeline(attempts, chosen, at, now)
	return v
}

// runMark follows the cluster's verdict. A run that is over and not ok shows its worst result.
func runMark(run *cluster.Run) string {
	switch {
	case run.OK:
		return markOK
	case !run.Done && len(run.Attempts) == 0:
		return string(cluster.Waiting)
	case !run.Done:
		return markRunning
	}
	mark := markPartial // unless a result says why it is not ok, one is missing
	for i := range run.Attempts {
		if e := &run.Attempts[i]; e.Result != markOK && isLast(run.Attempts, i) {
			mark = worse(mark, markOf(e))
		}
	}
	return mark
}

// isLast says whether an attempt is the last of its part. A run lists each part's attempts together, in order.
func isLast(attempts []history.Entry, i int) bool {
	return i+1 == len(attempts) || partOfEntry(&attempts[i]) != partOfEntry(&attempts[i+1])
}

func markOf(e *history.Entry) string { return cmp.Or(e.Result, markRunning) }

// within leaves out the attempts of shards that the page is not narrowed to.
func within(attempts []history.Entry, j *cluster.JobStatus, at selection) []history.Entry {
	if at.shards == "" {
		return attempts
	}
	from, to := at.window(len(j.Shards))
	shown := map[part]bool{before: true, after: true, wholeRun: true}
	for i := from; i < to; i++ {
		shown[partOfShard(j, &j.Shards[i])] = true
	}
	return slices.DeleteFunc(slices.Clone(attempts), func(e history.Entry) bool { return !shown[partOfEntry(&e)] })
}

// choose gives the attempt that was asked for, or else the last one of the part that is worst off.
func choose(attempts []history.Entry, at selection) *history.Entry {
	var worst *history.Entry
	for i := range attempts {
		e, last := &attempts[i], isLast(attempts, i)
		if partOfEntry(e) == at.part && (last || strconv.Itoa(e.Attempt) == at.attempt) {
			return e
		}
		if last && (worst == nil || severity(markOf(e)) > severity(markOf(worst))) {
			worst = e
		}
	}
	return worst
}

// outcome words how an attempt ended, as closely as is known.
func outcome(e *history.Entry) string {
	if e.Reason == "" && e.ExitCode != nil {
		return "exit " + strconv.Itoa(*e.ExitCode)
	}
	return cmp.Or(e.Reason, e.Result)
}

// spanOf gives when an attempt began and ended, or now if it has not. One that nobody saw start has no length.
func spanOf(e *history.Entry, now time.Time) (from, to time.Time) {
	if to = e.EndedAt; e.Result == "" || to.IsZero() {
		to = now
	}
	if e.StartedAt == nil || e.StartedAt.After(to) {
		return to, to
	}
	return *e.StartedAt, to
}

func viewAttempt(e *history.Entry, at selection, now time.Time) *attemptView {
	from, to := spanOf(e, now)
	v := &attemptView{
		Entry: e, Label: partOfEntry(e).label(), Mark: markOf(e), Took: to.Sub(from), URL: at.url(),
		Stoppable: e.Result == "" && e.Shard >= 0 && e.Host == "" && e.Total != 1,
	}
	if e.OutputSize > 0 {
		v.Size = humanize.IBytes(uint64(e.OutputSize))
	}
	if e.Attempt > 0 {
		run := orderURL("jobs", e.Job, "runs/"+url.PathEscape(e.RunID))
		source := url.Values{"agent": {e.Agent}, "step": {e.Step}, "host": {e.Host}, "shard": {strconv.Itoa(e.Shard)}, "attempt": {strconv.Itoa(e.Attempt)}}
		v.Output = address(run+"/output", source)
		if source.Set("token", strconv.FormatInt(e.Token, 10)); e.Result == "" {
			v.Live = address(run+"/live", source)
		}
	}
	return v
}

// Package promises judges a cluster by what its commands wrote down. ejd's own
// history is heard only as the account of what no command can have witnessed.
package promises

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"ejd/internal/rig/journal"
)

// Rules is what a job's file allows. The zero value is a plain job.
type Rules struct {
	// Every is an interval whose every multiple is a slot. Zero: no slot is expected.
	Every time.Duration

	Failover    bool
	Retries     int
	Stream      bool
	After       bool
	Lock        string
	MaxParallel int
	Needs       []string
}

// Jobs holds the rules by job. A job that is not named is a plain one.
type Jobs map[string]Rules

// Kind is the way in which a promise was broken.
type Kind string

// The kinds of violation.
const (
	Overlap     Kind = "overlap"
	Repeat      Kind = "repeated slot"
	MixedTotal  Kind = "mixed total"
	Token       Kind = "fencing token"
	Order       Kind = "order of steps"
	Lock        Kind = "lock"
	Parallel    Kind = "max_parallel"
	Early       Kind = "future slot"
	Unaccounted Kind = "unaccounted slot"
	Untrue      Kind = "untrue history"
)

// Violation is a broken promise, with the evidence.
type Violation struct {
	Kind     Kind
	Text     string
	At       time.Time // about when
	Attempts journal.Attempts
}

func (v Violation) String() string {
	text := string(v.Kind) + ": " + v.Text
	for _, a := range v.Attempts {
		text += "\n    " + a.String()
	}
	return text
}

type verdict []Violation

func (v *verdict) add(kind Kind, text string, evidence ...journal.Attempt) {
	violation := Violation{Kind: kind, Text: text, Attempts: evidence}
	if len(evidence) > 0 {
		violation.At = evidence[len(evidence)-1].Started
	}
	*v = append(*v, violation)
}

const (
	maxFailovers = 3
	// maxEarly is the default max_clock_skew, and a second for measuring it.
	maxEarly = 6 * time.Second
)

// Safety finds whatever happened and should not have. It holds at any moment of a run.
func Safety(attempts journal.Attempts, jobs Jobs) []Violation {
	var v verdict
	byJob := journal.Group(attempts, func(a journal.Attempt) string { return a.Job })
	for _, name := range slices.Sorted(maps.Keys(byJob)) {
		list, rules := byJob[name], jobs[name]
		for _, shard := range groups(list, part) {
			v.oneAtATime(shard)
			for _, run := range groups(shard, runID) {
				v.once(run, rules)
			}
		}
		v.oneTotal(list)
		v.inOrder(list, rules, byJob)
		v.withinLimit(list, rules.MaxParallel)
		for _, a := range list {
			if a.Cause != "trigger" && a.Slot.Sub(a.Started) > maxEarly {
				v.add(Early, "it started long before its slot", a)
			}
		}
	}
	v.locked(attempts, jobs)
	return v
}

func runID(a journal.Attempt) string { return a.Job + " " + a.RunID }

func part(a journal.Attempt) string { return fmt.Sprint(a.Step, a.Shard) }

// groups is journal.Group in the order of the groups' first starts.
func groups[K comparable](list journal.Attempts, key func(journal.Attempt) K) []journal.Attempts {
	return slices.SortedFunc(maps.Values(journal.Group(list, key)), func(a, b journal.Attempts) int {
		return cmp.Compare(a[0].First, b[0].First)
	})
}

// lastToAct is the attempt with the latest line, of a list that is not empty.
func lastToAct(list journal.Attempts) journal.Attempt {
	return slices.MaxFunc(list, func(a, b journal.Attempt) int { return cmp.Compare(a.Last, b.Last) })
}

// sweep calls visit for each attempt with the earlier ones that acted after it began.
// One that was paused and never acted again is not among them.
func sweep(list journal.Attempts, visit func(a journal.Attempt, acting journal.Attempts)) {
	var acting journal.Attempts
	for _, a := range list {
		acting = acting.Where(func(old journal.Attempt) bool { return old.Last > a.First })
		visit(a, acting)
		acting = append(acting, a)
	}
}

func (v *verdict) oneAtATime(shard journal.Attempts) {
	sweep(shard, func(a journal.Attempt, acting journal.Attempts) {
		for _, old := range acting {
			v.add(Overlap, "the first acted after the second had begun", old, a)
		}
	})
	for i := 1; i < len(shard); i++ {
		if shard[i].Token <= shard[i-1].Token {
			v.add(Token, fmt.Sprintf("%d came after %d", shard[i].Token, shard[i-1].Token), shard[i-1], shard[i])
		}
	}
}

// once judges the attempts of one shard, or step, of one run.
func (v *verdict) once(attempts journal.Attempts, rules Rules) {
	causes := map[string]int{}
	for i := 1; i < len(attempts); i++ {
		old, a := attempts[i-1], attempts[i]
		causes[a.Cause]++
		switch {
		case a.Number <= old.Number:
			v.add(Repeat, "the attempt's number did not rise", old, a)
		case rules.Stream:
		case a.Cause == "failover" && rules.Failover && causes[a.Cause] <= maxFailovers:
		case a.Cause == "retry" && causes[a.Cause] <= rules.Retries && (!old.Finished() || old.Exit != 0 || a.Number > old.Number+1):
		default:
			v.add(Repeat, "the job allows no such further attempt", old, a)
		}
	}
}

func (v *verdict) oneTotal(job journal.Attempts) {
	runOfSlot := map[int64]journal.Attempt{}
	for _, run := range groups(job, runID) {
		first := run[0]
		for _, a := range run {
			if a.Total != first.Total || !a.Slot.Equal(first.Slot) || a.Shard >= a.Total {
				v.add(MixedTotal, "one run has two totals or two slots", first, a)
				break
			}
		}
		if first.Cause != "schedule" && first.Cause != "misfire" {
			continue
		}
		if other, ok := runOfSlot[first.Slot.Unix()]; ok {
			v.add(Repeat, "one slot has two runs", other, first)
		}
		runOfSlot[first.Slot.Unix()] = first
	}
	// Shards of different totals divide the same work differently, so any two may collide.
	sweep(job, func(a journal.Attempt, acting journal.Attempts) {
		for _, old := range acting {
			if old.Total != a.Total && old.Shard != a.Shard {
				v.add(Overlap, "the old total acted after the new had begun", old, a)
			}
		}
	})
}

// precede requires all of first to be over before any of second begins.
func (v *verdict) precede(kind Kind, text string, first, second journal.Attempts) {
	if len(first) > 0 && len(second) > 0 && lastToAct(first).Last > second[0].First {
		v.add(kind, text, lastToAct(first), second[0])
	}
}

func (v *verdict) inOrder(job journal.Attempts, rules Rules, byJob map[string]journal.Attempts) {
	if !rules.After && rules.MaxParallel == 0 && rules.Needs == nil {
		return
	}
	var previous journal.Attempts
	for _, run := range groups(job, runID) {
		before, shards, after := run.Step("before"), run.Step(""), run.Step("after")
		v.precede(Order, "a shard began while before was at work", before, shards)
		v.precede(Order, "after began while a shard was at work", shards, after)
		v.precede(Order, "a run began while the last was at work", previous, run)
		if len(before) > 0 && len(before) < len(run) && !succeeded(before) {
			v.add(Order, "the run went on though before did not succeed", run...)
		}
		for _, need := range rules.Needs {
			upstream := byJob[need].Where(func(a journal.Attempt) bool { return a.Slot.Equal(run[0].Slot) })
			v.precede(Order, "it began while what it needs was at work", upstream, run)
			if len(upstream) == 0 || slices.ContainsFunc(groups(upstream, part), func(p journal.Attempts) bool { return !succeeded(p) }) {
				v.add(Order, need+" had not succeeded for this slot", run[0])
			}
		}
		previous = run
	}
}

func succeeded(attempts journal.Attempts) bool {
	return slices.ContainsFunc(attempts, func(a journal.Attempt) bool { return a.Finished() && a.Exit == 0 })
}

func (v *verdict) withinLimit(job journal.Attempts, limit int) {
	if limit == 0 {
		return
	}
	sweep(job.Step(""), func(a journal.Attempt, acting journal.Attempts) {
		if len(acting) >= limit {
			v.add(Parallel, fmt.Sprintf("more than %d shards ran at once", limit), append(slices.Clip(acting), a)...)
		}
	})
}

// locked requires the runs that share a lock to follow each other, each as a whole.
func (v *verdict) locked(attempts journal.Attempts, jobs Jobs) {
	lock := func(a journal.Attempt) string { return jobs[a.Job].Lock }
	for _, sharers := range groups(attempts.Where(func(a journal.Attempt) bool { return lock(a) != "" }), lock) {
		runs := groups(sharers, runID)
		for i := 1; i < len(runs); i++ {
			v.precede(Lock, "two runs held "+lock(runs[i][0]), runs[i-1], runs[i])
		}
	}
}

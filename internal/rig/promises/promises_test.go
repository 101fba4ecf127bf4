package promises_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"ejd/internal/rig/journal"
	"ejd/internal/rig/promises"
	"ejd/pkg/history"
)

func at(slot int) time.Time { return time.Unix(1_800_000_000+int64(slot), 0) }

// acted is a first attempt at one of job j's two shards, which wrote lines first to last and ended well.
func acted(slot, shard, first, last int, changes ...func(*journal.Attempt)) journal.Attempt {
	a := journal.Attempt{
		Job: "j", RunID: fmt.Sprint("run", slot), Slot: at(slot), Shard: shard, Total: 2, Number: 1, Cause: "schedule",
		Token: int64(first), First: first, Last: last, Started: at(slot), Ended: at(slot),
	}
	for _, change := range changes {
		change(&a)
	}
	return a
}

func again(number int, cause string) func(*journal.Attempt) {
	return func(a *journal.Attempt) { a.Number, a.Cause = number, cause }
}
func step(name string) func(*journal.Attempt) { return func(a *journal.Attempt) { a.Step = name } }
func total(n int) func(*journal.Attempt)      { return func(a *journal.Attempt) { a.Total = n } }
func ofK(a *journal.Attempt)                  { a.Job = "k" }
func cutOff(a *journal.Attempt)               { a.Ended = time.Time{} }
func failed(a *journal.Attempt)               { a.Exit = 1 }

func expect(t *testing.T, got []promises.Violation, want promises.Kind) {
	t.Helper()
	if want == "" && len(got) > 0 || want != "" && (len(got) == 0 || slices.ContainsFunc(got, func(v promises.Violation) bool { return v.Kind != want })) {
		t.Errorf("want only %q, got %v", want, got)
	}
}

func TestSafety(t *testing.T) {
	type list = journal.Attempts
	failover := promises.Jobs{"j": {Failover: true}}
	retries := promises.Jobs{"j": {Retries: 1}}
	stepped := promises.Jobs{"j": {After: true}}
	locked := promises.Jobs{"j": {Lock: "l"}, "k": {Lock: "l"}}
	single := promises.Jobs{"j": {MaxParallel: 1}}
	needs := promises.Jobs{"k": {Needs: []string{"j"}}}
	for _, c := range []struct {
		name     string
		jobs     promises.Jobs
		attempts list
		want     promises.Kind
	}{
		{"shards run side by side", nil, list{acted(0, 0, 1, 4), acted(0, 1, 2, 3), acted(1, 0, 5, 6)}, ""},
		{"a paused attempt never acts again", failover, list{acted(0, 0, 1, 2, cutOff), acted(0, 0, 3, 9, again(2, "failover"))}, ""},
		{"an attempt acts after its heir began", failover, list{acted(0, 0, 1, 4, cutOff), acted(0, 0, 3, 9, again(2, "failover"))}, promises.Overlap},
		{"a slot runs into the next", nil, list{acted(0, 0, 1, 3), acted(1, 0, 2, 4)}, promises.Overlap},
		{"an old total runs beside a new one", nil, list{acted(0, 0, 1, 3), acted(1, 2, 2, 4, total(3))}, promises.Overlap},

		{"a slot starts twice", failover, list{acted(0, 0, 1, 2), acted(0, 0, 3, 4)}, promises.Repeat},
		{"a slot has two runs", nil, list{acted(0, 0, 1, 2), acted(0, 1, 3, 4, func(a *journal.Attempt) { a.RunID = "other" })}, promises.Repeat},
		{"failover is off", nil, list{acted(0, 0, 1, 2, cutOff), acted(0, 0, 3, 4, again(2, "failover"))}, promises.Repeat},
		{"a failure is retried", retries, list{acted(0, 0, 1, 2, failed), acted(0, 0, 3, 4, again(2, "retry"))}, ""},
		{"a success is retried", retries, list{acted(0, 0, 1, 2), acted(0, 0, 3, 4, again(2, "retry"))}, promises.Repeat},
		{"one retry too many", retries, list{acted(0, 0, 1, 2, failed), acted(0, 0, 3, 4, failed, again(2, "retry")), acted(0, 0, 5, 6, again(3, "retry"))}, promises.Repeat},

		{"a run has two totals", nil, list{acted(0, 0, 1, 2), acted(0, 1, 3, 4, total(3))}, promises.MixedTotal},
		{"a token falls", nil, list{acted(0, 0, 5, 6), acted(1, 0, 7, 8, func(a *journal.Attempt) { a.Token = 4 })}, promises.Token},
		{"a slot of the future is used up", nil, list{acted(7200, 0, 1, 2, func(a *journal.Attempt) { a.Started = at(0) })}, promises.Early},

		{"steps in order", stepped, list{acted(0, 0, 1, 2, step("before")), acted(0, 0, 3, 4), acted(0, 0, 5, 6, step("after"))}, ""},
		{"a shard does not wait for before", stepped, list{acted(0, 0, 1, 3, step("before")), acted(0, 1, 2, 4)}, promises.Order},
		{"a shard follows a failed before", stepped, list{acted(0, 0, 1, 2, step("before"), failed), acted(0, 1, 3, 4)}, promises.Order},
		{"after does not wait for a shard", stepped, list{acted(0, 1, 1, 3), acted(0, 0, 2, 4, step("after"))}, promises.Order},
		{"after runs twice", stepped, list{acted(0, 0, 1, 2, step("after")), acted(0, 0, 3, 4, step("after"), again(2, "schedule"))}, promises.Repeat},
		{"a run does not wait for the last", stepped, list{acted(0, 0, 1, 3, step("after")), acted(1, 0, 2, 4, step("before"))}, promises.Order},

		{"a job follows what it needs", needs, list{acted(0, 0, 1, 2), acted(0, 0, 3, 4, ofK)}, ""},
		{"a job follows a failure", needs, list{acted(0, 0, 1, 2, failed), acted(0, 0, 3, 4, ofK)}, promises.Order},
		{"a job follows nothing", needs, list{acted(0, 0, 3, 4, ofK)}, promises.Order},

		{"a lock is handed on", locked, list{acted(0, 0, 1, 3), acted(0, 1, 2, 4), acted(0, 0, 5, 6, ofK)}, ""},
		{"a lock is taken between two shards", locked, list{acted(0, 0, 1, 2), acted(0, 0, 3, 4, ofK), acted(0, 1, 5, 6)}, promises.Lock},
		{"shards take turns", single, list{acted(0, 0, 1, 2), acted(0, 1, 3, 4)}, ""},
		{"too many shards at once", single, list{acted(0, 0, 1, 3), acted(0, 1, 2, 4)}, promises.Parallel},
	} {
		t.Run(c.name, func(t *testing.T) { expect(t, promises.Safety(c.attempts, c.jobs), c.want) })
	}
}

func TestAccount(t *testing.T) {
	type entries = []history.Entry
	entry := func(slot, shard int, result string) history.Entry {
		return history.Entry{Job: "j", ScheduledAt: at(slot), Shard: shard, Total: 2, Attempt: 1, Result: result, Reason: "why"}
	}
	row := func(first, last, shard int) history.Entry {
		e := entry(last, shard, "missed")
		e.FirstAt, e.Count = at(first), int64(last-first+1)
		return e
	}
	for _, c := range []struct {
		name     string
		after    bool
		attempts journal.Attempts
		entries  entries
		want     promises.Kind
	}{
		{"rows of missed slots", false, nil, entries{row(1, 2, 0), row(1, 2, 1)}, ""},
		{"whole runs missed", false, nil, entries{row(1, 2, -1)}, ""},
		{"lost before it began", false, nil, entries{row(1, 2, 0), entry(1, 1, "lost"), entry(2, 1, "missed")}, ""},
		{"a slot is nowhere", false, nil, entries{entry(2, -1, "missed")}, promises.Unaccounted},
		{"a shard is nowhere", false, nil, entries{row(1, 2, 0)}, promises.Unaccounted},
		{"a failure that no command saw", false, nil, entries{row(1, 2, 0), entry(1, 1, "failed"), entry(2, 1, "missed")}, promises.Unaccounted},
		{"a start has no result", false, journal.Attempts{acted(1, 1, 5, 6)}, entries{row(1, 2, 0), entry(2, 1, "missed")}, promises.Unaccounted},
		{"after never ran", true, nil, entries{row(1, 2, -1)}, promises.Unaccounted},
		{"missed, though it ran", false, journal.Attempts{acted(1, 1, 5, 6)}, entries{row(1, 2, 0), row(1, 2, 1), entry(1, 1, "ok")}, promises.Untrue},
		{"ok, though it was cut off", false, journal.Attempts{acted(1, 1, 5, 6, cutOff)}, entries{row(1, 2, 0), entry(1, 1, "ok"), entry(2, 1, "missed")}, promises.Untrue},
	} {
		t.Run(c.name, func(t *testing.T) {
			attempts := append(journal.Attempts{acted(0, 0, 1, 2), acted(0, 1, 3, 4)}, c.attempts...)
			all := append(entries{entry(0, 0, "ok"), entry(0, 1, "ok")}, c.entries...)
			expect(t, promises.Account(attempts, all, promises.Jobs{"j": {Every: time.Second, After: c.after}}, at(2)), c.want)
		})
	}
}

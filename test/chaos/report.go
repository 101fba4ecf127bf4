package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"ejd/internal/rig/journal"
	"ejd/internal/rig/promises"
	"ejd/pkg/history"
)

const shownOfEachKind = 5

func report(out io.Writer, records []*record, took time.Duration, attempts journal.Attempts, entries []history.Entry, violations []promises.Violation) {
	counts, times := map[string]int{}, map[string][]time.Duration{}
	shards := journal.Group(attempts.Of(longJob), func(a journal.Attempt) int { return a.Shard })
	for _, r := range records {
		counts[r.kind]++
		times[r.kind] = append(times[r.kind], takeovers(r, records, shards)...)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFAULT\tDONE\tTAKEOVERS\tMEDIAN\t90%\tSLOWEST")
	for _, name := range kindNames() {
		fmt.Fprintf(table, "%s\t%d\t%d", name, counts[name], len(times[name]))
		slices.Sort(times[name])
		for _, percent := range []int{50, 90, 100} {
			if n := len(times[name]); n > 0 {
				fmt.Fprintf(table, "\t%s", times[name][(n*percent+99)/100-1].Round(time.Millisecond))
			} else {
				fmt.Fprint(table, "\t-")
			}
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush()

	results := map[string]int64{}
	for _, e := range entries {
		results[e.Result] += max(e.Count, 1)
	}
	fmt.Fprintf(out, "\n%d faults in %s. The commands wrote %d starts and %d ends.\nHistory has %d ok, %d failed, %d lost and %d missed.\n",
		len(records), took.Round(time.Second), len(attempts), len(attempts.Finished()), results["ok"], results["failed"], results["lost"], results["missed"])

	byKind := map[promises.Kind]int{}
	for _, v := range violations {
		if byKind[v.Kind]++; byKind[v.Kind] <= shownOfEachKind {
			fmt.Fprintf(out, "\n%s\n", v)
			showFaultsAround(out, v, records)
		}
	}
	fmt.Fprintf(out, "\n%d violations\n", len(violations))
	for kind, n := range byKind {
		fmt.Fprintf(out, "  %s: %d\n", kind, n)
	}
}

// takeovers times, from the beginning of a fault, the heirs of what its victim was running.
// An attempt that lived on until its host's next fault belongs to that one.
func takeovers(r *record, records []*record, shards map[int]journal.Attempts) []time.Duration {
	var times []time.Duration
	for _, list := range shards {
		for i := 1; i < len(list); i++ {
			old, heir := list[i-1], list[i]
			if old.Agent != r.agent || heir.Cause != "failover" || heir.RunID != old.RunID || !heir.Started.After(r.began) {
				continue
			}
			// Heartbeats are this far apart at the most.
			silent := old.LastAct.Add(100 * time.Millisecond)
			if old.Started.Before(r.began) && r.began.Before(silent) && old.LastAct.Before(r.ended) && !slices.ContainsFunc(records, func(later *record) bool {
				return later.agent == r.agent && later.began.After(r.began) && later.began.Before(silent)
			}) {
				times = append(times, heir.Started.Sub(r.began))
			}
		}
	}
	return times
}

func showFaultsAround(out io.Writer, v promises.Violation, records []*record) {
	const clock = "15:04:05.000"
	for _, r := range records {
		if r.began.Before(v.At.Add(2*time.Second)) && r.ended.After(v.At.Add(-3*time.Second)) {
			fmt.Fprintf(out, "      during %s %s, %s to %s\n", r.kind, r.agent, r.began.Format(clock), r.ended.Format(clock))
		}
	}
}

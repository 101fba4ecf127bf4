package alert

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"ejd/pkg/display"
	"ejd/pkg/history"
	"ejd/pkg/notify"
	"ejd/pkg/shard"
)

const (
	// maxNames is how many of a group a message names.
	maxNames = 20
	// maxSingles is how many agents or unrunnable jobs at once each get a message.
	maxSingles = 3
)

// group stands where a job's name would. No name has a space, so it cannot be taken for one.
func group(n int) string { return "a group of " + display.Count(n, "job") }

// listed names the first of n things.
func listed(n int, names []string) string {
	names = names[:min(len(names), maxNames)]
	if n > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), n-len(names))
	}
	return strings.Join(names, ", ")
}

// aboutJobs tells of n jobs, of which names are the first.
func aboutJobs(event notify.Event, n int, names []string) notify.Message {
	m := notify.Message{Event: event, Job: group(n), Reason: listed(n, names), Command: "ejd status"}
	if event == notify.RunFailed || event == notify.SlotsMissed {
		m.Command = "ejd history --failed"
	}
	if n == 1 && len(names) == 1 {
		m.Job, m.Reason, m.Command = names[0], "", m.Command+" "+names[0]
	}
	return m
}

// batches gives each name by itself or, if there are many, all together.
func batches(names []string) [][]string {
	if len(names) > maxSingles {
		return [][]string{names}
	}
	return slices.Collect(slices.Chunk(names, 1))
}

func aboutAgents(event notify.Event, names []string, reason string) notify.Message {
	m := notify.Message{Event: event, Agent: names[0], Reason: reason, Command: "ejd status"}
	if len(names) > 1 {
		m.Agent, m.Reason = fmt.Sprintf("group of %d", len(names)), listed(len(names), names)
	}
	return m
}

// failures gives the last attempt of each shard and step of a run, where that failed: steps and shards in order.
func failures(entries []history.Entry) []history.Entry {
	last := map[history.Key]history.Entry{}
	for _, e := range entries {
		part := e.Key()
		part.Attempt = 0
		if was, seen := last[part]; !seen || e.Attempt > was.Attempt {
			last[part] = e
		}
	}
	var failed []history.Entry
	for _, e := range last {
		if failure(&e) {
			failed = append(failed, e)
		}
	}
	// after fails mostly because a shard has, so it comes last.
	place := func(e *history.Entry) int {
		return slices.Index([]shard.Step{shard.Before, "", shard.After}, shard.Step(e.Step))
	}
	slices.SortFunc(failed, func(a, b history.Entry) int {
		return cmp.Or(cmp.Compare(place(&a), place(&b)), cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Host, b.Host))
	})
	return failed
}

// aboutRun tells of a trouble. entries are the shards and steps to name, and are not empty.
func aboutRun(t *trouble, entries []history.Entry) notify.Message {
	first := &entries[0]
	// The id is the trouble's, so that a receiver can drop the repeat that a crash may cause.
	sum := sha256.Sum256([]byte(first.Job + " " + t.id()))
	m := notify.Message{
		ID: fmt.Sprintf("%x", sum[:12]), Event: t.event, Job: first.Job, RunID: first.RunID, ScheduledAt: first.ScheduledAt, Total: first.Total,
	}
	switch t.event {
	case notify.SlotsMissed:
		m.Missed, m.Reason, m.Command = t.missed(), first.Reason, "ejd history --failed "+first.Job
	case notify.Overrun:
		m.Reason, m.Command = first.Reason, "ejd status "+first.Job
	default:
		m.Result, m.Command = first.Result, logsCommand(first)
		for i := range entries {
			e := &entries[i]
			m.Shards = append(m.Shards, notify.Shard{Index: e.Shard, Step: e.Step, Agent: e.Agent, Result: e.Result, ExitCode: e.ExitCode, Reason: e.Reason})
		}
	}
	return m
}

func logsCommand(e *history.Entry) string {
	command := fmt.Sprintf("ejd logs %s --run %s", e.Job, e.RunID)
	switch {
	case e.Host != "":
		return command + " --agent " + e.Host
	case e.Shard >= 0:
		return fmt.Sprintf("%s --shard %d", command, e.Shard)
	}
	return command
}

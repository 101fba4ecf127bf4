package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// maxUnsaved bounds what is kept in memory while the disk refuses it.
const maxUnsaved = 2000

// saver writes to the history off the loop. What the disk refuses, it tries again.
type saver struct {
	a       *Agent
	batches chan history.Batch // the machine has one Save on its way at a time
}

func newSaver(a *Agent) *saver { return &saver{a, make(chan history.Batch, 1)} }

func (s *saver) save(batch history.Batch) { s.batches <- batch }

func (s *saver) run(ctx context.Context) {
	var unsaved history.Batch
	var retry <-chan time.Time
	for {
		var batch *history.Batch
		select {
		case <-ctx.Done():
			return
		case <-retry:
		case next := <-s.batches:
			batch, unsaved = &next, join(unsaved, next)
		}
		if err := s.a.store.Save(unsaved); err == nil {
			unsaved, retry = history.Batch{}, nil
		} else {
			if retry == nil {
				s.a.log.Error("cannot write the history; keeping its latest entries in memory, and trying again", "error", err)
			}
			unsaved.Entries, retry = unsaved.Entries[max(0, len(unsaved.Entries)-maxUnsaved):], time.After(time.Second)
		}
		if batch != nil {
			s.a.inbox.post(s.a.machine.Saved)
			s.report(batch.Entries)
		}
	}
}

func join(earlier, later history.Batch) history.Batch {
	if earlier.Memory != nil {
		maps.Copy(earlier.Memory, later.Memory)
		later.Memory = earlier.Memory
	}
	later.Entries = slices.Insert(later.Entries, 0, earlier.Entries...)
	return later
}

func (s *saver) report(saved []history.Saved) {
	entries := make([]history.Entry, len(saved))
	for i := range saved {
		entries[i] = saved[i].Entry
		logEntry(s.a.log, &entries[i])
	}
	if tell := s.a.options.OnEntries; tell != nil && len(entries) > 0 {
		tell(entries)
	}
}

// batch adds to the machine's outcomes what the warden knows of them.
func (a *Agent) batch(save *shard.Save) history.Batch {
	a.unsavedOutput = 0
	batch := history.Batch{Memory: save.Memory, Entries: make([]history.Saved, len(save.Entries))}
	for i, e := range save.Entries {
		saved := &batch.Entries[i]
		saved.Entry = Entry(e.Job, e.Key, e.Outcome)
		t := a.trees[e.Process]
		if t == nil {
			continue
		}
		delete(a.trees, e.Process)
		saved.Output, saved.OutputFile, saved.OutputSize = t.ending.Output, t.ending.OutputFile, t.ending.OutputSize
		saved.Reason = t.ending.ReasonGiven(saved.Reason)
		zone := saved.ScheduledAt.Location()
		if saved.EndedAt = t.ending.Ended.In(zone); saved.StartedAt != nil {
			saved.StartedAt = new(t.ending.Started.In(zone))
		}
	}
	return batch
}

// Entry gives an outcome on one of a job's records as the history has it.
func Entry(job string, key shard.Key, o *shard.Outcome) history.Entry {
	e := history.Entry{
		Job: job, RunID: o.ID, Shard: key.Index(), Step: string(o.Step), Host: key.Host(), Total: o.Total,
		Attempt: o.Number, Agent: o.Agent, Cause: string(o.Cause), Token: o.Token, ScheduledAt: o.Slot.In(o.Zone), Count: o.Count,
		EndedAt: o.Ended.In(o.Zone), Result: string(o.Result), ExitCode: o.ExitCode, Reason: o.Reason, Final: !o.Again,
	}
	if o.Count > 0 {
		e.FirstAt = o.First.In(o.Zone)
	}
	if o.Started != 0 {
		e.StartedAt = new(o.Started.In(o.Zone))
	}
	return e
}

package cluster

import (
	"fmt"
	"slices"
	"testing"

	"ejd/pkg/history"
	"ejd/pkg/job"
	"ejd/pkg/shard"
)

func TestVerdictOfATriggeredRun(t *testing.T) {
	const id, seq = "run-1", 5
	this, later := shard.Run{ID: id}, shard.Run{ID: "run-2"}
	ended := func(index, attempt int, result shard.Result) history.Entry {
		return history.Entry{Job: "j", RunID: id, Shard: index, Attempt: attempt, Result: string(result), Final: true}
	}
	step := func(name shard.Step, result shard.Result) history.Entry {
		e := ended(-1, 1, result)
		e.Step = string(name)
		return e
	}
	passed := shard.Record{Gen: 1, Trigger: seq, Last: &shard.Outcome{Run: later, Result: shard.Failed}}
	with := func(change func(*shard.Record)) shard.Record {
		r := passed
		change(&r)
		return r
	}
	plain, steps := job.Shape{Shards: 2}, job.Shape{Shards: 2, InStep: true, Before: true, After: true}
	both := []history.Entry{ended(0, 1, shard.OK), ended(1, 1, shard.OK)}

	for name, c := range map[string]struct {
		shape   job.Shape
		record  shard.Record // of shard 1, or of the gate; the others have passed the run
		entries []history.Entry
		want    string
	}{
		"a later run has failed since": {plain, passed, both, "done ok 2/2"},
		"one shard has yet to take it": {plain, shard.Record{Gen: 1}, both[:1], "1/2"},
		"one shard runs":               {plain, with(func(r *shard.Record) { r.Claim = &shard.Claim{Attempt: shard.Attempt{Run: this, Number: 1}} }), both[:1], "1/2"},
		"a retry waits": {
			plain, with(func(r *shard.Record) { r.Next = &shard.Attempt{Run: this, Number: 2} }),
			[]history.Entry{both[0], ended(1, 1, shard.Failed)}, "1/2",
		},
		"a failover mended it": {plain, passed, []history.Entry{ended(1, 2, shard.OK), ended(1, 1, shard.Lost), both[0]}, "done ok 2/2"},
		"one shard failed":     {plain, passed, []history.Entry{both[0], ended(1, 1, shard.Failed)}, "done 1/2"},
		"a result is unknown":  {plain, passed, both[:1], "done 1/2"},
		"only the record has a result": {
			plain, with(func(r *shard.Record) { r.Last = &shard.Outcome{Run: this, Number: 1, Result: shard.OK} }), both[:1], "done ok 2/2",
		},
		"the gate is open": {
			steps, with(func(r *shard.Record) { r.Gate = &shard.Gate{Open: &shard.Opening{Attempt: shard.Attempt{Run: this}}} }),
			append(both, step(shard.Before, shard.OK)), "2/2",
		},
		"after failed":  {steps, passed, append(both, step(shard.Before, shard.OK), step(shard.After, shard.Failed)), "done 2/2"},
		"all steps ok":  {steps, passed, append(both, step(shard.Before, shard.OK), step(shard.After, shard.OK)), "done ok 2/2"},
		"before failed": {steps, passed, []history.Entry{step(shard.Before, shard.Failed), ended(0, 1, shard.Missed), ended(1, 1, shard.Missed)}, "done 0/2"},
	} {
		p := &progress{
			node:    &shard.Job{Gen: 1, Spec: job.Spec{Shape: c.shape, Timezone: "UTC"}, Triggers: []shard.Trigger{{Seq: seq, Run: this}}},
			records: map[shard.Key]*shard.Record{"0": &passed, "1": &c.record},
		}
		if c.shape.InStep {
			p.records["1"], p.records[shard.GateKey] = &passed, &c.record
		}
		for key, r := range p.records {
			p.sightings = append(p.sightings, Sight(&shard.Holding{Key: key, Record: r}))
		}
		run := p.describe("j", id, &History{Entries: slices.Clone(c.entries)})
		got := fmt.Sprintf("%d/%d", run.Succeeded, run.Total)
		if run.OK {
			got = "ok " + got
		}
		if run.Done {
			got = "done " + got
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARunWithNoTriggerIsOKOnlyIfAllOfItIsKnown(t *testing.T) {
	const slot shard.Time = 1000
	ok := func(index int, host string) history.Entry {
		return history.Entry{RunID: "run", Shard: index, Host: host, Total: 2, Attempt: 1, ScheduledAt: slot.Std(), Result: string(shard.OK), Final: true}
	}
	away, first, both := []Absence{{Agent: "b"}}, []history.Entry{ok(0, "")}, []history.Entry{ok(0, ""), ok(1, "")}
	scheduled := ok(0, "")
	scheduled.Cause = string(shard.BySchedule)
	paused := func(from, until shard.Time) progress {
		return progress{node: &shard.Job{Pauses: []shard.Pause{{Shard: 1, From: from, Until: until}}}}
	}
	hostAt := func(cursor shard.Time) progress {
		return progress{sightings: []Sighting{{Key: shard.HostKey("b"), Cursor: cursor}}}
	}
	for name, c := range map[string]struct {
		progress
		past  History
		ok    bool
		total int
	}{
		"a shard's result is away":        {progress{}, History{first, away}, false, 2},
		"all results are here":            {progress{}, History{both, away}, true, 2},
		"its agent was forgotten":         {progress{}, History{[]history.Entry{scheduled}, nil}, false, 2},
		"an old trigger of one shard":     {progress{}, History{first, nil}, true, 1},
		"the shard was disabled then":     {paused(slot-1, slot+1), History{first, away}, true, 1},
		"the shard was disabled later":    {paused(slot+1, 0), History{first, away}, false, 2},
		"the result of after is away":     {progress{node: &shard.Job{Spec: job.Spec{Shape: job.Shape{After: true}}}}, History{both, away}, false, 2},
		"a host took part, and then left": {hostAt(slot + 1), History{[]history.Entry{ok(0, "a")}, away}, false, 2},
		"a host had left before":          {hostAt(slot - 1), History{[]history.Entry{ok(0, "a")}, away}, true, 1},
	} {
		if run := c.describe("j", "run", &c.past); run.OK != c.ok || run.Total != c.total || (run.Why == "") != c.ok {
			t.Errorf("%s: ok is %v for %d shards, because %q", name, run.OK, run.Total, run.Why)
		}
	}
}

func TestLatestRun(t *testing.T) {
	started := func(id string, at shard.Time) history.Entry {
		return history.Entry{RunID: id, StartedAt: new(at.Std())}
	}
	missed := history.Entry{RunID: "missed", Result: string(shard.Missed), EndedAt: shard.Time(900).Std()}
	running := []Sighting{{Claim: &Brief{RunID: "running", Begun: 200}}}
	queued := &shard.Job{Triggers: []shard.Trigger{{Seq: 300, Run: shard.Run{ID: "queued"}}}}
	idle := map[shard.Key]*shard.Record{"0": {}}
	for i, c := range []struct {
		progress
		recent []history.Entry
		want   string
	}{
		{progress{}, nil, ""},
		{progress{}, []history.Entry{missed}, "missed"},
		{progress{}, []history.Entry{missed, started("straggler", 50), started("ended", 100)}, "ended"},
		{progress{sightings: running}, []history.Entry{started("ended", 100)}, "running"},
		{progress{sightings: running}, []history.Entry{started("overtook it", 250)}, "overtook it"},
		{progress{node: queued, records: idle}, []history.Entry{started("ended", 100)}, "queued"},
		{progress{node: queued, records: idle, sightings: running}, nil, "running"},
	} {
		if got := c.latest(c.recent); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}

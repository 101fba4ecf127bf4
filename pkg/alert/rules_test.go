package alert

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/pkg/history"
	"ejd/pkg/job"
	"ejd/pkg/notify"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

const start shard.Time = 1_800_000_000_000

func at(d time.Duration) shard.Time { return start.Add(d) }

func failedAt(d time.Duration) *trouble {
	e := history.Entry{Job: "j", RunID: d.String(), Result: "failed", Final: true, Token: 1}
	return &trouble{event: notify.RunFailed, entries: []history.Entry{e}, seen: at(d), earliest: at(d), latest: at(d)}
}

func TestWhichEntriesAreNews(t *testing.T) {
	for name, test := range map[string]struct {
		entry history.Entry
		want  notify.Event
	}{
		"ok":                      {history.Entry{Result: "ok", Final: true}, ""},
		"failed":                  {history.Entry{Result: "failed", Final: true}, notify.RunFailed},
		"timed out":               {history.Entry{Result: "timeout", Final: true}, notify.RunFailed},
		"lost":                    {history.Entry{Result: "lost", Final: true}, notify.RunFailed},
		"a retry follows":         {history.Entry{Result: "failed"}, ""},
		"a failover follows":      {history.Entry{Result: "lost"}, ""},
		"stopped":                 {history.Entry{Result: "stopped", Final: true}, ""},
		"missed slots":            {history.Entry{Result: "missed", Final: true, Count: 3}, notify.SlotsMissed},
		"before did not succeed":  {history.Entry{Result: "missed", Final: true}, ""},
		"disabled as it came due": {history.Entry{Result: "missed", Final: true, Count: 1, Reason: "it was disabled before it could start"}, ""},
	} {
		if got := eventOf(&test.entry); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// Each case is a job that runs once a period, seen by two agents and a leader.
func TestWhatAStoryTells(t *testing.T) {
	for name, test := range map[string]struct {
		period, length time.Duration
		fails          func(run int) bool
		want           string
	}{
		"one failure": {time.Minute, time.Hour, func(run int) bool { return run == 1 }, "1m0s failed, 2m0s recovered"},
		"every second": {time.Second, 6 * time.Hour, func(int) bool { return true },
			"0s failed, 10m0s failed+599, 1h10m0s failed+3599, 5h10m0s failed+14399"},
		"every night": {24 * time.Hour, 72 * time.Hour, func(int) bool { return true }, "0s failed, 24h0m0s failed, 48h0m0s failed"},
		"flapping": {time.Second, 15 * time.Minute, func(run int) bool { return run%2 == 0 && run < 100 },
			"0s failed, 1s recovered, 2s failed, 3s recovered, 4s failed, 2m38s recovered+47"},
		"flapping is forgiven": {3 * time.Hour, 24 * time.Hour, func(run int) bool { return run%4 == 0 },
			"0s failed, 3h0m0s recovered, 12h0m0s failed, 15h0m0s recovered"},
	} {
		var s story
		var got []string
		say := func(d time.Duration, what string, heldBack int) {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s+%d", d, what, heldBack), "+0"))
		}
		for run, d := 0, time.Duration(0); d < test.length; run, d = run+1, d+test.period {
			if !test.fails(run) {
				if s.Ill && s.mayRecover(at(d)) {
					say(d, "recovered", s.end(at(d), at(d)))
				}
				continue
			}
			for _, agent := range []string{"a", "b"} {
				tr := failedAt(d)
				f := s.judge(tr, agent, true, at(d))
				if s.record(tr, f, agent, at(d)); f == told {
					say(d, "failed", s.find(tr).HeldBack)
				}
			}
		}
		if strings.Join(got, ", ") != test.want || len(s.Known) > maxKnown {
			t.Errorf("%s: got %v, knowing %d runs", name, got, len(s.Known))
		}
	}
}

func TestTheFateOfATrouble(t *testing.T) {
	first, overrun := failedAt(0), failedAt(time.Second)
	overrun.event = notify.Overrun
	for name, test := range map[string]struct {
		then       func(*story)
		trouble    *trouble
		agent      string
		affordable bool
		want       fate
	}{
		"the same run, elsewhere":          {nil, first, "b", true, ignored},
		"the teller has restarted":         {nil, first, "a", true, resumed},
		"another event is not hidden":      {nil, overrun, "a", true, told},
		"a reminder":                       {nil, failedAt(time.Hour), "a", true, told},
		"a reminder past the budget":       {nil, failedAt(time.Hour), "a", false, held},
		"a late report, after recovery":    {func(s *story) { s.end(at(time.Minute), at(time.Minute)) }, failedAt(time.Second), "a", true, ignored},
		"a new failure, after recovery":    {func(s *story) { s.end(at(time.Minute), at(time.Minute)) }, failedAt(2 * time.Minute), "a", true, told},
		"older than all that is known":     {func(s *story) { s.Horizon = at(time.Minute) }, failedAt(time.Second), "a", true, ignored},
		"a wrong clock silences no future": {func(s *story) { s.Horizon = at(1000 * time.Hour) }, failedAt(time.Hour), "a", true, told},
	} {
		var s story
		if s.record(first, told, "a", start); test.then != nil {
			test.then(&s)
		}
		if got := s.judge(test.trouble, test.agent, test.affordable, test.trouble.latest.Add(time.Minute)); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestAnOutageOfEveryJobIsOneMessageEachWay(t *testing.T) {
	troubles := map[string][]trouble{}
	for i := range job.MaxJobs {
		troubles[fmt.Sprintf("job-with-a-long-name-%05d", i)] = []trouble{*failedAt(0)}
	}
	var d docket
	for share := range slices.Chunk(slices.Sorted(maps.Keys(troubles)), 400) {
		single, folded := d.sort(share, start)
		if len(single) > 0 {
			t.Fatalf("%d jobs would each get a message", len(single))
		}
		d.fold(folded, troubles, func(string) []string { return []string{"ops"} }, start)
	}
	if data, _ := json.Marshal(&d); len(data) > registry.MaxBatch/2 {
		t.Errorf("the docket takes %d bytes", len(data))
	}
	if early, got := d.flush(start), d.flush(at(foldTime)); len(early) != 0 || len(got) != 1 || got[0].Summary() != "[ejd] a group of 20000 jobs failed" {
		t.Errorf("got %+v, then %+v", early, got)
	}
	for _, name := range d.owed() {
		d.release(name, true)
	}
	if got := d.flush(at(time.Minute)); len(got) != 1 || got[0].Event != notify.Recovered || !strings.Contains(got[0].Reason, "not followed") {
		t.Errorf("got %+v", got)
	}
	if !d.idle(at(time.Minute + forgiven)) {
		t.Errorf("%+v is left", d)
	}
}

func TestJobsThatFailOneByOneAreFoldedPastTheBudget(t *testing.T) {
	var d docket
	var singles, groups int
	for i := range 3600 {
		name, now := fmt.Sprint("j", i), at(time.Duration(i)*time.Second)
		single, folded := d.sort([]string{name}, now)
		if singles += len(single); len(single) > 0 {
			d.admit(name, []string{"ops"}, now)
		}
		d.fold(folded, map[string][]trouble{name: {*failedAt(time.Duration(i) * time.Second)}}, func(string) []string { return []string{"ops"} }, now)
		groups += len(d.flush(now))
	}
	if singles != burst+59 || groups != 6 {
		t.Errorf("%d messages of single jobs and %d of groups in an hour", singles, groups)
	}
}

func TestARollBelievesWhatLasts(t *testing.T) {
	var r roll
	c := caller{grace: 3 * time.Second}
	const long = "a-name-that-is-kept-as-a-digest"
	for _, step := range []struct {
		second     int
		ill        map[string]bool
		fell, rose string
	}{
		{0, map[string]bool{long: true, "b": true}, "", ""},
		{2, map[string]bool{long: true, "b": false}, "", ""}, // b restarted quickly
		{3, map[string]bool{long: true, "b": true}, long, ""},
		{6, map[string]bool{long: true, "b": true}, "b", ""},
		{7, map[string]bool{long: false}, "", long}, // b was forgotten
		{8, map[string]bool{long: true, "b": false}, "", ""},
		{11, map[string]bool{long: true}, long, ""},
		{12, map[string]bool{long: false}, "", long},
		{13, map[string]bool{long: true}, "", ""},
		{16, map[string]bool{long: true}, long, ""},
		{17, map[string]bool{long: false}, "", ""}, // it flaps, so good news waits
		{18, map[string]bool{long: true}, "", ""},
		{19, map[string]bool{long: false}, "", ""},
		{79, map[string]bool{long: false}, "", long},
	} {
		found := c.call(&r, step.ill, at(time.Duration(step.second)*time.Second))
		if strings.Join(found.fell, " ") != step.fell || strings.Join(found.rose, " ") != step.rose {
			t.Errorf("at %d s: got %+v", step.second, found)
		}
	}
}

func TestWhichStartsFollowACrash(t *testing.T) {
	for before, want := range map[string]int{"": 0, "this life": 0, "another life": 1} {
		n := notes{Life: before}
		if n.begin("this life", start); n.Crashes.Untold != want {
			t.Errorf("after %q: got %+v", before, n.Crashes)
		}
	}
	c := crashes{Untold: 1, Back: start}
	for name, test := range map[string]struct {
		vanished roll
		want     bool
	}{
		"the leader missed it":       {roll{Ill: []string{"b"}, flaps: flaps{Recovered: at(-time.Minute)}}, false},
		"it was said to be gone":     {roll{Ill: []string{"a"}}, true},
		"its return was told of too": {roll{flaps: flaps{Recovered: at(time.Second)}}, true},
	} {
		if got := c.announced(&test.vanished, "a"); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestACrashLoopFloodsNobody(t *testing.T) {
	n := notes{Life: "first"}
	var got []string
	crash := func(d time.Duration, affordable bool) {
		n.begin(d.String(), at(d))
		if heldBack, news := n.Crashes.settle(affordable, at(d)); news {
			got = append(got, fmt.Sprint(d, "+", heldBack))
		}
	}
	for d := time.Duration(0); d <= 70*time.Minute; d += 10 * time.Second {
		crash(d, true)
	}
	crash(24*time.Hour, false)
	crash(25*time.Hour, true)
	crash(25*time.Hour+10*time.Minute, true)
	if want := "0s+0 10m0s+59 1h10m0s+359 25h0m0s+1 25h10m0s+0"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestVerdictsFromRecords(t *testing.T) {
	plain := &shard.Job{Gen: 1, Spec: job.Spec{Schedule: "@every 10s", Shape: job.Shape{Shards: 2}}}
	halfDisabled, inStep, triggered := *plain, *plain, *plain
	halfDisabled.Pauses = []shard.Pause{{Shard: 1}}
	inStep.Spec.Shape.InStep = true
	triggered.Triggers = []shard.Trigger{{Seq: 1, Run: shard.Run{ID: "10"}}}
	run := func(slot shard.Time) shard.Run { return shard.Run{ID: fmt.Sprint(slot), Slot: slot} }
	ended := func(slot shard.Time, result shard.Result) *shard.Record {
		return &shard.Record{Gen: 1, Cursor: slot, Last: &shard.Outcome{Run: run(slot), Result: result, Started: slot}}
	}
	running := func(slot shard.Time, r *shard.Record) *shard.Record {
		r.Cursor, r.Claim = slot, &shard.Claim{Attempt: shard.Attempt{Run: run(slot)}, Token: 1}
		return r
	}
	gate := func(g shard.Gate) *shard.Record { return &shard.Record{Gen: 1, Idle: 21, Gate: &g} }
	pair := func(first, second *shard.Record) records { return records{"0": first, "1": second} }
	ok, bad := shard.OK, shard.Failed
	triggerTaken := ended(10, bad)
	triggerTaken.Trigger = 1
	retried := ended(10, ok)
	retried.Last.Started = 15

	// Shard 0 failed slot 10, at 11.
	for name, test := range map[string]struct {
		node      *shard.Job
		all       records
		straggler shard.Key
		recovered bool
	}{
		"all have ended":             {plain, pair(ended(10, bad), ended(10, ok)), "", false},
		"one still runs":             {plain, pair(ended(10, bad), running(10, ended(0, ok))), "1", false},
		"one has yet to begin":       {plain, pair(ended(10, bad), ended(0, ok)), "1", false},
		"one is disabled":            {&halfDisabled, pair(ended(10, bad), ended(0, ok)), "", false},
		"a trigger is not yet taken": {&triggered, pair(triggerTaken, ended(10, ok)), "1", false},
		"after still runs":           {&inStep, records{"0": ended(10, bad), "run": gate(shard.Gate{Open: &shard.Opening{Attempt: shard.Attempt{Run: run(10)}}})}, "run", false},
		"the next run is ok":         {plain, pair(ended(20, ok), running(30, ended(20, ok))), "", true},
		"it is ok on one so far":     {plain, pair(ended(20, ok), running(20, ended(10, ok))), "", false},
		"one has yet to begin it":    {plain, pair(ended(20, ok), ended(10, ok)), "", false},
		"it fails on the other":      {plain, pair(ended(20, ok), ended(20, bad)), "", false},
		"it was stopped":             {plain, pair(ended(20, ok), ended(20, shard.Stopped)), "", false},
		"the bad shard is disabled":  {&halfDisabled, pair(ended(20, ok), ended(10, bad)), "", true},
		"an operator's retry is ok":  {plain, pair(retried, ended(10, ok)), "", true},
		"its gate closed ok":         {&inStep, records{"0": ended(20, ok), "run": gate(shard.Gate{Log: []shard.Closing{{Result: ok}}})}, "", true},
		"its after failed":           {&inStep, records{"0": ended(20, ok), "run": gate(shard.Gate{Log: []shard.Closing{{Result: bad}}})}, "", false},
	} {
		proof, _ := recovery(test.node, test.all, 11)
		if got := straggler(test.node, test.all, "10", 10); got != test.straggler || (proof != nil) != test.recovered {
			t.Errorf("%s: the straggler is %q, and the proof %+v", name, got, proof)
		}
	}

	lost := &trouble{entries: []history.Entry{{RunID: "10", Result: "lost", Token: 1}}}
	for name, test := range map[string]struct {
		record *shard.Record
		want   bool
	}{
		"it stands":        {ended(10, shard.Lost), false},
		"it resumed":       {running(10, ended(10, shard.Lost)), true},
		"it was amended":   {ended(10, ok), true},
		"a later run's ok": {ended(20, ok), false},
	} {
		if got := overturned(lost, records{"0": test.record}); got != test.want {
			t.Errorf("a loss, when %s: got %v", name, got)
		}
	}
}

func TestTheBookmarkStaysBehindWhatIsUntold(t *testing.T) {
	b := newBacklog()
	if next, behind := b.bookmark(start, at(time.Hour)); next != start || behind {
		t.Errorf("with no trouble it moved to %d", next)
	}
	for i := range 1000 {
		b.add(notify.RunFailed, &history.Entry{Job: "j", RunID: fmt.Sprint(i), Result: "failed", EndedAt: at(time.Minute).Std()}, at(time.Minute))
	}
	waiting := b.ripe(at(time.Hour))["j"]
	if next, behind := b.bookmark(start, at(time.Hour)); next != at(time.Minute) || !behind || len(waiting) != maxTroubles {
		t.Errorf("with %d troubles it moved to %d", len(waiting), next)
	}
	b.remove("j", waiting...)
	if next, behind := b.bookmark(at(time.Minute), at(time.Hour)); next <= at(time.Minute) || behind {
		t.Errorf("with all told it moved to %d", next)
	}
}

func TestAMemoThatCannotBeUsed(t *testing.T) {
	for content, kept := range map[string]bool{`{"form`: false, `{"format": 2, "bookmark": "new"}`: true} {
		path := filepath.Join(t.TempDir(), memoFile)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		m := openMemo(path, start)
		data, _ := os.ReadFile(path)
		if m.read().Bookmark != start || (string(data) == content) != kept || (len(m.problems()) == 1) != kept {
			t.Errorf("%s became %s, with the problems %q", content, data, m.problems())
		}
	}
}

package history

import (
	"encoding/json"
	"testing"
)

func recent(t *testing.T, n int, entries ...Saved) map[string][]RunSummary {
	t.Helper()
	s := open(t, Options{})
	save(t, s, entries...)
	answer, err := s.Recent(t.Context(), []string{"a", "idle"}, n)
	must(t, err)
	data, err := json.Marshal(answer) // as it travels between agents
	must(t, err)
	answer = nil
	must(t, json.Unmarshal(data, &answer))
	return answer
}

func TestRecentGivesTheLastRunsWhole(t *testing.T) {
	straggler := attempt("a", 10, 9, "ok")
	straggler.EndedAt = at(40)
	got := recent(t, 2, attempt("a", 10, 0, "ok"), attempt("a", 20, 0, "ok"), attempt("a", 30, 1, "failed"), straggler, attempt("b", 50, 0, "ok"))
	expect(t, "idle", got["idle"], []RunSummary{})
	if len(got["a"]) != 2 {
		t.Fatalf("got %+v", got)
	}
	last := got["a"][0]
	expect(t, "runs", []string{last.RunID, got["a"][1].RunID}, []string{"10", "30"})
	expect(t, "duration", last.EndedAt.Sub(last.StartedAt).String(), "30s")
	expect(t, "shards", []string{last.ShardResult(0), last.ShardResult(1), last.ShardResult(9), last.ShardResult(99)}, []string{"ok", "", "ok", ""})
	expect(t, "a failed shard", got["a"][1].ShardResult(1), "failed")
}

func TestMergeRecent(t *testing.T) {
	shard := func(index int, result string, changes ...func(*Entry)) Saved {
		e := attempt("a", 0, index, result)
		for _, change := range changes {
			change(&e.Entry)
		}
		return e
	}
	second := func(e *Entry) { e.Attempt = 2 }
	notFinal := func(e *Entry) { e.Final = false }
	after := func(e *Entry) { e.Step = "after" }
	on := func(host string) func(*Entry) { return func(e *Entry) { e.Host, e.Total = host, 1 } }
	twoOK := func(more ...Saved) []Saved { return append(more, shard(0, "ok"), shard(1, "ok")) }
	for _, c := range []struct {
		name       string
		one, other []Saved
		result     string
		counts     map[string]int
	}{
		{"shards spread over agents", twoOK(), []Saved{shard(2, "ok")}, "ok", map[string]int{"ok": 3}},
		{"a shard still to end", twoOK(), nil, Running, map[string]int{"ok": 2}},
		{"a retry to come", twoOK(), []Saved{shard(2, "failed", notFinal)}, Running, map[string]int{"ok": 2, "failed": 1}},
		{"retried elsewhere", twoOK(shard(2, "failed")), []Saved{shard(2, "ok", second)}, "ok", map[string]int{"ok": 3}},
		{"failed again", twoOK(shard(2, "failed")), []Saved{shard(2, "timeout", second)}, "timeout", map[string]int{"ok": 2, "timeout": 1}},
		{"taken for lost", twoOK(shard(2, "lost")), []Saved{shard(2, "stopped")}, "stopped", map[string]int{"ok": 2, "stopped": 1}},
		{"after failed", twoOK(shard(2, "ok")), []Saved{shard(-1, "failed", after)}, "failed", map[string]int{"ok": 3}},
		{"missed whole", []Saved{shard(-1, "missed")}, nil, "missed", map[string]int{}},
		{"every host", []Saved{shard(0, "ok", on("x"))}, []Saved{shard(0, "failed", on("y"))}, "failed", map[string]int{"ok": 1, "failed": 1}},
	} {
		one, other := recent(t, 5, c.one...), recent(t, 5, c.other...)
		runs := MergeRecent(5, one, other)["a"]
		if len(runs) != 1 {
			t.Fatalf("%s: got %+v", c.name, runs)
		}
		expect(t, c.name, runs[0].Result(), c.result)
		expect(t, c.name, runs[0].Counts(), c.counts)
		expect(t, c.name+", in any order and twice", MergeRecent(5, other, one, other)["a"][0].Counts(), c.counts)
	}
}

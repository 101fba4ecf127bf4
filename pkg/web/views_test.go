package web

import (
	"context"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

func second(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }

func jobOf(shards int) *cluster.JobStatus {
	j := &cluster.JobStatus{Name: "wide", Total: shards, State: cluster.Idle}
	for i := range shards {
		j.Shards = append(j.Shards, cluster.ShardStatus{Index: i, Owner: "a", State: cluster.Idle})
	}
	return j
}

// summaryOf is a run in which the first ok shards ended ok, but for those that failed.
func summaryOf(id string, at, total, ok int, failed ...int) history.RunSummary {
	run, bits := history.RunSummary{RunID: id, ScheduledAt: second(at), StartedAt: second(at), EndedAt: second(at + 1), Total: total}, new(big.Int)
	for i := range ok {
		if slices.Contains(failed, i) {
			run.Others = append(run.Others, history.Outcome{Shard: i, Attempt: 1, Result: "failed", Final: true})
		} else {
			bits.SetBit(bits, i, 1)
		}
	}
	run.OKShards = bits.Bytes()
	return run
}

func TestOneFailureAmongTenThousandShardsIsTwoClicksAway(t *testing.T) {
	j := jobOf(10000)
	runs := briefs(j, []history.RunSummary{summaryOf("r", 0, 10000, 10000, 7654)}, gridColumns, second(9))
	at := selection{job: j.Name}
	var labels []string
	for range 3 {
		g := newGrid(j, runs, at, nil)
		failed := slices.DeleteFunc(slices.Clone(g.Rows), func(row gridRow) bool { return row.Cells[len(row.Cells)-1].Mark != "failed" })
		if len(g.Rows) > gridRows || len(failed) != 1 {
			t.Fatalf("%+v has %d rows, of which %d failed", at, len(g.Rows), len(failed))
		}
		link, err := url.Parse(failed[0].Cells[len(failed[0].Cells)-1].URL)
		if err != nil {
			t.Fatal(err)
		}
		labels, at = append(labels, failed[0].Label), selectionOf(j.Name, link.Query())
	}
	if got := fmt.Sprint(labels, at.part); got != "[7500–7999 7650–7674 shard 7654]7654" {
		t.Errorf("the way down is %s", got)
	}
}

func TestARunOfSomeShardsDoesNotRunForEver(t *testing.T) {
	j := jobOf(3)
	j.State, j.Shards[2].Current = cluster.Running, &cluster.Current{RunID: "new", ScheduledAt: second(30), StartedAt: second(30)}
	past := []history.RunSummary{summaryOf("one shard", 20, 3, 1), summaryOf("bad", 10, 3, 3, 1), summaryOf("good", 0, 3, 3)}
	var marks []string
	for _, b := range briefs(j, past, 10, second(40)) {
		marks = append(marks, b.mark)
	}
	if got := strings.Join(marks, " "); got != "ok failed partial running" {
		t.Errorf("the runs are %s", got)
	}
}

func TestARunIsMarkedByTheClustersVerdict(t *testing.T) {
	attempt := func(shard int, result string) history.Entry {
		return history.Entry{Shard: shard, Total: 2, Result: result}
	}
	away := []cluster.Absence{{Agent: "b"}}
	for want, run := range map[string]cluster.Run{
		"waiting": {},
		"running": {Attempts: []history.Entry{attempt(0, "failed"), attempt(1, "")}},
		"ok":      {Done: true, OK: true, Total: 1, Absent: away, Attempts: []history.Entry{attempt(0, "ok")}},
		"partial": {Done: true, Total: 2, Absent: away, Attempts: []history.Entry{attempt(0, "failed"), attempt(0, "ok")}},
		"timeout": {Done: true, Total: 2, Attempts: []history.Entry{attempt(0, "timeout"), attempt(1, "stopped")}},
	} {
		if got := runMark(&run); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnAgentThatIsCutOffDoesNotCallItselfOffline(t *testing.T) {
	if got := agentRows(&cluster.Status{Partial: true, Agents: []cluster.AgentStatus{{Name: "a"}}})[0].State; got != "cut off" {
		t.Errorf("it is %s", got)
	}
}

func TestTheTimelineOfAWideRunShowsItsStragglerAndItsFailover(t *testing.T) {
	var attempts []history.Entry
	add := func(shard, number int, agent, cause, result string, from, to int) {
		attempts = append(attempts, history.Entry{
			Shard: shard, Attempt: number, Agent: agent, Cause: cause, Result: result, StartedAt: new(second(from)), EndedAt: second(to),
		})
	}
	for i := range 9998 {
		add(i, 1, "a", "schedule", "ok", 0, 10)
	}
	add(9998, 1, "a", "schedule", "ok", 0, 50)
	add(9999, 1, "b", "schedule", "lost", 0, 5)
	add(9999, 2, "c", "failover", "ok", 5, 15)
	var unusual []string
	rows := 0
	for _, l := range newTimeline(attempts, choose(attempts, selection{}), selection{}, second(99)).Lanes {
		for _, row := range l.Rows {
			if rows++; len(row.Notes) > 0 {
				unusual = append(unusual, fmt.Sprintf("%s: %s %v %.1f+%.1f", l.Agent, row.Label, row.Notes, row.From, row.Width))
			}
		}
	}
	want := []string{
		"a: shard 9998 [5× median] 0.0+1.0", "a: 9,986 more [9,986 ok] 0.0+0.2",
		"b: shard 9999 [lost] 0.0+0.1", "c: shard 9999 [failover] 0.1+0.2",
	}
	if !slices.Equal(unusual, want) || rows > timelineRows {
		t.Errorf("of %d rows, these have notes:\n%s", rows, strings.Join(unusual, "\n"))
	}
}

func TestTheGraphPutsEachJobAfterAllThatItNeeds(t *testing.T) {
	jobs := []cluster.JobStatus{
		{Name: "alone"}, {Name: "export"}, {Name: "clean", Needs: []string{"export"}}, {Name: "sibling", Needs: []string{"export"}},
		{Name: "report", Needs: []string{"clean", "export"}}, {Name: "hen", Needs: []string{"egg"}}, {Name: "egg", Needs: []string{"hen"}},
	}
	for name, want := range map[string]string{"alone": "", "clean": "export:0 clean:1 report:2", "hen": "egg:0 hen:0"} {
		var places []string
		if g := needsGraph(jobs, name); g != nil {
			for _, n := range g.Nodes {
				places = append(places, fmt.Sprint(n.Name, ":", n.X/(nodeWidth+columnGap)))
			}
		}
		if got := strings.Join(places, " "); got != want {
			t.Errorf("the graph of %s is %q, want %q", name, got, want)
		}
	}
}

func TestACostlyAnswerIsSharedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m memo[int]
		loads := 0
		expect := func(when, cacheControl string, want int) {
			r := httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header.Set("Cache-Control", cacheControl)
			got, _ := m.get(r, "key", func(context.Context) (int, error) {
				time.Sleep(100 * time.Millisecond)
				loads++
				return loads, nil
			})
			if got != want {
				t.Errorf("%s came answer %d, want %d", when, got, want)
			}
		}
		expect("at first", "", 1)
		time.Sleep(900 * time.Millisecond)
		expect("soon after", "", 1)
		expect("after an order", "no-cache", 2)
		time.Sleep(1100 * time.Millisecond)
		if synctest.Wait(); len(m.answers) > 0 {
			t.Error("an old answer still takes up memory")
		}
		expect("later", "", 3)
	})
}

func FuzzWindow(f *testing.F) {
	for _, text := range []string{"", "3-5", "5-3", "-1--2", "99999999999999999999-", "x"} {
		f.Add(text, uint16(10))
		f.Add(text, uint16(0))
	}
	f.Fuzz(func(t *testing.T, text string, total uint16) {
		if from, to := (selection{shards: text}).window(int(total)); from < 0 || to < from || to > int(total) || (to == from && total > 0) {
			t.Errorf("%q of %d shards gives %d to %d", text, total, from, to)
		}
	})
}

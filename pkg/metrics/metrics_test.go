package metrics

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/daemon"
	"ejd/pkg/history"
	"ejd/pkg/job"
	"ejd/pkg/shard"
)

// options are those of an agent whose files have the given jobs.
func options(tb testing.TB, jobs map[string]*job.Job) Options {
	dir := tb.TempDir()
	store, err := history.Open(history.Options{Dir: dir})
	rig.Check(tb, err)
	tb.Cleanup(func() { store.Close() })
	return Options{
		Dir: dir, Agent: "a", Release: "1", History: store, Now: time.Now, Logger: slog.New(slog.DiscardHandler),
		Health: func() daemon.Health {
			return daemon.Health{State: shard.State{Standing: shard.Standing{Published: true}}}
		},
		Jobs: func() map[string]*job.Job { return jobs },
	}
}

func scrape(m *Metrics) string {
	answer := httptest.NewRecorder()
	m.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

func expect(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no line %q in:\n%s", line, page)
		}
	}
}

// ending is a first attempt of the job j that started 2 ms late and took a second.
func ending(slot int64, index int, result string) history.Entry {
	scheduled := time.Unix(slot, 0)
	started := scheduled.Add(2 * time.Millisecond)
	return history.Entry{
		Job: "j", RunID: fmt.Sprint(slot), Shard: index, Attempt: 1, Cause: "schedule", Result: result, Final: true,
		ScheduledAt: scheduled, StartedAt: &started, EndedAt: started.Add(time.Second),
	}
}

func retry(e history.Entry) history.Entry {
	e.Attempt, e.Cause = 2, "retry"
	return e
}

func notFinal(e history.Entry) history.Entry {
	e.Final = false
	return e
}

func TestLastSuccessAndFailure(t *testing.T) {
	for name, test := range map[string]struct {
		entries []history.Entry
		want    marks
	}{
		"all shards ok":            {[]history.Entry{ending(10, 0, "ok"), ending(10, 1, "ok")}, marks{10, 0}},
		"a later shard fails":      {[]history.Entry{ending(10, 0, "ok"), ending(20, 0, "ok"), ending(20, 1, "failed")}, marks{10, 20}},
		"a later shard is ok":      {[]history.Entry{ending(20, 1, "timeout"), ending(20, 0, "ok")}, marks{0, 20}},
		"a shard is a run behind":  {[]history.Entry{ending(10, 0, "ok"), ending(20, 0, "ok"), ending(10, 1, "lost"), ending(20, 1, "lost")}, marks{0, 20}},
		"a retry is to come":       {[]history.Entry{ending(10, 0, "ok"), notFinal(ending(10, 1, "failed"))}, marks{}},
		"a retry mends it":         {[]history.Entry{ending(10, 1, "failed"), retry(ending(10, 1, "ok"))}, marks{10, 0}},
		"stopped is neither":       {[]history.Entry{ending(10, 0, "ok"), ending(20, 0, "stopped")}, marks{10, 0}},
		"a backfill moves nothing": {[]history.Entry{ending(20, 0, "ok"), ending(10, 0, "ok")}, marks{20, 0}},
		"long failing": {[]history.Entry{
			ending(1, 0, "ok"), ending(2, 0, "failed"), ending(3, 0, "failed"), ending(4, 0, "failed"), ending(5, 0, "failed"), ending(6, 0, "failed"),
		}, marks{1, 6}},
	} {
		var got tally
		for i := range test.entries {
			got.follow(&test.entries[i])
		}
		if got.marks() != test.want || len(got.runs) > openRuns {
			t.Errorf("%s: got %+v, want %+v", name, got.marks(), test.want)
		}
	}
}

func TestWhatIsCounted(t *testing.T) {
	jobs := map[string]*job.Job{"j": {}, "jittered": {Spec: job.Spec{Jitter: time.Minute}}}
	m := New(options(t, jobs))
	jittered, triggered := ending(10, 0, "ok"), ending(30, 0, "ok")
	jittered.Job, triggered.Cause = "jittered", "trigger"
	m.Entries([]history.Entry{
		notFinal(ending(10, 0, "failed")), retry(ending(10, 0, "ok")), jittered, triggered,
		{Job: "j", RunID: "20", Result: "missed", Count: 7, Final: true},
	})
	for _, n := range []shard.Notice{began(shard.ByFailover), began(shard.BySchedule), {Kind: shard.Repaired}, {Kind: shard.Overrun}} {
		m.Notice(n)
	}
	expect(t, scrape(m),
		`ejd_attempts_total{result="ok"} 3`, `ejd_attempts_total{result="failed"} 1`, `ejd_attempts_total{result="lost"} 0`,
		`ejd_job_runs_total{job_name="j",result="ok"} 2`, `ejd_job_last_duration_seconds{job_name="j"} 1`,
		`ejd_missed_slots_total 7`, `ejd_job_missed_slots_total{job_name="j"} 7`,
		`ejd_start_lateness_seconds_count 1`, `ejd_start_lateness_seconds_sum 0.002`, `ejd_attempt_duration_seconds_count 4`,
		`ejd_failovers_total 1`, `ejd_repairs_total 1`, `ejd_overruns_total 1`)

	delete(jobs, "jittered")
	if page := scrape(m); strings.Contains(page, "jittered") || m.keep() != nil || len(m.jobs) != 1 {
		t.Errorf("a removed job is left in %v:\n%s", m.jobs, page)
	}
}

func TestARestartKeepsTheLastSuccess(t *testing.T) {
	o := options(t, map[string]*job.Job{"j": {}})
	o.Now = func() time.Time { return time.Unix(20, 0) }
	before := New(o)
	before.Entries([]history.Entry{ending(10, 0, "ok")}) // and history has since pruned it
	rig.Check(t, before.keep())
	// This ended after the file was last written.
	rig.Check(t, o.History.Save(history.Batch{Entries: []history.Saved{{Entry: ending(30, 0, "failed")}}}))

	after := New(o)
	rig.Check(t, after.restore(t.Context()))
	after.Entries([]history.Entry{ending(30, 1, "ok")})
	expect(t, scrape(after), `ejd_job_last_success_timestamp_seconds{job_name="j"} 10`, `ejd_job_last_failure_timestamp_seconds{job_name="j"} 30`)
}

func TestAFailedWriteIsTriedAgain(t *testing.T) {
	m := New(options(t, map[string]*job.Job{"j": {}}))
	m.Entries([]history.Entry{ending(10, 0, "ok")})
	rig.Check(t, os.Mkdir(m.path(), 0o700))
	if m.keep() == nil {
		t.Fatal("the file replaced a folder")
	}
	rig.Check(t, os.Remove(m.path()))
	rig.Check(t, m.keep())
	if data, _ := os.ReadFile(m.path()); !strings.Contains(string(data), `"success":10`) {
		t.Errorf("the file holds %q", data)
	}
}

func TestANewerFileIsLeftAlone(t *testing.T) {
	m := New(options(t, map[string]*job.Job{"j": {}}))
	const newer = `{"format": 2}`
	rig.Check(t, os.WriteFile(m.path(), []byte(newer), 0o600))
	m.Entries([]history.Entry{ending(10, 0, "ok")})
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	m.Run(ctx)
	if data, _ := os.ReadFile(m.path()); string(data) != newer {
		t.Errorf("it became %s", data)
	}
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s (`make test` installs it): %v\n%s", strings.Join(args, " "), err, output)
	}
}

const rulesFile = "../../configs/prometheus/ejd.rules.yml"

func TestTheAlertRules(t *testing.T) {
	promtool(t, "", "check", "rules", rulesFile)
	promtool(t, "", "test", "rules", "testdata/rules_test.yml")
}

func TestARealAgent(t *testing.T) {
	c := rig.New(t, rig.Options{Config: "http: {listen: '127.0.0.1:0'}"})
	c.WriteJob("good", "shards: 3\ncommand: echo password")
	c.WriteJob("bad", "schedule: '@every 1s'\nmisfire: skip\ncommand: sleep 1.1; exit 1")
	a := c.StartAgents(1)[0]
	a.Run("trigger", "good", "--wait")
	var page string
	waitFor := func(texts ...string) {
		t.Helper()
		a.WaitOnline()
		addresses := regexp.MustCompile(`metrics" address=(\S+)`).FindAllStringSubmatch(a.Log(), -1)
		for _, text := range texts {
			rig.Wait(t, text, func() bool {
				answer, err := http.Get("http://" + addresses[len(addresses)-1][1] + "/metrics")
				rig.Check(t, err)
				defer answer.Body.Close()
				body, err := io.ReadAll(answer.Body)
				page = string(body)
				return err == nil && strings.Contains(page, text)
			})
		}
	}
	waitFor(`ejd_job_runs_total{job_name="good",result="ok"} 3`, `ejd_job_missed_slots_total{job_name="bad"}`, `failure_timestamp_seconds{job_name="bad"}`)
	expect(t, page, "ejd_healthy 1", "ejd_leader 1", "ejd_lease_held 1")
	promtool(t, page, "check", "metrics")
	if stray := regexp.MustCompile(`(?m)^[^#e].*|password|shard=`).FindString(page); stray != "" {
		t.Errorf("the page has %q", stray)
	}

	rules, err := os.ReadFile(rulesFile)
	rig.Check(t, err)
	manual, err := os.ReadFile("../../docs/monitoring.md")
	rig.Check(t, err)
	for _, name := range regexp.MustCompile(`ejd_\w+`).FindAllString(string(rules)+string(manual), -1) {
		if !strings.Contains(page, "\n"+name) {
			t.Errorf("the rules or the manual name %s, which is not served", name)
		}
	}
	for _, served := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(page, -1) {
		if name := served[1]; !strings.HasPrefix(name, "ejd_process_") && !strings.Contains(string(manual), name) {
			t.Errorf("the manual lacks %s", name)
		}
	}

	success := regexp.MustCompile(`ejd_job_last_success_timestamp_seconds\{job_name="good"\} .*`).FindString(page)
	if success == "" {
		t.Fatalf("no last success in:\n%s", page)
	}
	a.Kill()
	a.Start()
	rig.Wait(t, "the agent to answer", a.Answers)
	waitFor(success)
}

func manyJobs(b *testing.B) (*Metrics, []history.Entry) {
	jobs, entries := map[string]*job.Job{}, make([]history.Entry, 10000)
	for i := range entries {
		entries[i] = ending(1_800_000_000, 0, "ok")
		entries[i].Job = fmt.Sprint("job-", i)
		jobs[entries[i].Job] = &job.Job{}
	}
	m := New(options(b, jobs))
	m.Entries(entries)
	return m, entries
}

func BenchmarkAThousandEntries(b *testing.B) {
	m, entries := manyJobs(b)
	for b.Loop() {
		m.Entries(entries[:1000])
	}
}

func BenchmarkScrapeOfTenThousandJobs(b *testing.B) {
	m, _ := manyJobs(b)
	for b.Loop() {
		b.ReportMetric(float64(len(scrape(m))), "page-bytes")
	}
}

func began(cause shard.Cause) shard.Notice {
	return shard.Notice{Kind: shard.Began, Claim: &shard.Claim{Attempt: shard.Attempt{Cause: cause}}}
}

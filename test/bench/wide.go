package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/history"
)

const withHTTP = "http: {listen: '127.0.0.1:0'}"

// browser is signed in to one agent.
type browser struct {
	t      rig.T
	client *http.Client
	origin string
}

func (b *bench) signIn(a *rig.Agent) browser {
	address, err := url.Parse(regexp.MustCompile(`http://\S+`).FindString(a.Run("dashboard")))
	rig.Check(b, err)
	jar, err := cookiejar.New(nil)
	rig.Check(b, err)
	web := browser{b, &http.Client{Jar: jar, Timeout: rig.Patience}, "http://" + address.Host}
	web.get(address.RequestURI())
	return web
}

func (w browser) get(path string) string {
	answer, err := w.client.Get(w.origin + path)
	rig.Check(w.t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	rig.Check(w.t, err)
	if answer.StatusCode != http.StatusOK {
		w.t.Fatalf("GET %s: %s: %.200s", path, answer.Status, body)
	}
	return string(body)
}

func (b *bench) command(a *rig.Agent, most time.Duration, args ...string) {
	duration("ejd "+strings.Join(args, " "), b.typical(func() { a.Run(args...) }), most)
}

// interfaces times each way of asking, in a cluster with n jobs of which one has run.
func (b *bench) interfaces(n int, status time.Duration) {
	c := b.cluster(withHTTP)
	writeJobs(c, n, quietJob)
	name := jobName(0)
	c.WriteJob(name, quietJob+"shards: 100")
	agents := c.StartAgents(b.hosts())
	a := agents[len(agents)-1]
	settle(a, n, len(agents))
	for range 10 {
		a.Run("trigger", name, "--wait")
	}
	b.command(a, noTarget, "version")
	b.command(a, status, "status")
	b.command(a, status, "status", "--json")
	b.command(a, noTarget, "status", name)
	b.command(a, noTarget, "validate")
	b.command(a, noTarget, "next", name)
	b.command(a, noTarget, "next", "*/5 * * * *", "-n", "1000")
	b.command(a, noTarget, "history")
	b.command(a, noTarget, "logs", name)
	b.command(a, noTarget, "reload")
	b.command(a, noTarget, "doctor")
	b.command(a, noTarget, "dump")
	web := b.signIn(a)
	run := a.History(name)[0].RunID
	for _, path := range []string{"/healthz", "/metrics", "/api/v1/status", "/api/v1/jobs/" + name + "/runs/latest", "/", "/jobs", "/agents", "/jobs/" + name, "/jobs/" + name + "?run=" + run} {
		duration("GET "+strings.Replace(path, run, "RUN", 1), b.typical(func() { web.get(path) }), noTarget)
	}
}

func (b *bench) longHistory() {
	const entries, jobs, shards = 1_000_000, 100, 10
	c := b.cluster("")
	writeJobs(c, jobs, fmt.Sprintf("%sshards: %d", quietJob, shards))
	a := c.Add(rig.AgentOptions{})
	a.Start()
	a.WaitOnline()
	a.Stop()

	store, err := history.Open(history.Options{Dir: a.StateDir})
	rig.Check(b, err)
	for minutesAgo := entries / jobs / shards; minutesAgo > 0; minutesAgo-- {
		slot := time.Now().UTC().Truncate(time.Minute).Add(-time.Duration(minutesAgo) * time.Minute)
		batch := make([]history.Saved, jobs*shards)
		for i := range batch {
			batch[i] = history.Saved{Output: []byte("done\n"), Entry: history.Entry{
				Job: jobName(i / shards), RunID: fmt.Sprintf("%s-%08x", slot.Format("20060102T150405Z"), i/shards), Shard: i % shards, Total: shards,
				Attempt: 1, Agent: a.Name, Cause: "schedule", ScheduledAt: slot, StartedAt: &slot, EndedAt: slot.Add(time.Second),
				Result: "ok", ExitCode: new(0), Final: true, OutputSize: 5,
			}}
		}
		rig.Check(b, store.Save(history.Batch{Entries: batch}))
	}
	rig.Check(b, store.Close())

	duration("start with a million entries, until online", timed(func() { a.Start(); a.WaitOnline() }), noTarget)
	if got := len(a.History(jobName(7))); got != entries/jobs {
		b.Fatalf("a job has %d entries, not %d", got, entries/jobs)
	}
	b.command(a, 100*time.Millisecond, "history", jobName(7))
	b.command(a, noTarget, "history")
	b.command(a, noTarget, "history", "--failed")
	b.command(a, noTarget, "history", jobName(7), "--since", "1h")
	b.command(a, noTarget, "logs", jobName(7))
}

func (b *bench) importCrontab() {
	c := b.cluster("")
	a := c.Add(rig.AgentOptions{})
	for _, lines := range []int{40, 1000, 10000} {
		var crontab strings.Builder
		for i := range lines {
			fmt.Fprintf(&crontab, "# Report %d\n%d %d * * 1-5 /usr/local/bin/report --day $(date +\\%%F) --part %d >>/var/log/report.log 2>&1\n", i, i%60, i%24, i)
		}
		c.Write("crontab", crontab.String())
		duration(fmt.Sprintf("ejd import crontab, %d jobs", lines), b.typical(func() { a.Run("import", "crontab", c.Path("crontab")) }), noTarget)
	}
}

func (b *bench) gigabyte() {
	const writer = "head -c 1000000000 /dev/zero"
	c := b.cluster("")
	c.WriteJob("flood", "command: "+writer)
	agents := c.StartAgents(1)
	a := agents[0]
	settle(a, 1, 1)
	cpu := b.cpu(a)
	took := timed(func() { a.Run("trigger", "flood", "--wait") })
	cpu = b.cpu(a) - cpu
	besideFloor("1 GB of output; the floor is a pipe into cat", took, timed(func() { rig.Check(b, exec.Command("sh", "-c", writer+" | cat >/dev/null").Run()) }), "", "")
	duration("CPU of the agent and its warden", cpu, noTarget)
	b.command(a, noTarget, "logs", "flood")
	figure("peak RSS of the agent and its warden", most(agents, b.peakRSS), 100, " MiB")
}

// Package e2e_test tries the real binary as its users would: whole clusters, real
// commands, and a real ZooKeeper.
//
// No test asserts a speed, which test/bench measures. Sessions are long unless a
// test is about their end, and a job that must run every slot has `misfire: all`,
// so that a busy machine makes it late and no more.
package e2e_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/journal"
	"ejd/internal/rig/promises"
	"ejd/internal/zktest"
	"ejd/pkg/history"
)

// shared serves every test that leaves ZooKeeper itself unharmed.
var shared *zktest.Server

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at once.
	err := flag.Set("test.parallel", "6")
	if err == nil {
		shared, err = zktest.Launch(zktest.Options{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Close()
	m.Run()
}

const (
	shortSession = 4 * time.Second

	// ticking begins a job that runs every second, and ticks is what is expected of it.
	ticking = "schedule: '@every 1s'\nmisfire: all\n"
	// held is a command that works until the test writes the file "go".
	held = "command: [$PROBE, -until, go, -child, setsid]\n"
)

func ticks(job string) promises.Jobs { return promises.Jobs{job: {Every: time.Second}} }

// onZooKeeper makes the test parallel and gives it a cluster.
func onZooKeeper(t *testing.T, o rig.Options) *rig.Cluster {
	t.Helper()
	t.Parallel()
	o.ZooKeeper = []string{shared.Addr}
	return rig.New(t, o)
}

// onOneHost makes the test parallel and gives it an agent on the embedded registry, which has the jobs.
func onOneHost(t *testing.T, o rig.Options, jobs map[string]string) (*rig.Cluster, *rig.Agent) {
	t.Helper()
	t.Parallel()
	c := rig.New(t, o)
	for name, yaml := range jobs {
		c.WriteJob(name, yaml)
	}
	a := c.StartAgents(1)[0]
	for name := range jobs {
		a.WaitOwners(name, 1)
	}
	return c, a
}

// asBothUsers runs a test as the caller, and as an ordinary user, who has no cgroups.
func asBothUsers(t *testing.T, test func(t *testing.T, unprivileged bool)) {
	t.Parallel()
	t.Run("as the caller", func(t *testing.T) { test(t, false) })
	t.Run("as an ordinary user", func(t *testing.T) { test(t, true) })
}

// begin triggers a job of one shard, and gives its attempt once it has that many processes.
func begin(t *testing.T, c *rig.Cluster, via *rig.Agent, job string, processes int) journal.Attempt {
	t.Helper()
	via.WaitOwners(job, 1)
	n := len(c.Attempts().Of(job))
	via.Run("trigger", job)
	return waitTree(t, c, job, n, processes)
}

func waitTree(t *testing.T, c *rig.Cluster, job string, index, processes int) (a journal.Attempt) {
	t.Helper()
	rig.Wait(t, job+"'s processes", func() bool {
		a = c.WaitAttempts(job, index+1)[index]
		return len(a.PIDs) == processes
	})
	return a
}

func waitGone(t *testing.T, a journal.Attempt) {
	t.Helper()
	rig.Wait(t, fmt.Sprintf("the processes %v to be gone", a.PIDs), func() bool { return !slices.ContainsFunc(a.PIDs, rig.Alive) })
}

// waitSlots waits until every shard of a job has started n slots that are still to come, and gives those attempts.
func waitSlots(t *testing.T, c *rig.Cluster, job string, n int) (fresh journal.Attempts) {
	t.Helper()
	since := time.Now()
	rig.Wait(t, fmt.Sprintf("%d new slots of %s", n, job), func() bool {
		fresh = nil
		runs := 0
		for _, run := range journal.Group(c.Attempts().Of(job).Step(""), func(a journal.Attempt) string { return a.RunID }) {
			if run[0].Slot.After(since) && len(run) >= run[0].Total {
				fresh, runs = append(fresh, run...), runs+1
			}
		}
		return runs >= n
	})
	return fresh
}

func other(c *rig.Cluster, name string) *rig.Agent {
	agents := c.Agents()
	return agents[slices.IndexFunc(agents, func(a *rig.Agent) bool { return a.Name != name && a.Running() })]
}

// story tells entries by attempt, such as "1 trigger lost, 2 failover ok".
func story(entries []history.Entry) string {
	var parts []string
	for _, e := range entries {
		parts = append(parts, fmt.Sprintf("%d %s %s", e.Attempt, e.Cause, e.Result))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

func waitStory(t *testing.T, a *rig.Agent, job, want string) {
	t.Helper()
	a.WaitHistory(job, "the history "+want, func(entries []history.Entry) bool { return story(entries) == want })
}

// verifyAllRan requires the promises, and that every slot of the job did run.
func verifyAllRan(t *testing.T, c *rig.Cluster, job string) {
	t.Helper()
	c.Verify(ticks(job))
	for _, e := range c.Entries() {
		if e.Job == job && (e.Result != "ok" || e.Attempt != 1) {
			t.Errorf("shard %d at %s: attempt %d is %s: %s", e.Shard, e.ScheduledAt, e.Attempt, e.Result, e.Reason)
		}
	}
}

func waitHealthy(t *testing.T, a *rig.Agent) {
	t.Helper()
	a.WaitStatus("no problem", func(s rig.Status) bool { return len(s.Problems) == 0 && a.Try("status", "--check").Code == 0 })
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.2000s", part, text)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Check(t, err)
	return string(data)
}

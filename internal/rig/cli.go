package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"ejd/pkg/history"
)

// Result is what a run of the command line gave.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Try runs ejd with this agent's configuration, and accepts any exit code.
func (a *Agent) Try(args ...string) Result {
	a.c.t.Helper()
	var stdout, stderr strings.Builder
	cmd := a.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	Check(a.c.t, cmd.Start())
	overdue := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	if !overdue.Stop() {
		a.c.t.Fatalf("ejd %s on %s did not return within %s:\n%s%s", strings.Join(args, " "), a.Name, Patience, &stdout, &stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Check(a.c.t, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Run is Try for what must succeed. It gives the standard output.
func (a *Agent) Run(args ...string) string {
	a.c.t.Helper()
	r := a.Try(args...)
	if r.Code != 0 {
		a.c.t.Fatalf("ejd %s on %s exited with %d:\n%s%s", strings.Join(args, " "), a.Name, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Status is the part of `ejd status --json` that tests look at.
type Status struct {
	Leader   string
	Agents   []AgentStatus
	Jobs     []JobStatus
	Problems []struct{ Message string }
}

// AgentStatus is one agent in a Status.
type AgentStatus struct {
	Name            string
	Online, Drained bool
	Running         int
}

// JobStatus is one job in a Status.
type JobStatus struct {
	Name, Schedule, Why string
	Disabled            bool
	Shards              []struct {
		Index        int
		Owner, State string
	}
}

// Agent finds an agent. One that is not listed is the zero value.
func (s Status) Agent(name string) AgentStatus {
	if i := slices.IndexFunc(s.Agents, func(a AgentStatus) bool { return a.Name == name }); i >= 0 {
		return s.Agents[i]
	}
	return AgentStatus{}
}

// Job finds a job. One that is not listed is the zero value.
func (s Status) Job(name string) JobStatus {
	if i := slices.IndexFunc(s.Jobs, func(j JobStatus) bool { return j.Name == name }); i >= 0 {
		return s.Jobs[i]
	}
	return JobStatus{}
}

// HasProblem says whether one problem's message holds all of words.
func (s Status) HasProblem(words ...string) bool {
	for _, p := range s.Problems {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(p.Message, word) }) {
			return true
		}
	}
	return false
}

// Owners lists each shard's assigned agent.
func (j JobStatus) Owners() []string {
	owners := make([]string, len(j.Shards))
	for i, shard := range j.Shards {
		owners[i] = shard.Owner
	}
	return owners
}

// waitJSON repeats a command until it succeeds with an answer that done accepts.
func waitJSON[V any](a *Agent, what string, args []string, done func(V) bool) (value V) {
	a.c.t.Helper()
	var last Result
	if !Within(Patience, func() bool {
		value = *new(V)
		last = a.Try(append(slices.Clip(args), "--json")...)
		return last.Code == 0 && json.Unmarshal([]byte(last.Stdout), &value) == nil && done(value)
	}) {
		a.c.t.Fatalf("waited %s in vain for %s; ejd %s on %s last gave:\n%.6000s%s",
			Patience, what, strings.Join(args, " "), a.Name, strings.Join(strings.Fields(last.Stdout), " "), last.Stderr)
	}
	return value
}

// Status is `ejd status`, repeated until it answers.
func (a *Agent) Status() Status {
	a.c.t.Helper()
	return a.WaitStatus("an answer", func(Status) bool { return true })
}

// WaitStatus waits for a status that done accepts.
func (a *Agent) WaitStatus(what string, done func(Status) bool) Status {
	a.c.t.Helper()
	return waitJSON(a, what, []string{"status"}, done)
}

// History is `ejd history` of a job, or with "" of all jobs, newest first.
func (a *Agent) History(job string) []history.Entry {
	a.c.t.Helper()
	return a.WaitHistory(job, "an answer", func([]history.Entry) bool { return true })
}

// WaitHistory waits for a job's history to be one that done accepts.
func (a *Agent) WaitHistory(job, what string, done func([]history.Entry) bool) []history.Entry {
	a.c.t.Helper()
	args := []string{"history", "-n", "10000"}
	if job != "" {
		args = append(args, job)
	}
	return waitJSON(a, what, args, done)
}

// WaitEntries waits for a job's history to hold n entries.
func (a *Agent) WaitEntries(job string, n int) []history.Entry {
	a.c.t.Helper()
	return a.WaitHistory(job, fmt.Sprintf("%d entries", n), func(entries []history.Entry) bool { return len(entries) >= n })
}

// WaitOnline waits until the agent is in the cluster, and the cluster has a leader.
func (a *Agent) WaitOnline() {
	a.c.t.Helper()
	a.WaitStatus(a.Name+" to be online", func(s Status) bool {
		if !a.Running() {
			a.c.t.Fatalf("%s exited with %d", a.Name, a.WaitExit())
		}
		return s.Agent(a.Name).Online && s.Leader != ""
	})
}

// WaitJob waits for a status of one job that done accepts.
func (a *Agent) WaitJob(job, what string, done func(JobStatus) bool) JobStatus {
	a.c.t.Helper()
	return waitJSON(a, job+": "+what, []string{"status", job}, func(s Status) bool { return done(s.Job(job)) }).Job(job)
}

// WaitOwners waits until all shards of a job are assigned, and to n agents in all.
func (a *Agent) WaitOwners(job string, n int) []string {
	a.c.t.Helper()
	return a.WaitJob(job, fmt.Sprintf("%d owners", n), func(j JobStatus) bool {
		owners := slices.Compact(slices.Sorted(slices.Values(j.Owners())))
		return len(owners) == n && owners[0] != ""
	}).Owners()
}

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/job"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// memoryCap is far above what a refusal needs, and ends a runaway before the machine suffers.
const memoryCap = "--data=1073741824"

func documents(n int, yaml string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "---\nname: %s\n%s\n", jobName(i), yaml)
	}
	return text.String()
}

func aliasBomb() string {
	text := "command: 'true'\nenv:\n  a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("  a%d: &a%d [%s*a%d]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9), i-1)
	}
	return text
}

// names says whether a message names a limit, however it groups the digits.
func names(message, limit string) bool {
	return strings.Contains(strings.ReplaceAll(message, ",", ""), limit)
}

func (b *bench) limits() {
	c := b.cluster("")
	a := c.Add(rig.AgentOptions{Wrap: []string{"prlimit", memoryCap}})
	for _, past := range []struct{ what, yaml, limit string }{
		{"10,001 shards", fmt.Sprintf("command: 'true'\nshards: %d", job.MaxShards+1), "10000"},
		{"20,001 jobs", documents(job.MaxJobs+1, "command: 'true'"), "20000"},
		{"a file of 64 MiB", "command: 'true'\nstdin: " + strings.Repeat("x", 64<<20), "8 MiB"},
		{"a terabyte of aliases", aliasBomb(), "8 MiB"},
	} {
		a.WriteJob("past", past.yaml)
		cmd := a.Wrapped("validate")
		var output []byte
		took := timed(func() { output, _ = cmd.CombinedOutput() }) // judged by its exit code
		if cmd.ProcessState.ExitCode() != 1 || !names(string(output), past.limit) {
			b.Errorf("%s: no refusal that names %s: %s\n%.500s", past.what, past.limit, cmd.ProcessState, output)
			continue
		}
		duration("in 1 GiB, validate refuses "+past.what, took, time.Second)
	}
	rig.Check(b, os.Remove(a.JobFile("past")))

	a.Start()
	a.WaitOnline()
	b.tooManyAgents(c)
	duration("status refuses 210,000 shards", timed(func() {
		a.WriteJob("past", documents(job.MaxTotalShards/job.MaxShards+1, fmt.Sprintf("command: 'true'\nshards: %d", job.MaxShards)))
		a.WaitStatus("a problem that names the limit", func(s rig.Status) bool { return names(fmt.Sprint(s.Problems), "200000") })
	}), time.Second)
	figure("  peak RSS of the agent and its warden", most([]*rig.Agent{a}, b.peakRSS), noTarget, " MiB")
}

// tooManyAgents fills the namespace with the live nodes of agents that do not exist, for a while.
func (b *bench) tooManyAgents(c *rig.Cluster) {
	session := c.Session()
	defer session.Close()
	var ops []registry.Op
	for i := range shard.MaxAgents - 1 {
		ops = append(ops, registry.Op{Kind: registry.Create, Path: shard.SessionPath(fmt.Sprint("other-", i), "1"), Data: shard.Encode(&shard.Live{}), Ephemeral: true})
	}
	_, err := session.Commit(context.Background(), ops)
	rig.Check(b, err)
	extra := c.Add(rig.AgentOptions{Wrap: []string{"prlimit", memoryCap}})
	duration("the 501st agent is refused", timed(func() {
		extra.Start()
		extra.WaitLog("500 agents")
	}), time.Second)
	extra.Stop()
}

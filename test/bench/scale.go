package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ejd/internal/rig"
)

// restSpell is longer than the default reconcile_interval, so that it holds a pass.
const restSpell = 12 * time.Second

// rest leaves agents alone, and gives the busiest one's share of a core meanwhile.
func (b *bench) rest(agents []*rig.Agent) float64 {
	time.Sleep(2 * time.Second)
	used := make([]time.Duration, len(agents))
	for i, a := range agents {
		used[i] = -b.cpu(a)
	}
	time.Sleep(restSpell)
	for i, a := range agents {
		used[i] += b.cpu(a)
	}
	return 100 * float64(slices.Max(used)) / float64(restSpell)
}

// idle has three agents on either registry, since PSS depends on how many share the binary.
func (b *bench) idle() {
	c := b.cluster("")
	writeJobs(c, 1, quietJob)
	agents := c.StartAgents(3)
	figure("CPU of an idle agent and its warden", b.rest(agents), noTarget, " %")
	figure("their PSS, three agents on the machine", most(agents, b.pss), 20, " MiB")
	figure("their threads", most(agents, b.threads), noTarget, "")
}

func (b *bench) manyJobs(n int, ready time.Duration, memory float64) {
	c := b.cluster("")
	writeJobs(c, n, quietJob)
	for range b.hosts() {
		c.Add(rig.AgentOptions{})
	}
	agents, last := c.Agents(), jobName(n-1)
	// Asking for one job is cheap, so the whole status is asked for only when it should be complete.
	one := func(a *rig.Agent, done func(rig.JobStatus) bool) {
		a.WaitJob(last, "it to be in force", func(j rig.JobStatus) bool { return len(j.Shards) > 0 && j.Shards[0].Owner != "" && done(j) })
	}
	duration(fmt.Sprintf("from no cluster until status has %d owners", n), timed(func() {
		for _, a := range agents {
			a.Start()
		}
		rig.Wait(b, "the socket", agents[0].Answers)
		one(agents[0], func(rig.JobStatus) bool { return true })
		settle(agents[0], n, len(agents))
	}), ready)
	figure("CPU of the busiest idle agent and its warden", b.rest(agents), 1, " %")
	figure("PSS of an agent and its warden", most(agents, b.pss), memory, " MiB")
	figure("threads of an agent and its warden", most(agents, b.threads), 30, "")

	before := b.traffic()
	duration("one file edited, until status has it", timed(func() {
		c.WriteJob(last, strings.Replace(quietJob, "2099", "2098", 1))
		one(agents[0], func(j rig.JobStatus) bool { return strings.Contains(j.Schedule, "2098") })
	}), time.Second)
	if b.server != nil {
		time.Sleep(time.Second)
		used := b.traffic().since(before)
		figure("ZooKeeper writes for that edit", used.writes, noTarget, "")
		figure("ZooKeeper requests for that edit", used.requests, noTarget, "")
	}
}

func (b *bench) manyAgents(n int) {
	const jobs, shards = 10, 100
	c := b.cluster("")
	writeJobs(c, jobs, fmt.Sprintf("%sshards: %d", quietJob, shards))
	watcher := c.StartAgents(n)[0]
	status := settle(watcher, jobs, n)
	newcomer := c.Add(rig.AgentOptions{})
	change := func(what string, agents int, do func()) {
		time.Sleep(time.Second)
		old, before := status, b.traffic()
		duration(fmt.Sprintf("%s %d agents, until status is even", what, n), timed(func() {
			do()
			// The whole status asks every agent, which would itself be most of the load.
			watcher.WaitJob(jobName(0), "the change", func(j rig.JobStatus) bool { return slices.Contains(j.Owners(), newcomer.Name) == (agents > n) })
			status = settle(watcher, jobs, agents)
		}), time.Second)
		used, moved := b.traffic().since(before), 0
		for i, j := range status.Jobs {
			for index, shard := range j.Shards {
				if shard.Owner != old.Jobs[i].Shards[index].Owner {
					moved++
				}
			}
		}
		figure(fmt.Sprintf("  shards moved, of %d; an agent's share is %d", jobs*shards, jobs*shards/(n+1)), float64(moved), 1.5*jobs*shards/float64(n+1), "")
		figure("  ZooKeeper requests", used.requests, noTarget, "")
		figure("  watches fired", max(used.sent-used.requests, 0), noTarget, "")
	}
	change("one joins", n+1, newcomer.Start)
	change("one leaves", n, newcomer.Stop)
}

func (b *bench) manyRunning() {
	const n = 1000
	c := b.cluster("")
	c.WriteJob("many", fmt.Sprintf("shards: %d\ncommand: [sleep, '120']", n))
	agents := c.StartAgents(1)
	a := agents[0]
	settle(a, 1, 1)
	a.Run("trigger", "many")
	rig.Wait(b, "all to run", func() bool { return len(rig.Children(a.WardenPID())) >= n })
	figure("threads of the agent and its warden", most(agents, b.threads), 30, "")
	figure("their PSS", most(agents, b.pss), noTarget, " MiB")
	figure("their descriptors", most(agents, b.descriptors), noTarget, "")
	duration("ejd stop, until all are gone", timed(func() {
		a.Run("stop", "many")
		rig.Wait(b, "all to end", func() bool { return len(rig.Children(a.WardenPID())) == 0 })
	}), noTarget)
	figure("threads afterwards", most(agents, b.threads), 30, "")
}

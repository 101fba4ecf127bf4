package main

import (
	"fmt"
	"slices"
	"time"

	"ejd/internal/rig"
	"ejd/internal/zktest"
)

// bench is one benchmark on one registry.
type bench struct {
	rig.T
	options
	programs
	server *zktest.Server // nil on the embedded registry
}

// cluster prepares a cluster with ejd's own defaults, but for config.
func (b *bench) cluster(config string) *rig.Cluster {
	o := rig.Options{Config: config, SessionTimeout: 10 * time.Second}
	if b.server != nil {
		o.ZooKeeper = []string{b.server.Addr}
	}
	return rig.New(b, o)
}

// hosts is the usual number of agents: the embedded registry has room for one.
func (b *bench) hosts() int {
	if b.server == nil {
		return 1
	}
	return 3
}

func jobName(i int) string { return fmt.Sprintf("job-%05d", i) }

func writeJobs(c *rig.Cluster, n int, yaml string) {
	for i := range n {
		c.WriteJob(jobName(i), yaml)
	}
}

// quietJob has a schedule, and no slot during a benchmark.
const quietJob = "schedule: '0 0 3 1 1 * 2099'\ncommand: echo \"$EJD_JOB_NAME\"\n"

// settle waits until n jobs have all their shards spread within one of evenly over the online agents.
func settle(a *rig.Agent, jobs, agents int) rig.Status {
	return a.WaitStatus("all shards to be assigned", func(s rig.Status) bool {
		load, total := map[string]int{}, 0
		for _, j := range s.Jobs {
			for _, shard := range j.Shards {
				load[shard.Owner]++
				total++
			}
			if len(j.Shards) == 0 {
				return false
			}
		}
		for owner, n := range load {
			if !s.Agent(owner).Online || n > total/agents+1 {
				return false
			}
		}
		return len(s.Jobs) == jobs && len(load) == min(agents, total)
	})
}

// percentile is by nearest rank.
func percentile(values []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}

func median(values []time.Duration) time.Duration { return percentile(values, 50) }

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// typical is the median time of do, after one call that is not counted.
func (b *bench) typical(do func()) time.Duration {
	do()
	times := make([]time.Duration, 2*b.rounds+1)
	for i := range times {
		times[i] = timed(do)
	}
	return median(times)
}

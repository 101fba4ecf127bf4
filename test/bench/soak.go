package main

import (
	"fmt"
	"math"
	"os"
	"time"

	"ejd/internal/rig"
)

func (b *bench) soak() {
	const limit = 5 // MiB, which a soak soon reaches
	c := b.cluster(fmt.Sprintf("%s\nhistory: {max_size: %dMiB}", withHTTP, limit))
	writeJobs(c, 10, "schedule: '@every 1s'\nshards: 10\ncommand: "+b.stamping("stamps"))
	agents := c.StartAgents(b.hosts())
	settle(agents[0], 10, len(agents))
	web := b.signIn(agents[0])
	began := time.Now()

	gauges := []struct {
		name, unit string
		read       func() float64
	}{
		{"PSS of an agent and its warden", " MiB", func() float64 { return most(agents, b.pss) }},
		{"threads", "", func() float64 { return most(agents, b.threads) }},
		{"goroutines of the first agent", "", func() float64 { return b.field(web.get("/metrics"), "ejd_goroutines") }},
		{"descriptors", "", func() float64 { return most(agents, b.descriptors) }},
		{"cgroups on the machine", "", func() float64 { return b.cgroups() }},
		{"nodes in ZooKeeper", "", func() float64 { return b.traffic().nodes }},
	}
	sample := func(at time.Duration) []float64 {
		// Half a second after a slot, nothing is running.
		time.Sleep(time.Until(began.Add(at).Truncate(time.Second).Add(1500 * time.Millisecond)))
		var values []float64
		for _, g := range gauges {
			values = append(values, g.read())
		}
		return values
	}
	half, end := sample(b.soakLength/2), sample(b.soakLength)
	for i, g := range gauges {
		figure(g.name+", halfway", half[i], noTarget, g.unit)
		figure("  at the end; flat is a tenth more, plus 2", end[i], math.Ceil(1.1*half[i]+2), g.unit)
	}
	largest := int64(0)
	for _, a := range agents {
		size, _ := rig.DiskUsage(a.StateDir)
		largest = max(largest, size)
	}
	figure("the largest state folder", float64(largest)/(1<<20), limit, " MiB")
	stamps, short := b.stamps(c.Path("stamps")), 0
	for slot := began.Unix() + 1; slot < time.Now().Unix(); slot++ {
		short += 100 - len(stamps[slot])
	}
	figure(fmt.Sprintf("starts short of 100 a second, in %s", b.soakLength), float64(short), 0, "")
}

func (b *bench) cgroups() float64 {
	for _, file := range []string{"/sys/fs/cgroup/cgroup.stat", "/sys/fs/cgroup/unified/cgroup.stat"} {
		if data, err := os.ReadFile(file); err == nil {
			return b.field(string(data), "nr_descendants")
		}
	}
	return 0 // without cgroup v2, ejd makes none
}

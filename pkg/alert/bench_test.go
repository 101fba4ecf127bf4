package alert_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/zktest"
	"ejd/pkg/notify"
)

// crowd starts a cluster of one agent with 10,000 jobs.
func crowd(b *testing.B, zooKeeper, config, rest string) *rig.Agent {
	c := rig.New(b, rig.Options{ZooKeeper: []string{zooKeeper}, Config: config})
	var file strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&file, "---\nname: job-%d\n%s\n", i, rest)
	}
	c.WriteJob("crowd", file.String())
	return c.StartAgents(1)[0]
}

func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var ran int64
		data, _ := os.ReadFile(thread) // one that has ended counts for nothing
		_, _ = fmt.Sscan(string(data), &ran)
		total += time.Duration(ran)
	}
	return total
}

// BenchmarkIdleLeader runs two leaders side by side for two minutes, one of them with a notifier.
func BenchmarkIdleLeader(b *testing.B) {
	const window, idle = 2 * time.Minute, "schedule: '@yearly'\ncommand: 'true'"
	zooKeeper := zktest.Start(b).Addr
	with := crowd(b, zooKeeper, newInbox(b).config(), idle)
	without := crowd(b, zooKeeper, "", idle)
	time.Sleep(15 * time.Second)
	for b.Loop() {
		a, z := cpuTime(with.PID()), cpuTime(without.PID())
		time.Sleep(window)
		b.ReportMetric(100*(cpuTime(with.PID())-a).Seconds()/window.Seconds(), "%core-with")
		b.ReportMetric(100*(cpuTime(without.PID())-z).Seconds()/window.Seconds(), "%core-without")
	}
}

// BenchmarkOutage counts the messages when 10,000 jobs fail in one slot.
func BenchmarkOutage(b *testing.B) {
	for b.Loop() {
		in := newInbox(b)
		slot := time.Now().Add(15 * time.Second).UTC().Format(time.RFC3339)
		crowd(b, zktest.Start(b).Addr, in.config(), "schedule: '@at "+slot+"'\ncommand: [/bin/false]")
		in.wait("a group of", notify.RunFailed)
		time.Sleep(70 * time.Second)
		for _, m := range in.about("a group of", "") {
			b.Log(m.Summary())
		}
		b.ReportMetric(float64(len(in.about("", ""))), "messages")
	}
}

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ejd/internal/rig"
)

func processes(a *rig.Agent) []int { return []int{a.PID(), a.WardenPID()} }

// cpu is the time that agents and their wardens have used, without their commands'.
func (b *bench) cpu(agents ...*rig.Agent) time.Duration {
	var total time.Duration
	for _, a := range agents {
		for _, pid := range processes(a) {
			// This is the clock that clock_getcpuclockid(3) gives.
			var used unix.Timespec
			rig.Check(b, unix.ClockGettime(int32(^pid<<3|2), &used))
			total += time.Duration(used.Nano())
		}
	}
	return total
}

// field finds the number that follows a name at the start of a line.
func (b *bench) field(text, name string) float64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			if n, err := strconv.ParseInt(words[1], 0, 64); err == nil {
				return float64(n)
			}
			n, err := strconv.ParseFloat(words[1], 64)
			rig.Check(b, err)
			return n
		}
	}
	b.Fatalf("no %s in:\n%.500s", name, text)
	return 0
}

func (b *bench) proc(pid int, file, name string) float64 {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	rig.Check(b, err)
	return b.field(string(data), name)
}

// most is the largest, over agents, of a measure of the agent plus its warden.
func most(agents []*rig.Agent, measure func(pid int) float64) float64 {
	largest := 0.0
	for _, a := range agents {
		sum := 0.0
		for _, pid := range processes(a) {
			sum += measure(pid)
		}
		largest = max(largest, sum)
	}
	return largest
}

func (b *bench) pss(pid int) float64     { return b.proc(pid, "smaps_rollup", "Pss:") / 1024 }
func (b *bench) peakRSS(pid int) float64 { return b.proc(pid, "status", "VmHWM:") / 1024 }
func (b *bench) threads(pid int) float64 { return b.proc(pid, "status", "Threads:") }

func (b *bench) descriptors(pid int) float64 {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	rig.Check(b, err)
	return float64(len(open))
}

// traffic is what ZooKeeper has counted. A batch is one write.
type traffic struct{ writes, requests, sent, nodes float64 }

func (b *bench) traffic() traffic {
	if b.server == nil {
		return traffic{}
	}
	answer, err := b.server.Ask("srvr")
	rig.Check(b, err)
	answer = strings.ReplaceAll(answer, "Node count:", "Nodes:")
	return traffic{b.field(answer, "Zxid:"), b.field(answer, "Received:"), b.field(answer, "Sent:"), b.field(answer, "Nodes:")}
}

func (t traffic) since(before traffic) traffic {
	return traffic{t.writes - before.writes, t.requests - before.requests, t.sent - before.sent, t.nodes - before.nodes}
}

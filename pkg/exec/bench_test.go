package exec

import (
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// emptyProgram builds a static program that does nothing.
func emptyProgram(b *testing.B) string {
	dir := b.TempDir()
	must(b, os.WriteFile(dir+"/empty.go", []byte("package main\nfunc main() {}\n"), 0o600))
	build := osexec.Command("go", "build", "-o", "empty", "empty.go")
	build.Dir = dir
	must(b, build.Run())
	return filepath.Join(dir, "empty")
}

func cpuTime(who int) time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(who, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// ownCPU is what a process's own threads have used, to the nanosecond.
func ownCPU(pid int) time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &used)
	return time.Duration(used.Nano())
}

// floor starts and reaps n commands from two threads, with nothing else.
func floor(b *testing.B, program string, n int) {
	var threads sync.WaitGroup
	for range 2 {
		threads.Go(func() {
			var pids []int
			for range n / 2 {
				pid, err := syscall.ForkExec(program, []string{program}, &syscall.ProcAttr{Files: []uintptr{0, 1, 2}})
				if err != nil {
					b.Error(err)
				}
				pids = append(pids, pid)
			}
			for _, pid := range pids {
				_, _ = unix.Wait4(pid, nil, 0, nil)
			}
		})
	}
	threads.Wait()
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// BenchmarkBurst alternates 1,000 starts by the floor with 1,000 by three wardens, reaping included.
func BenchmarkBurst(b *testing.B) {
	const n = 1002
	program := emptyProgram(b)
	for _, noCgroups := range []bool{false, true} {
		b.Run(fmt.Sprint("NoCgroups=", noCgroups), func(b *testing.B) {
			var ended sync.WaitGroup
			var wardens [3]*Warden
			for i := range wardens {
				o := options(b)
				o.NoCgroups = noCgroups
				w, _, err := Open(b.Context(), o, func(events []Event) {
					for _, e := range events {
						if e.Kind == Ended {
							wantEnding(b, e.Ending, Exited, 0, "")
							ended.Done()
						}
					}
				})
				must(b, err)
				w.Lease(Now().Add(time.Hour))
				wardens[i] = w
			}
			commands, ids := make([]Command, n/3), make([]ID, n/3)
			for i := range commands {
				ids[i] = ID(i)
				commands[i] = Command{ID: ID(i), Argv: []string{program}, Env: slices.Repeat([]string{"EJD_VARIABLE=0123456789"}, 18), Dir: "/", MaxOutput: 1 << 20}
			}

			var wall []float64
			var floorCPU, wardenCPU time.Duration
			total := func() time.Duration { return cpuTime(unix.RUSAGE_SELF) + cpuTime(unix.RUSAGE_CHILDREN) }
			atStart := total()
			for b.Loop() {
				began, before := time.Now(), total()
				floor(b, program, n)
				floorWall := time.Since(began)
				floorCPU += total() - before

				began = time.Now()
				ended.Add(n)
				for _, w := range wardens {
					w.Start(commands)
				}
				ended.Wait()
				wall = append(wall, float64(time.Since(began))/float64(floorWall))
				for _, w := range wardens {
					w.Forget(ids...)
				}
			}
			for _, w := range wardens {
				wardenCPU += ownCPU(w.child.process.Pid)
				must(b, w.Close())
			}
			b.ReportMetric(median(wall), "wall/floor")
			b.ReportMetric(float64(total()-atStart-floorCPU)/float64(floorCPU), "cpu/floor")
			b.ReportMetric(floorCPU.Seconds()*1000/float64(b.N), "floor-cpu-ms")
			b.ReportMetric(wardenCPU.Seconds()*1000/float64(b.N), "warden-cpu-ms")
		})
	}
}

// BenchmarkLoneStart measures from NotBefore to the fork.
func BenchmarkLoneStart(b *testing.B) {
	r := open(b, options(b))
	var late []float64
	for id := ID(0); b.Loop(); id++ {
		due := time.Now().Add(10 * time.Millisecond)
		e := r.run(Command{ID: id, Argv: []string{"/bin/true"}, NotBefore: Now().Add(10 * time.Millisecond)})
		late = append(late, float64(e.Started.Sub(due).Microseconds()))
	}
	b.ReportMetric(median(late), "late-µs")
}

// BenchmarkGigabyte keeps 10 MiB of a gigabyte that has no newline.
func BenchmarkGigabyte(b *testing.B) {
	r := open(b, options(b))
	b.SetBytes(1e9)
	for id := ID(0); b.Loop(); id++ {
		c := r.shell(id, "dd if=/dev/zero bs=100000 count=10000 status=none")
		c.MaxOutput = 10 << 20
		wantEnding(b, r.run(c), Exited, 0, "")
	}
	b.ReportMetric(ownCPU(r.estate().PID).Seconds()*1000/float64(b.N), "warden-cpu-ms")
}

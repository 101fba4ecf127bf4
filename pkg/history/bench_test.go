package history

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

// endings is n endings of one slot, spread over so many jobs, in no order. One in a hundred failed.
func endings(n, slot, jobs int) Batch {
	b := Batch{Memory: map[string][]byte{}}
	for _, i := range rand.Perm(n) {
		e := attempt(fmt.Sprintf("reindex-%04d", i%jobs), slot, i/jobs, "ok")
		if (i+slot)%100 == 0 {
			e.Result = "failed"
		}
		e.RunID = fmt.Sprintf("%s-%08x", at(slot).UTC().Format("20060102T150405Z"), crc32.ChecksumIEEE([]byte(e.Job)))
		e.EndedAt = e.EndedAt.Add(time.Duration(len(b.Entries)) * time.Microsecond)
		b.Entries = append(b.Entries, e)
		b.Memory[fmt.Sprintf("jobs/%s/1/%d", e.Job, e.Shard)] = fmt.Appendf(nil, "%0600d", slot)
	}
	return b
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure adds CPU time to the report, which other work on the machine disturbs less.
func measure(b *testing.B, name string, prepare, work func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		var spent time.Duration
		for b.Loop() {
			b.StopTimer()
			prepare(b)
			b.StartTimer()
			before := cpuTime(b)
			work(b)
			spent += cpuTime(b) - before
		}
		b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms/op")
	})
}

func measureSave(b *testing.B, name string, s *Store, slot, jobs, entries int) {
	var batch Batch
	measure(b, name, func(*testing.B) {
		slot++
		batch = endings(entries, slot, jobs)
	}, func(b *testing.B) { must(b, s.Save(batch)) })
}

func BenchmarkSave(b *testing.B) {
	measureSave(b, "one entry", open(b, Options{}), 0, 1, 1)
	measureSave(b, "1000 shards", open(b, Options{}), 0, 1, 1000)
	measureSave(b, "1000 jobs", open(b, Options{}), 0, 1000, 1000)
	measureSave(b, "10000 shards", open(b, Options{}), 0, 1, 10_000)
	measureSave(b, "10000 jobs", open(b, Options{}), 0, 10_000, 10_000)
}

func BenchmarkMillionEntries(b *testing.B) {
	s := open(b, Options{})
	for slot := range 1000 {
		must(b, s.Save(Batch{Entries: endings(1000, slot, 100).Entries}))
	}
	wide := endings(1000, 1000, 1).Entries
	must(b, s.Save(Batch{Entries: wide}))
	middle := endings(1, 500, 1).Entries[0]
	idle := func(*testing.B) {}
	for _, c := range []struct {
		name  string
		query Query
	}{
		{"all", Query{Limit: 50}},
		{"all failed", Query{Failed: true, Limit: 50}},
		{"job", Query{Job: "reindex-0042", Limit: 50}},
		{"job failed", Query{Job: "reindex-0042", Failed: true, Limit: 50}},
		{"job shard", Query{Job: "reindex-0042", Shard: new(3), Limit: 50}},
		{"job run", Query{Job: middle.Job, RunID: middle.RunID}},
		{"run", Query{RunID: wide[0].RunID, Limit: 50}},
	} {
		measure(b, c.name, idle, func(b *testing.B) {
			if entries, err := s.Query(b.Context(), c.query); err != nil || len(entries) == 0 {
				b.Fatal(len(entries), err)
			}
		})
	}
	var jobs []string
	for _, e := range endings(100, 0, 100).Entries {
		jobs = append(jobs, e.Job)
	}
	measure(b, "20 recent runs of 100 jobs", idle, func(b *testing.B) {
		_, err := s.Recent(b.Context(), jobs, 20)
		must(b, err)
	})
	measureSave(b, "save 1000 more", s, 1001, 100, 1000)
}

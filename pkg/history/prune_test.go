package history

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func outputFiles(t *testing.T, s *Store) int {
	t.Helper()
	files, err := filepath.Glob(s.path("output*/*"))
	must(t, err)
	return len(files)
}

func folderSize(t *testing.T, s *Store) (size int64) {
	t.Helper()
	must(t, filepath.Walk(s.options.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestKeepRemovesOldEntriesWithTheirOutputButNoMemory(t *testing.T) {
	s := open(t, Options{Keep: time.Minute, Now: func() time.Time { return at(100) }})
	batch := Batch{Memory: map[string][]byte{"cursor": {1}}}
	for shard := range 3 * pruneRows {
		old := attempt("a", 0, shard, "ok")
		old.Output = make([]byte, 2000)
		batch.Entries = append(batch.Entries, old)
	}
	must(t, s.Save(batch))
	save(t, s, withFile(t, s, attempt("a", 50, 0, "ok"), "new"), withFile(t, s, attempt("a", 1, 0, "ok"), "old"))

	must(t, s.prune(t.Context()))
	expect(t, "entries", brief(query(t, s, Query{})), "a/50/0=ok")
	expect(t, "files", outputFiles(t, s), 1)
	memory, err := s.Memory()
	must(t, err)
	expect(t, "memory", memory, batch.Memory)
	must(t, s.Close())
	if size := folderSize(t, s); size > 200_000 {
		t.Errorf("%d bytes were not given back", size)
	}
}

func TestSizeLevelsOff(t *testing.T) {
	const maxSize = 5 << 20
	for _, c := range []struct {
		name                string
		runs, shards, bytes int
		inFile              bool
	}{
		{"short outputs", 200, 10, 10 << 10, false},
		{"output files", 200, 2, 100 << 10, true},
		{"no output", 100, 500, 0, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := open(t, Options{MaxSize: maxSize})
			text := strings.Repeat("x", c.bytes)
			var last Saved
			var peak int64
			for slot := range c.runs {
				var entries []Saved
				for shard := range c.shards {
					last = attempt("a", slot, shard, "ok")
					last.Output = []byte(text)
					if c.inFile {
						last = withFile(t, s, last, text)
					}
					entries = append(entries, last)
				}
				save(t, s, entries...)
				peak = max(peak, folderSize(t, s))
				select { // as Run does, but in step with the test
				case <-s.pruneSoon:
					must(t, s.prune(t.Context()))
				default:
				}
			}
			if peak > maxSize || folderSize(t, s) < maxSize/2 {
				t.Errorf("%d bytes at the peak, %d at the end", peak, folderSize(t, s))
			}
			if c.inFile && outputFiles(t, s) > maxSize/c.bytes {
				t.Errorf("%d files", outputFiles(t, s))
			}
			expect(t, "the newest output", output(t, s, last), text)
			expect(t, "problems", s.Problems(), nil)
		})
	}
}

func TestTalkativeJobPushesOutOutputButNotEntries(t *testing.T) {
	s := open(t, Options{MaxSize: 1 << 20})
	nightly := attempt("nightly", 0, 0, "ok")
	nightly.Output = []byte("done")
	save(t, s, nightly)
	run(t, s)
	for slot := range 50 {
		save(t, s, withFile(t, s, attempt("talkative", slot, 0, "ok"), strings.Repeat("x", 100_000)))
	}
	eventually(t, "old outputs are gone", func() bool { return outputFiles(t, s) < 10 })
	expect(t, "entries", brief(query(t, s, Query{Job: "nightly"})), "nightly/0/0=ok")
	_, err := s.Output(t.Context(), nightly.Key())
	expect(t, "its output", err, ErrPruned)
}

func TestMemoryBeyondMaxSizeIsAProblem(t *testing.T) {
	s := open(t, Options{MaxSize: 1 << 20})
	must(t, s.Save(Batch{Entries: []Saved{attempt("a", 0, 0, "ok")}, Memory: map[string][]byte{"a": make([]byte, 2<<20)}}))
	must(t, s.prune(t.Context()))
	expect(t, "said", hasProblem(s, "max_size"), true)
	expect(t, "entries", brief(query(t, s, Query{})), "a/0/0=ok")
}

func TestSweepRemovesOnlyAbandonedFiles(t *testing.T) {
	s := open(t, Options{})
	kept := withFile(t, s, attempt("a", 0, 0, "ok"), "kept")
	save(t, s, kept)
	must(t, os.WriteFile(s.outputFile(77), []byte("its entry was never committed"), 0o600))
	withFile(t, s, attempt("a", 1, 0, "ok"), "abandoned")
	ending := withFile(t, s, attempt("a", 2, 0, "ok"), "on its way")
	running, err := os.Create(filepath.Join(s.OutputDir(), "running"))
	must(t, err)
	defer running.Close()

	unclaimed := s.sweep(nil)
	save(t, s, ending)
	s.sweep(unclaimed)
	files, err := filepath.Glob(s.path("output*/*"))
	must(t, err)
	expect(t, "files", files, []string{s.outputFile(1), s.outputFile(2), running.Name()})
	expect(t, "output", output(t, s, ending), "on its way")
}

package history

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"ejd/pkg/sqlite"
)

// at is a time so many seconds into the day on which these tests play.
func at(seconds int) time.Time {
	return time.Date(2027, 3, 1, 0, 0, seconds, 0, time.FixedZone("", 8*3600))
}

// attempt is the first attempt of a shard, in the run of the slot at(slot).
func attempt(job string, slot, shard int, result string) Saved {
	e := Entry{
		Job: job, RunID: strconv.Itoa(slot), Shard: shard, Total: 3, Attempt: 1, Agent: "web-1", Cause: "schedule",
		Token: at(slot).UnixMicro(), ScheduledAt: at(slot), EndedAt: at(slot + 1), Result: result, Final: true,
	}
	if result != resultLost {
		e.StartedAt, e.ExitCode = new(at(slot)), new(0)
	}
	return Saved{Entry: e}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func open(tb testing.TB, o Options) *Store {
	tb.Helper()
	if o.Dir == "" {
		o.Dir = tb.TempDir()
	}
	s, err := Open(o)
	must(tb, err)
	tb.Cleanup(func() { must(tb, s.Close()) })
	return s
}

func run(t *testing.T, s *Store) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func save(tb testing.TB, s *Store, entries ...Saved) {
	tb.Helper()
	must(tb, s.Save(Batch{Entries: entries}))
}

func query(t *testing.T, s *Store, q Query) []Entry {
	t.Helper()
	entries, err := s.Query(t.Context(), q)
	must(t, err)
	return entries
}

// brief gives job/run/shard=result for each entry.
func brief(entries []Entry) string {
	var words []string
	for _, e := range entries {
		words = append(words, fmt.Sprintf("%s/%s/%d=%s", e.Job, e.RunID, e.Shard, e.Result))
	}
	return strings.Join(words, " ")
}

func withFile(t *testing.T, s *Store, e Saved, content string) Saved {
	t.Helper()
	e.OutputFile = filepath.Join(s.OutputDir(), e.Job+e.RunID+"-"+strconv.Itoa(e.Shard))
	e.Output, e.OutputSize = []byte(content[len(content)-3:]), int64(len(content))
	must(t, os.WriteFile(e.OutputFile, []byte(content), 0o600))
	return e
}

func output(t *testing.T, s *Store, e Saved) string {
	t.Helper()
	r, err := s.Output(t.Context(), e.Key())
	must(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	must(t, err)
	return string(data)
}

func hasProblem(s *Store, words string) bool {
	return slices.ContainsFunc(s.Problems(), func(p string) bool { return strings.Contains(p, words) })
}

func TestEntriesComeBackAsTheyWereSaved(t *testing.T) {
	ran := attempt("备份", 0, 2, "failed")
	ran.Step, ran.Host, ran.Reason, ran.ExitCode, ran.Final = "after", "web-2", "odd \xff\x00 bytes", new(137), false
	missed := Saved{Entry: Entry{
		Job: "b", RunID: "r", Shard: -1, Result: "missed", Count: 31_536_000,
		FirstAt: at(0).In(time.FixedZone("", -5*3600)), ScheduledAt: at(0).AddDate(900, 0, 0), EndedAt: at(9),
	}}
	s := open(t, Options{})
	save(t, s, ran, missed)
	expect(t, "entries", query(t, s, Query{}), []Entry{missed.Entry, ran.Entry})
}

func TestQuery(t *testing.T) {
	s := open(t, Options{})
	slow := attempt("a", 10, 1, "timeout")
	slow.EndedAt = at(99)
	save(t, s, attempt("a", 30, 0, "ok"), slow, attempt("b", 20, 0, "lost"), attempt("a", 10, 0, "ok"))
	for _, c := range []struct {
		query Query
		want  string
	}{
		{Query{}, "a/10/1=timeout a/30/0=ok b/20/0=lost a/10/0=ok"},
		{Query{Job: "a", Limit: 2}, "a/10/1=timeout a/30/0=ok"},
		{Query{Failed: true}, "a/10/1=timeout b/20/0=lost"},
		{Query{Job: "b", Failed: true}, "b/20/0=lost"},
		{Query{RunID: "10"}, "a/10/1=timeout a/10/0=ok"},
		{Query{Job: "a", RunID: "10", Failed: true}, "a/10/1=timeout"},
		{Query{Job: "a", Shard: new(0)}, "a/30/0=ok a/10/0=ok"},
		{Query{Since: at(31)}, "a/10/1=timeout a/30/0=ok"},
	} {
		expect(t, fmt.Sprintf("%+v", c.query), brief(query(t, s, c.query)), c.want)
	}
	expect(t, "no match", query(t, s, Query{Job: "' OR 1=1 --"}), []Entry{})
}

func TestOnlyABetterInformedEntryReplacesAnother(t *testing.T) {
	s := open(t, Options{})
	guess := attempt("a", 0, 0, "lost")
	cutOff := withFile(t, s, guess, "half of it")
	truth := attempt("a", 0, 0, "ok")
	truth.Output = []byte("all of it")

	save(t, s, guess, cutOff, guess)
	expect(t, "output", output(t, s, guess), "half of it")
	save(t, s, truth, cutOff, attempt("a", 0, 0, "failed"))
	expect(t, "entries", brief(query(t, s, Query{})), "a/0/0=ok")
	expect(t, "output", output(t, s, guess), "all of it")
	expect(t, "files", outputFiles(t, s), 0)
}

func TestMerge(t *testing.T) {
	one := []Entry{attempt("a", 2, 0, "lost").Entry, attempt("a", 0, 0, "ok").Entry}
	other := []Entry{attempt("a", 2, 0, "ok").Entry, attempt("b", 1, 0, "failed").Entry}
	expect(t, "all", brief(Merge(0, one, other)), "a/2/0=ok b/1/0=failed a/0/0=ok")
	expect(t, "two", brief(Merge(2, other, one)), "a/2/0=ok b/1/0=failed")
	expect(t, "none", Merge(5), []Entry{})
}

func TestOutput(t *testing.T) {
	s := open(t, Options{MaxSize: 1 << 20})
	silent, short := attempt("a", 0, 0, "ok"), attempt("a", 0, 1, "ok")
	short.Output = []byte("short \xff\x00end")
	long := withFile(t, s, attempt("a", 0, 2, "ok"), "the long one's end")
	huge := withFile(t, s, attempt("a", 0, 3, "ok"), strings.Repeat("x", 1<<20)+"end")
	gone := withFile(t, s, attempt("a", 0, 4, "ok"), "removed before its end")
	must(t, os.Remove(gone.OutputFile))
	for range 2 { // as after a crash between Save and what follows it
		save(t, s, silent, short, long, huge, gone)
	}
	for i, want := range []string{"", "short \xff\x00end", "the long one's end", cutShort + "end", cutShort + "end"} {
		e := attempt("a", 0, i, "ok")
		expect(t, "output", output(t, s, e), want)
		tail, err := s.Tail(t.Context(), e.Key(), 5)
		must(t, err)
		expect(t, "tail", string(tail), want[max(len(want)-5, 0):])
	}
	expect(t, "files", outputFiles(t, s), 1)
	_, err := s.Output(t.Context(), Key{Job: "nobody"})
	expect(t, "unknown key", err, ErrNotFound)
}

func TestMemory(t *testing.T) {
	s := open(t, Options{})
	must(t, s.Save(Batch{Memory: map[string][]byte{"a": {1}, "b": {2}, "empty": {}}}))
	must(t, s.Save(Batch{Memory: map[string][]byte{"a": {3}, "b": nil, "never": nil}}))
	must(t, s.Close())
	memory, err := open(t, s.options).Memory()
	must(t, err)
	expect(t, "memory", memory, map[string][]byte{"a": {3}, "empty": {}})
}

func TestReadingWithoutAnAgent(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	expect(t, "before any agent", query(t, open(t, Options{Dir: dir, ReadOnly: true}), Query{}), []Entry{})
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading made the folder: %v", err)
	}
	save(t, open(t, Options{Dir: dir}), attempt("a", 0, 0, "ok"))
	reader := open(t, Options{Dir: dir, ReadOnly: true})
	expect(t, "beside an agent", brief(query(t, reader, Query{})), "a/0/0=ok")
	expect(t, "saving", reader.Save(Batch{}), errReadOnly)
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	s := open(t, Options{})
	_, err := s.db.writer.ExecContext(t.Context(), "PRAGMA user_version = 99")
	must(t, errors.Join(err, s.Close()))
	if _, err := Open(s.options); !errors.Is(err, sqlite.ErrNewer) || hasProblem(s, "damaged") {
		t.Errorf("got %v and %q", err, s.Problems())
	}
}

func TestWhatWasSavedSurvivesKill(t *testing.T) {
	const dirVariable = "HISTORY_TEST_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		s := open(t, Options{Dir: dir})
		for slot := 0; ; slot++ {
			must(t, s.Save(Batch{
				Entries: []Saved{withFile(t, s, attempt("a", slot, 0, "ok"), "printed")},
				Memory:  map[string][]byte{"last": []byte(strconv.Itoa(slot))},
			}))
			fmt.Println(slot)
		}
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), dirVariable+"="+dir)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	acknowledged := 0
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if acknowledged++; acknowledged == 200 {
			must(t, child.Process.Kill())
		}
	}
	expect(t, "its end", fmt.Sprint(child.Wait()), "signal: killed")

	s := open(t, Options{Dir: dir})
	entries := query(t, s, Query{})
	if len(entries) < acknowledged {
		t.Fatalf("%d of %d entries are left", len(entries), acknowledged)
	}
	memory, err := s.Memory()
	must(t, err)
	expect(t, "the memory of the last batch", string(memory["last"]), entries[0].RunID)
	expect(t, "the last output", output(t, s, Saved{Entry: entries[0]}), "printed")
}

func TestFullDiskIsAProblemUntilThereIsRoom(t *testing.T) {
	s := open(t, Options{Keep: time.Second, Now: func() time.Time { return at(0) }})
	limitPages := func(pages int) {
		_, err := s.db.writer.ExecContext(t.Context(), fmt.Sprintf("PRAGMA max_page_count = %d", pages))
		must(t, err)
	}
	limitPages(1)
	long, large := withFile(t, s, attempt("a", 0, 0, "ok"), "in a file"), attempt("a", 0, 1, "ok")
	large.Output = make([]byte, 20_000)
	if err := s.Save(Batch{Entries: []Saved{long, large}}); err == nil || !hasProblem(s, "disk is full") {
		t.Fatalf("got %v and %q", err, s.Problems())
	}
	s.probe()
	expect(t, "still a problem", hasProblem(s, "disk is full"), true)
	expect(t, "half a batch", brief(query(t, s, Query{})), "")

	run(t, s)
	limitPages(1 << 20)
	eventually(t, "the problem ends", func() bool { return len(s.Problems()) == 0 })
	save(t, s, long, large)
	expect(t, "output", output(t, s, long), "in a file")
}

func TestDamagedDatabaseIsSetAside(t *testing.T) {
	for _, c := range []struct {
		name       string
		page       int64
		wantMemory map[string][]byte
	}{
		{"its header, found by Open", 0, map[string][]byte{}},
		{"its entries, found by Save", 2, map[string][]byte{"cursor": {7}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := open(t, Options{})
			must(t, s.Save(Batch{
				Entries: []Saved{withFile(t, s, attempt("a", 0, 0, "ok"), "old output")},
				Memory:  map[string][]byte{"cursor": {7}},
			}))
			must(t, s.Close())
			data, err := os.ReadFile(s.path(databaseFile))
			must(t, err)
			copy(data[c.page*pageSize:], strings.Repeat("junk", 100))
			must(t, os.WriteFile(s.path(databaseFile), data, 0o600))

			s = open(t, s.options)
			save(t, s, attempt("a", 1, 0, "ok"))
			expect(t, "entries", brief(query(t, s, Query{})), "a/1/0=ok")
			memory, err := s.Memory()
			must(t, err)
			expect(t, "memory", memory, c.wantMemory)

			folders, _ := filepath.Glob(s.path("history.db.damaged-*"))
			if len(folders) != 1 || !hasProblem(s, folders[0]) {
				t.Fatalf("got %q and %q", folders, s.Problems())
			}
			for _, name := range []string{databaseFile, "output/1"} {
				_, err := os.Stat(filepath.Join(folders[0], name))
				must(t, err)
			}
			must(t, os.RemoveAll(folders[0]))
			expect(t, "problems", s.Problems(), nil)
		})
	}
}

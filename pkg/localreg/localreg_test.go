package localreg_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ejd/pkg/localreg"
	"ejd/pkg/registry"
	rt "ejd/pkg/registry/registrytest"
	"ejd/pkg/sqlite"
)

func newFile(tb testing.TB) string { return filepath.Join(tb.TempDir(), "registry.db") }

func open(tb testing.TB, file string) *localreg.Registry {
	tb.Helper()
	r, err := localreg.Open(file, time.Now)
	must(tb, err)
	tb.Cleanup(func() { must(tb, r.Close()) })
	return r
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func heartbeat(path string) registry.Op {
	op := rt.Set(path, "beat", registry.AnyVersion)
	op.Volatile = true
	return op
}

func TestConformance(t *testing.T) {
	rt.Run(t, func(t *testing.T) registry.Registry { return open(t, newFile(t)) })
}

func TestOnlyLastingChangesSurviveACrash(t *testing.T) {
	file := newFile(t)
	before := rt.Open(t, open(t, file))
	before.Must(rt.Create("/", ""), rt.Create("/a", ""), rt.Create("/a/b", "1"), rt.Create("/a-b", ""), rt.Create("/gone", ""), rt.Ephemeral("/live"))
	before.Must(rt.Set("/a/b", "2", 0), rt.Delete("/gone", 0), rt.Set("/live", "", 0), heartbeat("/a"))

	// A copy of the files, while they are open, is what a crash would leave.
	crashed := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(crashed, os.DirFS(filepath.Dir(file))))
	after := rt.Open(t, open(t, filepath.Join(crashed, filepath.Base(file))))
	after.WantChildren("/", "a", "a-b")
	after.WantNode("/a", "", 0)
	after.WantNode("/a/b", "2", 1)
	if after.ID() == before.ID() {
		t.Errorf("the session ID %s was used again", after.ID())
	}
}

func TestFileStaysSmallAndLosesNothing(t *testing.T) {
	file, large := newFile(t), strings.Repeat("x", 100_000)
	for life := range int32(10) {
		r := open(t, file)
		c := rt.Open(t, r)
		if life == 0 {
			c.Must(rt.Create("/", ""), rt.Create("/busy", ""), rt.Create("/quiet", "kept"), rt.Create("/gone", ""))
			c.Must(rt.Delete("/gone", 0))
		}
		c.WantChildren("/", "busy", "quiet")
		c.WantNode("/quiet", "kept", 0)
		c.Must(rt.Ephemeral("/live"))
		for i := range int32(7) {
			c.Must(rt.Set("/busy", large, 7*life+i))
		}
		must(t, r.Close())
	}
	if info, err := os.Stat(file); err != nil || info.Size() > 2<<20 {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestFailedCompactionLosesNothing(t *testing.T) {
	file, large := newFile(t), strings.Repeat("x", 400_000)
	r := open(t, file)
	c := rt.Open(t, r)
	c.Must(rt.Create("/", ""), rt.Create("/small", "old"))
	for version := range int32(3) { // enough for the next commit to compact
		c.Must(rt.Set("/", large, version))
	}
	withFullDisk(t, func() {
		if err := c.Try(rt.Set("/small", "refused", 0)); !errors.Is(err, registry.ErrNotStored) {
			t.Fatalf("got %v", err)
		}
	})
	c.Must(rt.Create("/later", ""))
	must(t, r.Close())
	c = rt.Open(t, open(t, file))
	c.WantNode("/", large, 3)
	c.WantNode("/small", "old", 0)
	c.WantChildren("/", "later", "small")
}

func TestDamagedRowIsRefused(t *testing.T) {
	for _, row := range []string{"01", "0100000000ffffffffffffffff2f", "090000000000000001000000002f"} {
		file := newFile(t)
		must(t, open(t, file).Close())
		db, err := sqlite.Open(file, sqlite.Options{Migrations: []string{""}})
		must(t, err)
		_, err = db.ExecContext(t.Context(), "INSERT INTO log (changes) VALUES (unhex(?))", row)
		must(t, errors.Join(err, db.Close()))
		if _, err := localreg.Open(file, time.Now); err == nil || !strings.Contains(err.Error(), "damaged; move it away") {
			t.Errorf("%s: got %v", row, err)
		}
	}
}

// withFullDisk makes every write to a file fail.
func withFullDisk(t *testing.T, do func()) {
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Max: limit.Max}))
	defer func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit)) }()
	do()
}

func TestFullDiskFailsOnlyLastingChanges(t *testing.T) {
	file := newFile(t)
	r := open(t, file)
	rt.Open(t, r).Must(rt.Create("/", ""), rt.Create("/record", "old"))
	must(t, r.Close())

	var c *rt.Client
	batch := []registry.Op{rt.Set("/record", "new", 0), rt.Create("/more", ""), rt.Delete("/live", 0)}
	withFullDisk(t, func() {
		r = open(t, file)
		c = rt.Open(t, r)
		c.Must(rt.Ephemeral("/live"))
		for range 2 {
			if err := c.Try(batch...); !errors.Is(err, registry.ErrNotStored) {
				t.Fatalf("got %v", err)
			}
			c.Must(rt.Check("/live", 0), heartbeat("/"))
		}
	})
	c.WantChildren("/", "live", "record")
	c.WantNode("/record", "old", 0)

	c.Must(batch...)
	must(t, r.Close())
	rt.Open(t, open(t, file)).WantNode("/record", "new", 1)
}

func TestOneProcessAtATime(t *testing.T) {
	file := newFile(t)
	first := open(t, file)
	c := rt.Open(t, first)
	if _, err := localreg.Open(file, time.Now); !errors.Is(err, localreg.ErrBusy) {
		t.Fatalf("got %v", err)
	}
	must(t, first.Close())
	if _, err := first.Open(t.Context(), nil); err == nil || !c.Ended() {
		t.Error("a closed registry has a session")
	}
	open(t, file)
}

func TestUnreadableFilesAreRefusedAndLeftAlone(t *testing.T) {
	newer := newFile(t)
	db, err := sqlite.Open(newer, sqlite.Options{Migrations: make([]string, 99)})
	must(t, err)
	must(t, db.Close())
	if _, err := localreg.Open(newer, time.Now); !errors.Is(err, sqlite.ErrNewer) {
		t.Errorf("got %v", err)
	}

	garbage, text := newFile(t), strings.Repeat("not a database\n", 100)
	must(t, os.WriteFile(garbage, []byte(text), 0o600))
	_, err = localreg.Open(garbage, time.Now)
	if left, _ := os.ReadFile(garbage); err == nil || !strings.Contains(err.Error(), garbage) || string(left) != text {
		t.Fatalf("got %v, and %d bytes are left", err, len(left))
	}
	if !strings.Contains(err.Error(), "move it away") {
		t.Errorf("%q does not say what to do", err)
	}
}

func TestSetsAreStampedByTheGivenClock(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	r, err := localreg.Open(newFile(t), func() time.Time { return noon })
	must(t, err)
	defer r.Close()
	if got := rt.Open(t, r).Must(rt.Create("/", ""), heartbeat("/"))[1].Time; !got.Equal(noon) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkCommit(b *testing.B) {
	c := rt.Open(b, open(b, newFile(b)))
	c.Must(rt.Create("/", ""))
	var sets []registry.Op
	for _, path := range rt.Populate(c, 10_000) {
		sets = append(sets, rt.Set(path, strings.Repeat("x", 600), registry.AnyVersion))
	}
	rand.Shuffle(len(sets), reflect.Swapper(sets))
	for name, ops := range map[string][]registry.Op{"heartbeat": {heartbeat("/")}, "1 set": sets[:1], "500 sets": sets[:500], "10000 sets": sets} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for batch := range slices.Chunk(ops, 500) {
					c.Must(batch...)
				}
			}
		})
	}
}

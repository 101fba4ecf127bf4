package jobdir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ejd/pkg/job"
)

// A site is a scratch folder that holds the jobs folder "jobs", and a cache.
type site struct {
	testing.TB
	*Dir
	base string
}

func newSite(tb testing.TB) *site {
	s := &site{TB: tb, base: tb.TempDir()}
	s.restart()
	return s
}

func (s *site) restart() { s.Dir = New(Options{Dir: s.path("jobs"), CacheFile: s.path("cache")}) }

func (s *site) path(name string) string { return filepath.Join(s.base, name) }

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s *site) link(name, target string) {
	s.Helper()
	s.must(os.Symlink(target, s.path("new-link")))
	s.rename("new-link", name)
}

func (s *site) rename(from, to string) {
	s.Helper()
	s.must(os.Rename(s.path(from), s.path(to)))
}

// describe gives each job as name=command.
func describe(set Set) string {
	var jobs []string
	for _, name := range slices.Sorted(maps.Keys(set.Jobs)) {
		jobs = append(jobs, name+"="+set.Jobs[name].Command.Script)
	}
	return strings.Join(jobs, " ")
}

// want loads, and checks the jobs and a part of each error.
func (s *site) want(jobs string, errs ...string) Set {
	s.Helper()
	set := s.Load()
	matches := func(err *job.Error, part string) bool {
		return strings.Contains(strings.ReplaceAll(err.Error(), s.base+"/", ""), part)
	}
	if describe(set) != jobs || !slices.EqualFunc(set.Errors, errs, matches) {
		s.Fatalf("got %q and %v, want %q and %q", describe(set), set.Errors, jobs, errs)
	}
	return set
}

func TestWhichFilesAreRead(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"jobs/a.yaml", "jobs/sub/b.yml", "outside/c.yaml", "single.txt"} {
		s.write(name, "command: 1")
	}
	for _, litter := range []string{".a.yaml.swp", "a.yaml~", "#a.yaml#", "a.yaml.dpkg-old", "4913", ".git/x.yaml", "README.md", "../ejd.yaml"} {
		s.write("jobs/"+litter, "{")
	}
	s.write("jobs/empty.yaml", "# nothing yet\n")
	for name, target := range map[string]string{
		"more": "../outside", "d.yaml": s.path("single.txt"), "again": "sub", ".#a.yaml": "user@host.1",
		"self": ".", "sub/up": "..", "above": "..", "ring.yaml": "ring.yaml", "stale": "nowhere",
	} {
		s.link("jobs/"+name, target)
	}
	if set := s.want("a=1 b=1 c=1 d=1"); !set.Complete || set.Jobs["b"].Source.File != s.path("jobs/sub/b.yml") {
		t.Errorf("got %+v", set)
	}
}

func TestAnUnchangedJobKeepsItsPointer(t *testing.T) {
	s := newSite(t)
	const rest = "---\n{name: b, command: 1}\n---\n{name: c, command: 1, needs: b}"
	s.write("jobs/a.yaml", "command: 1\n"+rest)
	before := s.want("a=1 b=1 c=1").Jobs
	s.write("jobs/a.yaml", "# a new line\ncommand: 2\n"+rest)
	if after := s.want("a=2 b=1 c=1").Jobs; after["b"] != before["b"] || after["c"] != before["c"] || !after["b"].Spec.Shape.InStep {
		t.Errorf("got %v, then %v", before, after)
	}
}

func TestABrokenFileKeepsItsLastGoodJobsAcrossARestart(t *testing.T) {
	s := newSite(t)
	s.write("jobs/a.yaml", "command: 1\nshards: 5")
	s.write("jobs/b.yaml", "command: 1")
	if s.want("a=1 b=1").Previous != nil {
		t.Error("something was in force before any load")
	}
	s.write("jobs/a.yaml", "command: 2\nshards: 0")
	s.write("jobs/b.yaml", "command: 2")
	s.want("a=1 b=2", "jobs/a.yaml:2:9: shards")

	s.restart()
	if set := s.want("a=1 b=2", "a.yaml:2:9"); set.Complete || set.Previous["a"].Spec.Shape.Shards != 5 || set.Previous["b"] != set.Jobs["b"] {
		t.Errorf("got %+v", set)
	}
	s.write("jobs/a.yaml", "command: 3")
	s.must(os.Remove(s.path("jobs/b.yaml")))
	if set := s.want("a=3"); !set.Complete || set.Previous != nil {
		t.Errorf("got %+v", set)
	}
	s.restart()
	if previous := s.want("a=3").Previous; len(previous) != 1 {
		t.Errorf("got %v", previous)
	}
	s.must(os.Remove(s.path("jobs/a.yaml")))
	s.want("")
	s.restart()
	if s.want("").Previous == nil {
		t.Error("a cache with no jobs counts as none")
	}
}

func TestADuplicateLeavesTheJobInForceAlone(t *testing.T) {
	s := newSite(t)
	s.write("jobs/z.yaml", "{name: x, command: old}")
	s.want("x=old")
	s.write("jobs/a.yaml", "{name: x, command: new}")
	const duplicate = `jobs/a.yaml:1:1: the job "x" is already defined at jobs/z.yaml:1`
	s.want("x=old", duplicate)
	s.restart()
	s.want("x=old", duplicate)
	s.must(os.Remove(s.path("jobs/z.yaml")))
	s.want("x=new")
}

func TestAnEditThatBreaksNeedsWaits(t *testing.T) {
	s := newSite(t)
	s.write("jobs/a.yaml", "{command: 1, schedule: '@daily'}")
	s.write("jobs/b.yaml", "{command: 1, schedule: '@daily'}")
	s.write("jobs/c.yaml", "{command: 1, needs: [a, b]}")
	s.want("a=1 b=1 c=1")

	s.write("jobs/a.yaml", "{command: 2, needs: c}")
	s.want("a=1 b=1 c=1", "cycle")
	s.write("jobs/a.yaml", "{command: 2, schedule: '@hourly'}")
	s.want("a=1 b=1 c=1", "jobs/a.yaml: the edit is not in force, because of jobs/c.yaml:1:14: needs:")
	s.write("jobs/b.yaml", "{command: 2, schedule: '@hourly'}")
	s.want("a=2 b=2 c=1")

	s.write("jobs/d.yaml", "{command: 1, needs: e}")
	s.want("a=2 b=2 c=1", `unknown job "e"`)
	s.rename("jobs/a.yaml", "jobs/e.yaml")
	s.want("b=2 c=1 d=1 e=2", `jobs/c.yaml:1:14: needs: unknown job "a"`)
}

func TestWhatCannotBeReadDropsNothing(t *testing.T) {
	s := newSite(t)
	s.want("", "does not exist")
	s.write("jobs/sub/a.yaml", "command: 1")
	s.write("mounted/b.yaml", "command: 1")
	s.link("jobs/more", "../mounted")
	s.want("a=1 b=1")

	s.rename("mounted", "unmounted")
	s.want("a=1 b=1", "jobs/more: cannot be read")
	s.rename("jobs", "away")
	s.restart()
	if s.want("a=1 b=1", "jobs: the jobs folder does not exist").Complete {
		t.Error("complete with no folder")
	}
	s.write("jobs", "a file")
	s.want("a=1 b=1", "not a directory")
}

func TestAFileThatIsStillOpenForWritingIsNotRead(t *testing.T) {
	s := newSite(t)
	s.write("jobs/a.yaml", "command: old")
	s.want("a=old")
	f, err := os.Create(s.path("jobs/a.yaml"))
	s.must(err)
	for _, part := range []string{"", "command: rm -r /srv"} {
		_, err = f.WriteString(part)
		s.must(err)
		if s.want("a=old").Complete {
			t.Error("complete in the middle of a save")
		}
	}
	_, err = f.WriteString("/cache")
	s.must(err)
	s.must(f.Close())
	s.want("a=rm -r /srv/cache")
}

func TestNoFlickerWhileAnEditorSaves(t *testing.T) {
	s := newSite(t)
	s.write("jobs/a.yaml", "command: 0")
	s.want("a=0")
	stop, flickers := make(chan struct{}), make(chan int)
	go func() {
		n := 0
		for {
			select {
			case <-stop:
				flickers <- n
				return
			default:
				n += 1 - len(s.Load().Jobs)
			}
		}
	}()
	for i := range 20 {
		if i%2 == 0 {
			s.rename("jobs/a.yaml", "jobs/a.yaml~")
		}
		s.write("jobs/a.yaml", fmt.Sprint("command: ", i))
		s.want(fmt.Sprint("a=", i))
	}
	close(stop)
	if n := <-flickers; n != 0 {
		t.Errorf("the job was missing %d times", n)
	}
}

func TestTheCache(t *testing.T) {
	s := newSite(t)
	for i := range 60 {
		s.write("jobs/a.yaml", fmt.Sprint("command: ", i%2))
		s.want(fmt.Sprint("a=", i%2))
	}
	journal, err := os.ReadFile(s.path("cache"))
	s.must(err)
	if info, _ := os.Stat(s.path("cache")); info.Mode() != 0o600 || strings.Count(string(journal), "\n") > 20 {
		t.Errorf("got mode %v and\n%s", info.Mode(), journal)
	}

	s.write("cache", string(journal)+`{"file": "cut off by a cra`)
	s.write("jobs/a.yaml", "{")
	for range 2 {
		s.restart()
		s.want("a=1", "a.yaml:")
	}

	s.write("jobs/a.yaml", "command: 2")
	s.write("cache", `{"format": 2}`)
	s.restart()
	s.want("a=2", "a newer ejd wrote this")

	s.Dir = New(Options{Dir: s.path("jobs"), CacheFile: s.path("later/cache")})
	if !s.want("a=2", "later/cache: cannot be written").Complete {
		t.Error("the cache made the set incomplete")
	}
	s.must(os.Mkdir(s.path("later"), 0o700))
	s.want("a=2")
}

func TestTheLimitOfJobs(t *testing.T) {
	s := newSite(t)
	s.write("jobs/z.yaml", "command: 1")
	s.want("z=1")
	var many strings.Builder
	for i := range job.MaxJobs {
		fmt.Fprintf(&many, "{name: j%d, command: 1}\n---\n", i)
	}
	s.write("jobs/many.yaml", many.String())
	s.want("z=1", "limit of 20000")
}

func TestTheLimitOfShards(t *testing.T) {
	s := newSite(t)
	s.write("jobs/z.yaml", "command: 1")
	var wide strings.Builder
	for i := range job.MaxTotalShards / job.MaxShards {
		fmt.Fprintf(&wide, "{name: j%d, command: 1, shards: %d}\n---\n", i, job.MaxShards)
	}
	s.want("z=1")
	s.write("jobs/wide.yaml", wide.String())
	s.want("z=1", "limit of 200000")
}

func BenchmarkTenThousandFiles(b *testing.B) {
	s := newSite(b)
	for i := range 10000 {
		s.write(fmt.Sprintf("jobs/job-%d.yaml", i), fmt.Sprintf("schedule: \"%d * * * *\"\ncommand: ./run %d\nshards: 4\ntimeout: 5m\n", i%60, i))
	}
	edits := 0
	for _, c := range []struct {
		name    string
		prepare func()
	}{
		{"First", func() { os.Remove(s.path("cache")); s.restart() }},
		{"Restart", s.restart},
		{"OneEdit", func() { edits++; s.write("jobs/job-0.yaml", fmt.Sprint("command: ", edits)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.prepare()
				if set := s.Load(); len(set.Jobs) != 10000 {
					b.Fatal(set.Errors)
				}
			}
		})
	}
	b.Run("Poll", func(b *testing.B) {
		for b.Loop() {
			surveyFolder(s.path("jobs"), "").fingerprint()
		}
	})
}

func TestAnExtensionMayBeInCapitals(t *testing.T) {
	s := newSite(t)
	s.write("jobs/Backup.YAML", "command: a")
	s.write("jobs/report.Yml", "command: b")
	s.want("Backup=a report=b")
}

package jobdir

import (
	"context"
	"os"
	"testing"
	"time"
)

func TestWatch(t *testing.T) {
	s := newSite(t)
	s.options.CacheFile = ""
	ctx, cancel := context.WithCancel(t.Context())
	sets, done := make(chan string), make(chan struct{})
	go func() {
		defer close(done)
		// With polling out of the way, only inotify can report the edits below.
		s.watch(ctx, time.Hour, func() {
			select {
			case sets <- describe(s.Load()):
			case <-ctx.Done():
			}
		})
	}()
	defer func() {
		cancel()
		<-done
	}()
	await := func(want string) {
		t.Helper()
		for last, timeout := "nothing", time.After(20*time.Second); last != want; {
			select {
			case last = <-sets:
			case <-timeout:
				t.Fatalf("saw %q, want %q", last, want)
			}
		}
	}
	await("")

	// The folder is made later, then a sub-folder.
	s.write("jobs/a.yaml", "command: 1")
	await("a=1")
	s.write("jobs/deep/er/b.yaml", "command: 1")
	await("a=1 b=1")
	s.write("jobs/deep/er/b.yaml", "command: 2")
	await("a=1 b=2")
	s.rename("jobs/deep", "gone")
	await("a=1")

	// A symlink's target is edited, then replaced, outside the folder.
	s.write("outside/c.txt", "command: 1")
	s.link("jobs/c.yaml", "../outside/c.txt")
	await("a=1 c=1")
	s.write("outside/c.txt", "command: 2")
	await("a=1 c=2")
	s.write("outside/new", "command: 3")
	s.rename("outside/new", "outside/c.txt")
	await("a=1 c=3")

	// The folder is replaced, and the new one is edited.
	for _, command := range []string{"2", "3"} {
		s.must(os.RemoveAll(s.path("jobs")))
		s.write("jobs/a.yaml", "command: "+command)
		await("a=" + command)
		s.write("jobs/a.yaml", "command: edited")
		await("a=edited")
	}

	// Kubernetes swaps one hidden symlink.
	s.write("jobs/..v1/a.yaml", "command: v1")
	s.link("jobs/..data", "..v1")
	s.link("jobs/a.yaml", "..data/a.yaml")
	await("a=v1")
	s.write("jobs/..v2/a.yaml", "command: v2")
	s.link("jobs/..data", "..v2")
	await("a=v2")

	// Closing a file makes no event.
	f, err := os.Create(s.path("jobs/slow.yaml"))
	s.must(err)
	_, err = f.WriteString("command: 1")
	s.must(err)
	await("a=v2")
	s.must(f.Close())
	await("a=v2 slow=1")
}

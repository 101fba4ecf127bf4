// Package registrytest is the conformance suite that every registry must pass.
package registrytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"ejd/pkg/registry"
)

const anyVersion = registry.AnyVersion

// Run runs the suite. fresh gives a registry whose tree is empty. Each case has
// two sessions on it, and all but the first begin with the root made.
func Run(t *testing.T, fresh func(*testing.T) registry.Registry) {
	for i, c := range []struct {
		name string
		run  func(t *testing.T, a, b *Client)
	}{
		{"the root is a node like any other", root},
		{"versions count sets", versions},
		{"a refusal names its op and undoes the batch", refusals},
		{"a batch sees its own ops", ownOps},
		{"a check passes on a node that was made again", remadeNode},
		{"ephemeral nodes end with their session", ephemerals},
		{"sequence numbers rise", sequences},
		{"any name can be escaped", names},
		{"bad paths are refused", badPaths},
		{"batches are taken up to the limit", batchLimit},
		{"conditional writes lose no update", contention},
		{"many nodes are read in order", manyNodes},
		{"an ended call does nothing", endedCalls},
		{"a watch fires once", watchFiresOnce},
		{"a list watch sees only the list", listWatch},
		{"a missing node can be watched", watchMissing},
		{"a refused batch fires no watch", watchRefused},
		{"a watcher never misses the last change", watchRace},
		{"no event of a flood is lost", watchFlood},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := fresh(t)
			a, b := Open(t, r), Open(t, r)
			if i > 0 {
				a.Must(Create("/", ""))
			}
			c.run(t, a, b)
		})
	}
}

func root(_ *testing.T, a, b *Client) {
	b.WantReadError("/", registry.ErrNoNode)
	a.WantRefusal(0, registry.ErrNoNode, Create("/jobs", ""))
	a.Must(Create("/", "root"), Create("/jobs", ""))
	b.Await(registry.Event{Path: "/"})
	b.WantNode("/", "root", 0)
	b.WantRefusal(0, registry.ErrExists, Create("/", ""))
	a.Must(Delete("/jobs", 0), Delete("/", 0))
	a.WantReadError("/", registry.ErrNoNode)
}

func versions(t *testing.T, a, b *Client) {
	create := Create("/n", "first")
	if got := a.Must(create)[0].Path; got != "/n" {
		t.Errorf("created %q", got)
	}
	create.Data[0] = 'X' // the caller may use its buffer again
	b.WantNode("/n", "first", 0)

	volatile := Set("/n", "\x00\xff", anyVersion)
	volatile.Volatile = true
	before := time.Now().Truncate(time.Millisecond)
	for _, result := range a.Must(Set("/n", "second", 0), volatile) {
		if result.Time.Before(before) || result.Time.After(time.Now()) {
			t.Errorf("set at %v, which is not between %v and now", result.Time, before)
		}
	}
	a.Must(Check("/n", 2), Check("/n", anyVersion))
	a.Must(Create("/n/child", ""))
	a.Must()
	b.WantNode("/n", "\x00\xff", 2)
}

func refusals(_ *testing.T, a, _ *Client) {
	a.Must(Create("/full", "kept"), Create("/full/x", ""), Create("/leaf", "kept"), Ephemeral("/live"))
	for _, c := range []struct {
		op   registry.Op
		want error
	}{
		{Create("/full", ""), registry.ErrExists},
		{Create("/none/x", ""), registry.ErrNoNode},
		{Create("/live/x", ""), registry.ErrEphemeral},
		{Set("/none", "", anyVersion), registry.ErrNoNode},
		{Set("/full", "", 0), registry.ErrVersion},
		{Check("/none", anyVersion), registry.ErrNoNode},
		{Check("/full", 7), registry.ErrVersion},
		{Delete("/none", anyVersion), registry.ErrNoNode},
		{Delete("/full/x", 7), registry.ErrVersion},
		{Delete("/full", anyVersion), registry.ErrNotEmpty},
	} {
		a.WantRefusal(3, c.want, Create("/new", ""), Set("/full", "lost", 0), Delete("/leaf", 0), c.op, Check("/", 9))
		a.WantChildren("/", "full", "leaf", "live")
		a.WantNode("/full", "kept", 0)
		a.WantNode("/leaf", "kept", 0)
	}
}

func ownOps(_ *testing.T, a, _ *Client) {
	a.Must(Create("/n", ""), Create("/n/x", ""), Set("/n/x", "", 0), Check("/n/x", 1), Delete("/n/x", 1), Delete("/n", 0), Create("/n", "again"))
	a.WantNode("/n", "again", 0)
	a.WantChildren("/n")
}

// remadeNode is why a fence must be a path with the session's ID in it.
func remadeNode(t *testing.T, a, b *Client) {
	if a.ID() == b.ID() || a.ID() != registry.Escape(a.ID()) {
		t.Errorf("session IDs %q and %q", a.ID(), b.ID())
	}
	a.Must(Ephemeral("/leader"), Ephemeral("/leader~"+a.ID()))
	b.Must(Delete("/leader", 0), Delete("/leader~"+a.ID(), 0), Ephemeral("/leader"), Ephemeral("/leader~"+b.ID()))
	a.Must(Check("/leader", 0))
	a.WantRefusal(0, registry.ErrNoNode, Check("/leader~"+a.ID(), 0))
}

func ephemerals(t *testing.T, a, b *Client) {
	a.Must(Ephemeral("/a"), Ephemeral("/taken"), Create("/lasting", ""))
	b.Must(Ephemeral("/b"), Set("/a", "anyone may write", 0), Delete("/taken", 0), Ephemeral("/taken"))
	b.Watch(registry.Event{Path: "/a"})
	if err := errors.Join(a.Close(), a.Close()); err != nil || !a.Ended() || b.Ended() {
		t.Fatalf("closing: %v; ended: %v and %v", err, a.Ended(), b.Ended())
	}
	b.Await(registry.Event{Path: "/a"})
	b.WantChildren("/", "b", "lasting", "taken")
}

func sequences(t *testing.T, a, _ *Client) {
	last := int64(-1)
	for _, prefix := range []string{"/z-", "/a-", "/", "/z-"} {
		op := Ephemeral(prefix)
		op.Sequential = true
		path := a.Must(op)[0].Path
		number, err := strconv.ParseInt(strings.TrimPrefix(path, prefix), 10, 64)
		if err != nil || len(path) != len(prefix)+10 || number <= last {
			t.Fatalf("%q came after %d", path, last)
		}
		last = number
		a.Must(Delete(path, 0))
	}
}

func names(_ *testing.T, a, _ *Client) {
	var parts []string
	for _, name := range []string{"", ".", "..", "...", "a..", "a/b", "备份", "𠮷😀", "\x00\n\xff", "a b+c", "%41", "zookeeper"} {
		parts = append(parts, registry.Escape(name))
		a.Must(Create("/"+registry.Escape(name), name))
	}
	slices.Sort(parts)
	a.WantChildren("/", parts...)
	for _, part := range parts {
		a.WantNode("/"+part, registry.Unescape(part), 0)
	}
}

func badPaths(_ *testing.T, a, _ *Client) {
	for _, path := range []string{"", "a", "/a/", "//a", "/.", "/..", "/a/../b", "/😀", "/a\x00"} {
		a.WantRefusal(1, registry.ErrBadPath, Check("/", 0), Create(path, ""))
		a.WantReadError(path, registry.ErrBadPath)
	}
}

func batchLimit(_ *testing.T, a, _ *Client) {
	largest := strings.Repeat("x", registry.MaxBatch-Create("/big", "").Size())
	a.WantRefusal(0, registry.ErrTooLarge, Create("/big", largest+"x"))
	a.WantRefusal(0, registry.ErrTooLarge, Create("/big", strings.Repeat("x", 1<<20)))
	a.Must(Create("/big", largest))
	a.WantNode("/big", largest, 0)

	many := make([]registry.Op, registry.MaxBatch/Create("/0000", "").Size()+1)
	for i := range many {
		many[i] = Create(fmt.Sprintf("/%04d", i), "")
	}
	a.WantRefusal(len(many)-1, registry.ErrTooLarge, many...)
	a.Must(many[1:]...)
}

func contention(t *testing.T, a, b *Client) {
	a.Must(Create("/tally", ""))
	var writers errgroup.Group
	for _, c := range []*Client{a, a, b, b} {
		writers.Go(func() error {
			for won := 0; won < 10; {
				n, err := c.Get(t.Context(), "/tally", false)
				if err == nil {
					err = c.Try(Set("/tally", string(n.Data)+"|", n.Version))
				}
				if err == nil {
					won++
				} else if !errors.Is(err, registry.ErrVersion) {
					return err
				}
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil {
		t.Fatal(err)
	}
	a.WantNode("/tally", strings.Repeat("|", 40), 40)
}

func manyNodes(t *testing.T, a, b *Client) {
	paths := Populate(a, 500)
	found, err := registry.GetAll(t.Context(), b, append(paths, "/none"), false)
	if err != nil || len(found) != 501 || found[500].Exists {
		t.Fatalf("found %d, %v", len(found), err)
	}
	for i, path := range paths {
		if !found[i].Exists || strings.TrimSpace(string(found[i].Data)) != path {
			t.Fatalf("%s is %+v", path, found[i])
		}
	}
	if _, err := registry.GetAll(t.Context(), b, append(paths, "bad"), false); !errors.Is(err, registry.ErrBadPath) {
		t.Errorf("got %v", err)
	}
}

// Populate makes count nodes under the root, each of which holds its path, padded to 100 bytes.
func Populate(c *Client, count int) []string {
	c.tb.Helper()
	paths, ops := make([]string, count), make([]registry.Op, count)
	for i := range count {
		paths[i] = fmt.Sprintf("/a-job-and-its-shard-%06d", i)
		ops[i] = Create(paths[i], fmt.Sprintf("%100s", paths[i]))
	}
	for batch := range slices.Chunk(ops, 1000) {
		c.Must(batch...)
	}
	return paths
}

func endedCalls(t *testing.T, a, b *Client) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := a.Commit(ctx, []registry.Op{Create("/n", "")}); !errors.Is(err, context.Canceled) || !errors.Is(err, registry.ErrUnanswered) {
		t.Errorf("cancelled: %v", err)
	}
	if err := errors.Join(a.Close(), a.Try(Create("/n", ""))); !errors.Is(err, registry.ErrEnded) {
		t.Errorf("closed: %v", err)
	}
	a.WantReadError("/", registry.ErrUnanswered)
	b.WantChildren("/")
}

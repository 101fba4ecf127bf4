package registrytest

import (
	"slices"
	"testing"

	"ejd/pkg/registry"
)

func nodeEvent(path string) registry.Event { return registry.Event{Path: path} }
func listEvent(path string) registry.Event { return registry.Event{Path: path, Children: true} }

// wantEvents expects exactly these events since it was last called. Events
// come in order, so all are in once one for a later change is.
func (c *Client) wantEvents(want ...registry.Event) {
	c.tb.Helper()
	c.Watch(nodeEvent("/"))
	c.Must(Set("/", "", anyVersion))
	got := c.Await(nodeEvent("/"))
	if len(got) != len(want) || slices.ContainsFunc(want, func(e registry.Event) bool { return !slices.Contains(got, e) }) {
		c.tb.Fatalf("got the events %v, want %v", got, want)
	}
}

func watchFiresOnce(_ *testing.T, a, b *Client) {
	a.Must(Create("/n", ""))
	b.Watch(nodeEvent("/n"), nodeEvent("/n"), nodeEvent("/n"))
	a.Must(Create("/n/child", ""), Delete("/n/child", 0))
	b.wantEvents()
	a.Must(Set("/n", "", 0))
	a.Must(Set("/n", "", 1))
	b.wantEvents(nodeEvent("/n"))
	a.wantEvents()
	b.Watch(nodeEvent("/n"))
	b.Must(Delete("/n", 2))
	b.wantEvents(nodeEvent("/n"))
}

func listWatch(_ *testing.T, a, b *Client) {
	a.Must(Create("/n", ""), Create("/n/x", ""))
	b.Watch(listEvent("/n"), listEvent("/n"))
	a.Must(Set("/n", "", 0), Set("/n/x", "", 0), Create("/n/x/deep", ""), Delete("/n/x/deep", 0))
	b.wantEvents()
	a.Must(Create("/n/y", ""), Delete("/n/x", 1))
	b.wantEvents(listEvent("/n"))
	b.Watch(listEvent("/n"))
	a.Must(Delete("/n/y", 0))
	b.wantEvents(listEvent("/n"))
	b.Watch(listEvent("/n"), nodeEvent("/n"), listEvent("/"))
	a.Must(Delete("/n", 1))
	b.wantEvents(listEvent("/n"), nodeEvent("/n"), listEvent("/"))
}

func watchMissing(_ *testing.T, a, b *Client) {
	watched := []registry.Event{nodeEvent("/node"), listEvent("/list"), nodeEvent("/both"), listEvent("/both"), nodeEvent("/node/deep")}
	b.Watch(watched...)
	b.Watch(watched...)
	a.Must(Create("/node", ""), Create("/list", ""), Create("/both", ""), Create("/node/deep", ""))
	b.wantEvents(watched...)
}

func watchRefused(_ *testing.T, a, b *Client) {
	a.Must(Create("/n", ""))
	b.Watch(nodeEvent("/n"))
	a.WantRefusal(1, registry.ErrVersion, Set("/n", "", 0), Check("/n", 0))
	a.Must(Check("/n", 0))
	b.wantEvents()
	a.Must(Set("/n", "", 0))
	b.wantEvents(nodeEvent("/n"))
}

// watchRace sets its watch while the node comes, changes and goes.
func watchRace(t *testing.T, a, b *Client) {
	written := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = a.Try([]registry.Op{Create("/n", ""), Set("/n", "", 0), Delete("/n", 1)}[i%3])
		}
		if err == nil {
			err = a.Try(Set("/n", "last", 0))
		}
		written <- err
	}()
	for {
		b.Watch(nodeEvent("/n"))
		if n, _ := b.Get(t.Context(), "/n", true); string(n.Data) == "last" {
			break
		}
		b.Await(nodeEvent("/n"))
	}
	if err := <-written; err != nil {
		t.Fatal(err)
	}
}

func watchFlood(t *testing.T, a, b *Client) {
	paths := Populate(a, 1000)
	if _, err := registry.GetAll(t.Context(), b, paths, true); err != nil {
		t.Fatal(err)
	}
	var ops []registry.Op
	var events []registry.Event
	for _, path := range paths {
		ops, events = append(ops, Set(path, "", 0)), append(events, nodeEvent(path))
	}
	a.Must(ops...)
	b.wantEvents(events...)
}

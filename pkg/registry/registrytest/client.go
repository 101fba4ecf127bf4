package registrytest

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"ejd/pkg/registry"
)

// Client is a session whose methods fail the test on any error.
type Client struct {
	registry.Session
	tb testing.TB

	mu     sync.Mutex
	events []registry.Event
}

// Open opens a session that ends with the test.
func Open(tb testing.TB, r registry.Registry) *Client {
	tb.Helper()
	c := &Client{tb: tb}
	var err error
	c.Session, err = r.Open(tb.Context(), func(e registry.Event) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.events = append(c.events, e)
	})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

// Create is the op that makes a lasting node.
func Create(path, data string) registry.Op {
	return registry.Op{Kind: registry.Create, Path: path, Data: []byte(data)}
}

// Ephemeral is the op that makes an empty ephemeral node.
func Ephemeral(path string) registry.Op {
	return registry.Op{Kind: registry.Create, Path: path, Ephemeral: true}
}

// Set is the op that replaces a node's data.
func Set(path, data string, version int32) registry.Op {
	return registry.Op{Kind: registry.Set, Path: path, Data: []byte(data), Version: version}
}

// Check is the op that requires a version.
func Check(path string, version int32) registry.Op {
	return registry.Op{Kind: registry.Check, Path: path, Version: version}
}

// Delete is the op that deletes a node.
func Delete(path string, version int32) registry.Op {
	return registry.Op{Kind: registry.Delete, Path: path, Version: version}
}

// Must commits a batch.
func (c *Client) Must(ops ...registry.Op) []registry.Result {
	c.tb.Helper()
	results, err := c.Commit(c.tb.Context(), ops)
	if err != nil {
		c.tb.Fatal(err)
	}
	return results
}

// Try commits a batch, and gives its error.
func (c *Client) Try(ops ...registry.Op) error {
	_, err := c.Commit(c.tb.Context(), ops)
	return err
}

// WantRefusal expects a batch to be refused at the op with that index.
func (c *Client) WantRefusal(index int, want error, ops ...registry.Op) {
	c.tb.Helper()
	err := c.Try(ops...)
	refusal, ok := errors.AsType[*registry.OpError](err)
	if !ok || refusal.Index != index || refusal.Path != ops[index].Path || !errors.Is(err, want) || errors.Is(err, registry.ErrUnanswered) {
		c.tb.Fatalf("got %#v (%v), want %q at op %d", refusal, err, want, index)
	}
}

// WantNode expects a node's content.
func (c *Client) WantNode(path, data string, version int32) {
	c.tb.Helper()
	if n, err := c.Get(c.tb.Context(), path, false); err != nil || string(n.Data) != data || n.Version != version {
		c.tb.Fatalf("%s is %.40q at version %d, %v; want %.40q at %d", path, n.Data, n.Version, err, data, version)
	}
}

// WantChildren expects a node's children.
func (c *Client) WantChildren(path string, want ...string) {
	c.tb.Helper()
	if got, err := c.List(c.tb.Context(), path, false); err != nil || !slices.Equal(got, want) {
		c.tb.Fatalf("%s has %q, %v; want %q", path, got, err, want)
	}
	if n, err := c.Get(c.tb.Context(), path, false); err != nil || int(n.Children) != len(want) {
		c.tb.Fatalf("%s counts %d children, %v; want %d", path, n.Children, err, len(want))
	}
}

// WantReadError expects both Get and List to fail so, with a watch and without.
func (c *Client) WantReadError(path string, want error) {
	c.tb.Helper()
	for _, watch := range []bool{false, true} {
		_, getErr := c.Get(c.tb.Context(), path, watch)
		_, listErr := c.List(c.tb.Context(), path, watch)
		if !errors.Is(getErr, want) || !errors.Is(listErr, want) {
			c.tb.Fatalf("reading %q gave %v and %v, want %v", path, getErr, listErr, want)
		}
	}
}

// Watch sets the watches for events, on nodes that need not exist.
func (c *Client) Watch(events ...registry.Event) {
	c.tb.Helper()
	for _, e := range events {
		var err error
		if e.Children {
			_, err = c.List(c.tb.Context(), e.Path, true)
		} else {
			_, err = c.Get(c.tb.Context(), e.Path, true)
		}
		if err != nil && !errors.Is(err, registry.ErrNoNode) {
			c.tb.Fatal(err)
		}
	}
}

// Await waits for an event, takes it, and takes and returns those that came before it.
func (c *Client) Await(event registry.Event) (earlier []registry.Event) {
	c.tb.Helper()
	Eventually(c.tb, "an event for "+event.Path, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.Index(c.events, event)
		if i >= 0 {
			earlier, c.events = c.events[:i], c.events[i+1:]
		}
		return i >= 0
	})
	return earlier
}

// Ended tells whether Done is closed.
func (c *Client) Ended() bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

// Eventually waits for a condition, long enough for a heavily loaded machine.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Package tree is the registry's data model, with no I/O, goroutine or clock:
// versioned nodes, atomic batches, ephemeral nodes and sequence numbers. It is
// the heart of the embedded registry, and stands in for ZooKeeper in simulations.
package tree

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"ejd/pkg/registry"
)

const sequenceDigits = 10

// Tree is not safe for concurrent use. It is deterministic, and does not know
// which sessions live: its caller refuses the batches of one that has ended.
type Tree struct {
	nodes      map[string]*node
	ephemerals map[string]string // path to session
}

type node struct {
	registry.Node
	path string
	// children is in no order. Most parents have one child, for which a map is dear.
	children []*node
	place    int   // among its parent's children
	sequence int64 // for the next sequential child
}

// Change is one thing that a batch did.
type Change struct {
	Kind registry.Kind // Create, Set or Delete
	// Volatile is that of the Set.
	Volatile bool
	Path     string
	// Node is the content after a Create or a Set.
	Node registry.Node
	// Owner is the session of an ephemeral node.
	Owner string

	before  registry.Node // a Set
	deleted *node
}

// Events lists the watches that the change fires.
func (c Change) Events() []registry.Event {
	if c.Kind == registry.Set {
		return []registry.Event{{Path: c.Path}}
	}
	events := []registry.Event{{Path: c.Path}, {Path: c.Path, Children: true}}
	if parent, _ := split(c.Path); parent != "" {
		events = append(events, registry.Event{Path: parent, Children: true})
	}
	return events
}

// New returns a tree with no node, not even the root.
func New() *Tree {
	return &Tree{nodes: map[string]*node{}, ephemerals: map[string]string{}}
}

// Get reads a node.
func (t *Tree) Get(path string) (registry.Node, error) {
	n, ok := t.nodes[path]
	if !ok {
		return registry.Node{}, registry.ErrNoNode
	}
	return registry.Node{Data: n.Data, Version: n.Version, Children: int32(len(n.children))}, nil
}

// List gives a node's children, sorted.
func (t *Tree) List(path string) ([]string, error) {
	n, ok := t.nodes[path]
	if !ok {
		return nil, registry.ErrNoNode
	}
	var names []string
	for _, child := range n.children {
		_, name := split(child.path)
		names = append(names, name)
	}
	slices.Sort(names)
	return names, nil
}

// Creations gives a Create for each node as it is now, in no order.
func (t *Tree) Creations() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for path, n := range t.nodes {
			if !yield(Change{Kind: registry.Create, Path: path, Node: n.Node, Owner: t.ephemerals[path]}) {
				return
			}
		}
	}
}

// Apply applies all of ops, or none and returns a *registry.OpError. The
// results have no Time.
func (t *Tree) Apply(session string, ops []registry.Op) ([]registry.Result, []Change, error) {
	if err := registry.ValidateBatch(ops); err != nil {
		return nil, nil, err
	}
	results := make([]registry.Result, len(ops))
	changes := make([]Change, 0, len(ops))
	for i, op := range ops {
		change, err := t.apply(session, op)
		if err != nil {
			t.Undo(changes)
			return nil, nil, &registry.OpError{Index: i, Path: op.Path, Err: err}
		}
		if op.Kind == registry.Create {
			results[i].Path = change.Path
		}
		if op.Kind != registry.Check {
			changes = append(changes, change)
		}
	}
	return results, changes, nil
}

// Undo takes back the changes of the latest Apply. The sequence numbers that it drew stay spent.
func (t *Tree) Undo(changes []Change) {
	for _, c := range slices.Backward(changes) {
		switch c.Kind {
		case registry.Create:
			t.remove(c.Path)
		case registry.Delete:
			t.insert(c.deleted, c.Owner)
		default:
			t.nodes[c.Path].Node = c.before
		}
	}
}

// EndSession deletes the session's ephemeral nodes.
func (t *Tree) EndSession(session string) []Change {
	var changes []Change
	for _, path := range slices.Sorted(maps.Keys(t.ephemerals)) {
		if t.ephemerals[path] == session {
			changes = append(changes, t.remove(path))
		}
	}
	return changes
}

// Restore puts back a lasting node that was stored; parents come before their
// children, and a parent that was lost comes back empty.
func (t *Tree) Restore(path string, content registry.Node) error {
	if err := registry.ValidatePath(path); err != nil {
		return err
	}
	if parent, name := split(path); parent != "" {
		if t.nodes[parent] == nil {
			if err := t.Restore(parent, registry.Node{}); err != nil {
				return err
			}
		}
		if number, err := strconv.ParseInt(name[max(len(name)-sequenceDigits, 0):], 10, 64); err == nil {
			t.nodes[parent].sequence = max(t.nodes[parent].sequence, number+1)
		}
	}
	t.insert(&node{Node: content, path: path}, "")
	return nil
}

func (t *Tree) apply(session string, op registry.Op) (Change, error) {
	if op.Kind == registry.Create {
		return t.create(session, op)
	}
	n, ok := t.nodes[op.Path]
	switch {
	case !ok:
		return Change{}, registry.ErrNoNode
	case op.Version != registry.AnyVersion && op.Version != n.Version:
		return Change{}, registry.ErrVersion
	case op.Kind == registry.Check:
		return Change{}, nil
	case op.Kind == registry.Set:
		before := n.Node
		n.Node = registry.Node{Data: op.DataToKeep(), Version: n.Version + 1}
		return Change{
			Kind: registry.Set, Path: op.Path, Node: n.Node,
			Owner: t.ephemerals[op.Path], Volatile: op.Volatile, before: before,
		}, nil
	case len(n.children) > 0:
		return Change{}, registry.ErrNotEmpty
	default:
		return t.remove(op.Path), nil
	}
}

func (t *Tree) create(session string, op registry.Op) (Change, error) {
	change := Change{Kind: registry.Create, Path: op.Path, Node: registry.Node{Data: op.DataToKeep()}}
	if op.Ephemeral {
		change.Owner = session
	}
	if op.Sequential {
		op.Path += "0"
	}
	if parentPath, _ := split(op.Path); parentPath != "" {
		parent, ok := t.nodes[parentPath]
		if !ok {
			return Change{}, registry.ErrNoNode
		}
		if t.ephemerals[parentPath] != "" {
			return Change{}, registry.ErrEphemeral
		}
		if op.Sequential {
			change.Path += fmt.Sprintf("%0*d", sequenceDigits, parent.sequence)
			parent.sequence++
		}
	}
	if t.nodes[change.Path] != nil {
		return Change{}, registry.ErrExists
	}
	t.insert(&node{Node: change.Node, path: change.Path}, change.Owner)
	return change, nil
}

func (t *Tree) insert(n *node, owner string) {
	t.nodes[n.path] = n
	if owner != "" {
		t.ephemerals[n.path] = owner
	}
	if parentPath, _ := split(n.path); parentPath != "" {
		parent := t.nodes[parentPath]
		n.place, parent.children = len(parent.children), append(parent.children, n)
	}
}

func (t *Tree) remove(path string) Change {
	n := t.nodes[path]
	change := Change{Kind: registry.Delete, Path: path, Owner: t.ephemerals[path], deleted: n}
	delete(t.nodes, path)
	delete(t.ephemerals, path)
	if parentPath, _ := split(path); parentPath != "" {
		parent := t.nodes[parentPath]
		last := len(parent.children) - 1
		parent.children[n.place], parent.children[last].place = parent.children[last], n.place
		parent.children = slices.Delete(parent.children, last, last+1)
	}
	return change
}

// split gives the root no parent.
func split(path string) (parent, name string) {
	if path == "/" {
		return "", ""
	}
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 1)], path[slash+1:]
}

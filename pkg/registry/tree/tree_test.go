package tree_test

import (
	"errors"
	"slices"
	"testing"

	"ejd/pkg/registry"
	rt "ejd/pkg/registry/registrytest"
	"ejd/pkg/registry/tree"
)

// The conformance suite covers the rest, through the embedded registry.

func apply(t *testing.T, nodes *tree.Tree, session string, ops ...registry.Op) ([]registry.Result, []tree.Change) {
	t.Helper()
	results, changes, err := nodes.Apply(session, ops)
	if err != nil {
		t.Fatal(err)
	}
	return results, changes
}

func TestUndoRestoresDataAndOwners(t *testing.T) {
	nodes := tree.New()
	apply(t, nodes, "a", rt.Create("/", "old"), rt.Ephemeral("/z"), rt.Ephemeral("/live"))
	_, changes := apply(t, nodes, "b", rt.Set("/", "new", 0), rt.Delete("/live", 0), rt.Ephemeral("/live"), rt.Create("/n", ""))
	nodes.Undo(changes)

	if root, _ := nodes.Get("/"); string(root.Data) != "old" || root.Version != 0 {
		t.Errorf("the root is %+v", root)
	}
	if gone := nodes.EndSession("b"); len(gone) != 0 {
		t.Errorf("b owned %+v", gone)
	}
	gone := nodes.EndSession("a")
	want := []registry.Event{{Path: "/live"}, {Path: "/live", Children: true}, {Path: "/", Children: true}}
	if len(gone) != 2 || !slices.Equal(gone[0].Events(), want) {
		t.Errorf("a owned %+v", gone)
	}
	if children, _ := nodes.List("/"); len(children) != 0 {
		t.Errorf("%q are left", children)
	}
}

func TestSharedDataIsNotCopied(t *testing.T) {
	nodes, op := tree.New(), rt.Create("/", "data")
	op.Shared = true
	apply(t, nodes, "a", op)
	if root, _ := nodes.Get("/"); &root.Data[0] != &op.Data[0] {
		t.Error("it was copied")
	}
}

func TestChildrenGoInAnyOrder(t *testing.T) {
	nodes := tree.New()
	apply(t, nodes, "a", rt.Create("/", ""), rt.Create("/a", ""), rt.Create("/b", ""), rt.Create("/c", ""), rt.Create("/d", ""))
	_, changes := apply(t, nodes, "a", rt.Delete("/a", 0), rt.Delete("/c", 0))
	nodes.Undo(changes)
	apply(t, nodes, "a", rt.Delete("/d", 0), rt.Delete("/a", 0))
	if children, _ := nodes.List("/"); !slices.Equal(children, []string{"b", "c"}) {
		t.Errorf("%q are left", children)
	}
}

func TestRestoreMakesParentsAndContinuesSequences(t *testing.T) {
	nodes := tree.New()
	if err := nodes.Restore("/queue/item-0000000041", registry.Node{Version: 3}); err != nil {
		t.Fatal(err)
	}
	next := registry.Op{Kind: registry.Create, Path: "/queue/item-", Sequential: true}
	if results, _ := apply(t, nodes, "a", rt.Check("/queue/item-0000000041", 3), next); results[1].Path != "/queue/item-0000000042" {
		t.Errorf("got %+v", results)
	}
	if err := nodes.Restore("no-slash", registry.Node{}); !errors.Is(err, registry.ErrBadPath) {
		t.Errorf("got %v", err)
	}
}

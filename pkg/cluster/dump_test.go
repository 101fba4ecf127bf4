package cluster

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/job"
	"ejd/pkg/localreg"
	"ejd/pkg/registry"
	"ejd/pkg/registry/registrytest"
	"ejd/pkg/shard"
)

// listings is a session that notes which nodes are listed.
type listings struct {
	registry.Session
	mu    sync.Mutex
	paths []string
}

func (l *listings) List(ctx context.Context, path string, watch bool) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paths = append(l.paths, path)
	return l.Session.List(ctx, path, watch)
}

func TestADumpHasEveryNodeAndListsOnlyWhereItMust(t *testing.T) {
	r, err := localreg.Open(filepath.Join(t.TempDir(), "registry"), time.Now)
	rig.Check(t, err)
	t.Cleanup(func() { r.Close() })
	client := registrytest.Open(t, r)
	twoShards := string(shard.Encode(&shard.Job{Gen: 1, Spec: job.Spec{Shape: job.Shape{Shards: 2}}}))
	nodes := map[string]string{
		"/": "", "/jobs": "",
		"/jobs/whole": twoShards, "/jobs/whole/0": "{}", "/jobs/whole/1": "{}",
		"/jobs/odd": twoShards, "/jobs/odd/0": "{}", "/jobs/odd/0/below": "{}", "/jobs/odd/stray": "{}",
		"/jobs/damaged": "\xff", "/jobs/damaged/0": "{}",
	}
	for _, path := range slices.Sorted(maps.Keys(nodes)) {
		client.Must(registrytest.Create(path, nodes[path]))
	}

	session := &listings{Session: client.Session}
	dump, err := New(Options{Session: func() (registry.Session, error) { return session, nil }}).Dump(t.Context())
	rig.Check(t, err)
	if !maps.EqualFunc(dump, nodes, func(got DumpedNode, want string) bool { return string(got.Data)+string(got.Raw) == want }) {
		t.Errorf("the dump has %q", slices.Sorted(maps.Keys(dump)))
	}
	slices.Sort(session.paths)
	if got := strings.Join(session.paths, " "); got != "/ /jobs /jobs/damaged /jobs/odd /jobs/odd/0" {
		t.Errorf("it listed %s", got)
	}
}

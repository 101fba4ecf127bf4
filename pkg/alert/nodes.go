package alert

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// The nodes that belong to no one job.
const (
	docketPath     = shard.AlertsPath + "/jobs"
	vanishedPath   = shard.AlertsPath + "/vanished"
	unrunnablePath = shard.AlertsPath + "/unrunnable"
)

// nodes reads and writes the registry in one session.
type nodes struct{ session registry.Session }

// stored is one of this package's nodes as it was read. A missing or damaged one says nothing.
type stored[T story | docket | roll] struct {
	value   T
	path    string
	exists  bool
	version int32
}

func load[T story | docket | roll](ctx context.Context, n nodes, path string) (*stored[T], error) {
	node, exists, err := n.get(ctx, path)
	s := &stored[T]{path: path, exists: exists, version: node.Version}
	if exists && json.Unmarshal(node.Data, &s.value) != nil {
		s.value = *new(T)
	}
	return s, err
}

func loadDocket(ctx context.Context, n nodes) (*stored[docket], error) {
	d, err := load[docket](ctx, n, docketPath)
	d.value.Folds = slices.DeleteFunc(d.value.Folds, func(f *fold) bool { return f == nil || f.Jobs == nil })
	return d, err
}

// put writes the value back, on condition that nobody else has since it was read or put.
func (s *stored[T]) put() registry.Op {
	data, err := json.Marshal(&s.value)
	if err != nil {
		panic(err) // these types hold only strings, integers and their containers
	}
	if !s.exists {
		s.exists = true
		return registry.Op{Kind: registry.Create, Path: s.path, Data: data}
	}
	s.version++
	return registry.Op{Kind: registry.Set, Path: s.path, Data: data, Version: s.version - 1}
}

// update gives the write that the node needs, if any: it is deleted once it says nothing.
func (s *stored[T]) update(changed, idle bool) []registry.Op {
	switch {
	case idle && s.exists:
		return []registry.Op{{Kind: registry.Delete, Path: s.path, Version: s.version}}
	case changed && !idle:
		return []registry.Op{s.put()}
	}
	return nil
}

// win commits the writes that give the right to send a message. One with no answer
// counts as won, since a message twice is better than none.
func (n nodes) win(ctx context.Context, ops ...registry.Op) error {
	if len(ops) == 0 {
		return nil
	}
	if _, err := n.session.Commit(ctx, ops); !errors.Is(err, registry.ErrUnanswered) {
		return err
	}
	return nil
}

func (n nodes) get(ctx context.Context, path string) (node registry.Node, exists bool, err error) {
	node, err = n.session.Get(ctx, path, false)
	if errors.Is(err, registry.ErrNoNode) {
		return registry.Node{}, false, nil
	}
	return node, err == nil, err
}

// job gives nil for a job that the registry does not have, or that is retired.
func (n nodes) job(ctx context.Context, name string) (*shard.Job, error) {
	found, _, err := n.get(ctx, shard.JobPath(name))
	if node := shard.Decode[shard.Job](found.Data); node != nil && node.Retired == 0 {
		return node, nil
	}
	return nil, err
}

// glimpse is the versions of a job's records when they were read.
type glimpse map[shard.Key]int32

func (n nodes) records(ctx context.Context, name string, node *shard.Job) (records, glimpse, error) {
	keys := node.Keys()
	if node.Spec.Shape.EveryHost {
		parts, err := n.session.List(ctx, shard.JobPath(name), false)
		if err != nil {
			return nil, nil, err
		}
		for _, part := range parts {
			if node.Has(shard.Key(part)) {
				keys = append(keys, shard.Key(part))
			}
		}
	}
	paths := make([]string, len(keys))
	for i, key := range keys {
		paths[i] = shard.RecordPath(name, key)
	}
	found, err := registry.GetAll(ctx, n.session, paths, false)
	all, versions := make(records, len(found)), make(glimpse, len(found))
	for i, f := range found {
		all[keys[i]], versions[keys[i]] = shard.Decode[shard.Record](f.Data), f.Version
	}
	return all, versions, err
}

// hitch is a record that stood in the way of a verdict. While it is unchanged, the
// job's other records, of which there may be thousands, need not be read.
type hitch struct {
	path    string
	version int32
	rev     int64 // of the job's node
}

func (g glimpse) hitch(job string, node *shard.Job, key shard.Key) hitch {
	if key == "" {
		return hitch{}
	}
	return hitch{shard.RecordPath(job, key), g[key], node.Rev}
}

func (n nodes) remains(ctx context.Context, h hitch, job *shard.Job) bool {
	if h.path == "" || h.rev != job.Rev {
		return false
	}
	node, exists, _ := n.get(ctx, h.path) // an error is met again by the reads that follow
	return exists && node.Version == h.version
}

// overtaken says that a write was refused because another came first.
func overtaken(err error) bool { return errors.Is(err, registry.ErrVersion) }

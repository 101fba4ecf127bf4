package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// How long an order waits for others.
const (
	orderPatience = 5 * time.Second
	// noticePatience is for the leader's cache, and for what else is only a courtesy.
	noticePatience = 2 * time.Second
	leaderPatience = 30 * time.Second
)

var errImpatient = errors.New("waited too long")

// await asks until the answer is yes: quickly at first, and never so often that
// asking takes most of the time. A patience of zero leaves the limit to ctx.
func await(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	began := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		asked := time.Now()
		if yes, err := done(); yes || err != nil {
			return err
		}
		if patience > 0 && time.Since(began) > patience {
			return errImpatient
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(pause, min(time.Since(asked), time.Second))):
		}
	}
}

// briefly is await for something that is no failure if it does not come.
func briefly(ctx context.Context, done func() (bool, error)) error {
	if err := await(ctx, noticePatience, done); !errors.Is(err, errImpatient) {
		return err
	}
	return nil
}

// target is a job that an order or a question concerns, as it was read in one session.
type target struct {
	session registry.Session
	name    string
	node    *shard.Job
	version int32
}

// readJob gives a job, retired or not. It waits for one that is offered, and whose node the leader has yet to make.
func (c *Cluster) readJob(ctx context.Context, name string) (*target, error) {
	s, err := c.o.Session()
	if err != nil {
		return nil, err
	}
	t := &target{session: s, name: name}
	err = await(ctx, leaderPatience, func() (bool, error) {
		if err := t.reread(ctx); err != nil || t.node != nil {
			return true, err
		}
		_, err := c.Status(ctx, StatusQuery{Job: name, Detail: Outline})
		return false, err
	})
	if errors.Is(err, errImpatient) {
		err = Errorf(Refused, "the leader has not taken up %s yet; see `ejd status`", name)
	}
	return t, err
}

// readOne is the read that an order begins with, so that it fails soon, and
// before anything is in doubt, when the registry is away. A missing node is empty.
func readOne(ctx context.Context, s registry.Session, path string) (registry.Node, error) {
	bounded, cancel := context.WithTimeout(ctx, orderPatience)
	defer cancel()
	node, err := s.Get(bounded, path, false)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w within %s; `ejd doctor` may say why", registry.ErrUnanswered, orderPatience)
	}
	return node, except(err, registry.ErrNoNode)
}

func (t *target) reread(ctx context.Context) error {
	node, err := readOne(ctx, t.session, shard.JobPath(t.name))
	if err != nil {
		return err
	}
	t.node, t.version = shard.Decode[shard.Job](node.Data), node.Version
	return nil
}

// records reads all of the job's records. One that is damaged is nil.
func (t *target) records(ctx context.Context) (map[shard.Key]*shard.Record, error) {
	keys, err := t.keys(ctx)
	if err != nil {
		return nil, err
	}
	return t.read(ctx, keys)
}

func (t *target) keys(ctx context.Context) ([]shard.Key, error) {
	keys := t.node.Keys()
	if t.node.Spec.Shape.EveryHost {
		parts, err := children(ctx, t.session, shard.JobPath(t.name))
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			if t.node.Has(shard.Key(part)) {
				keys = append(keys, shard.Key(part))
			}
		}
	}
	return keys, nil
}

func (t *target) read(ctx context.Context, keys []shard.Key) (map[shard.Key]*shard.Record, error) {
	paths := make([]string, len(keys))
	for i, key := range keys {
		paths[i] = shard.RecordPath(t.name, key)
	}
	found, err := readAll[shard.Record](ctx, t.session, paths)
	records := make(map[shard.Key]*shard.Record, len(found))
	for i, record := range found {
		records[keys[i]] = record
	}
	return records, err
}

func (t *target) checkShard(index *int) error {
	shape := t.node.Shape()
	switch {
	case index == nil || (*index >= 0 && *index < shape.Shards):
		return nil
	case shape.Shards == 1:
		return Errorf(NotFound, "%s has no shard %d; its only shard is 0", t.name, *index)
	}
	return Errorf(NotFound, "%s has no shard %d; its shards are 0 to %d", t.name, *index, shape.Shards-1)
}

// edit changes a job's node, as often as it takes to do so on its latest
// version, and gives the job as committed. change alters t.node.
func (c *Cluster) edit(ctx context.Context, name string, change func(t *target) error) (*target, error) {
	for {
		t, err := c.readJob(ctx, name)
		if err != nil {
			return nil, err
		}
		if t.node.Retired != 0 {
			return nil, Errorf(NotFound, "%s was removed", name)
		}
		t.node = t.node.Edit(c.now())
		if err := change(t); err != nil {
			return nil, err
		}
		_, err = t.session.Commit(ctx, []registry.Op{{Kind: registry.Set, Path: shard.JobPath(name), Data: shard.Encode(t.node), Version: t.version}})
		if !errors.Is(err, registry.ErrVersion) {
			return t, doubt(err)
		}
	}
}

func doubt(err error) error {
	if errors.Is(err, registry.ErrUnanswered) {
		return fmt.Errorf("%w, so the order may or may not have been given; see `ejd status`", err)
	}
	return err
}

// shown waits until `ejd status` has caught up with a committed edit.
func (c *Cluster) shown(ctx context.Context, t *target, also func(*JobStatus) bool) error {
	return briefly(ctx, func() (bool, error) {
		status, err := c.status(ctx, StatusQuery{Job: t.name, Detail: Outline})
		if err != nil {
			return false, err
		}
		return !slices.ContainsFunc(status.Jobs, func(j JobStatus) bool {
			return j.Revision < t.node.Rev || (also != nil && !also(&j))
		}), nil
	})
}

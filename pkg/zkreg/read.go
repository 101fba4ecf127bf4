package zkreg

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"ejd/pkg/registry"
)

// readFunc makes one request for a path. With arm it sets a watch, if the node exists.
type readFunc[T any] func(path string, arm bool) (T, <-chan zk.Event, error)

func (s *session) Get(ctx context.Context, path string, watch bool) (registry.Node, error) {
	return read(ctx, s, registry.Event{Path: path}, watch, s.getNode)
}

func (s *session) List(ctx context.Context, path string, watch bool) ([]string, error) {
	children, err := read(ctx, s, registry.Event{Path: path, Children: true}, watch, s.getChildren)
	slices.Sort(children)
	return children, err
}

func (s *session) getNode(path string, arm bool) (node registry.Node, armed <-chan zk.Event, err error) {
	var stat *zk.Stat
	if arm {
		node.Data, stat, armed, err = s.conn.GetW(path)
	} else {
		node.Data, stat, err = s.conn.Get(path)
	}
	if err == nil {
		node.Version, node.Children = stat.Version, stat.NumChildren
	}
	return node, armed, err
}

func (s *session) getChildren(path string, arm bool) (children []string, armed <-chan zk.Event, err error) {
	if arm {
		children, _, armed, err = s.conn.ChildrenW(path)
	} else {
		children, _, err = s.conn.Children(path)
	}
	return children, armed, err
}

func read[T any](ctx context.Context, s *session, event registry.Event, watch bool, request readFunc[T]) (T, error) {
	var value, none T
	if err := registry.ValidatePath(event.Path); err != nil {
		return none, err
	}
	err := s.call(ctx, func() (err error) {
		if watch {
			value, err = readWatching(s, event, request)
		} else {
			value, _, err = request(s.absolute(event.Path), false)
		}
		return err
	})
	if err != nil {
		return none, err
	}
	return value, nil
}

// readWatching leaves a watch that will fire on the first change after what it read.
func readWatching[T any](s *session, event registry.Event, request readFunc[T]) (value T, err error) {
	path := s.absolute(event.Path)
	armed := s.watches.begin(event)
	defer func() { s.watches.finish(event, armed) }()
	if waiting(armed) {
		// Events come in order with answers, so a watch that still waits afterwards covers this read.
		if value, _, err = request(path, false); waiting(armed) {
			return value, err
		}
	}
	for {
		if value, armed, err = request(path, true); !errors.Is(err, zk.ErrNoNode) {
			return value, err
		}
		// Only Exists can watch a missing node. Its answer means nothing beside an error.
		exists, _, creation, existsErr := s.conn.ExistsW(path)
		if existsErr != nil {
			return value, existsErr
		}
		if !exists {
			armed = creation
			return value, err
		}
	}
}

package zkreg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"ejd/pkg/registry"
)

// Commit is always one Multi, which goes through the quorum even if it only checks.
func (s *session) Commit(ctx context.Context, ops []registry.Op) ([]registry.Result, error) {
	if err := registry.ValidateBatch(ops); err != nil {
		return nil, err
	}
	if len(ops) == 0 {
		return nil, s.interrupted(ctx)
	}
	requests := make([]any, len(ops))
	for i, op := range ops {
		if op.Kind == registry.Create && op.Path == "/" {
			if err := s.createAncestors(ctx); err != nil {
				return nil, blame(ops, i, err)
			}
		}
		requests[i] = s.request(op)
	}
	var answers []zk.MultiResponse
	err := s.call(ctx, func() (err error) {
		answers, err = s.conn.Multi(requests...)
		return err
	})
	if errors.Is(err, registry.ErrUnanswered) {
		return nil, err
	}
	if len(answers) != len(ops) {
		return nil, fmt.Errorf("%w: %d results for %d ops", registry.ErrUnanswered, len(answers), len(ops))
	}
	if err != nil {
		return nil, blame(ops, slices.IndexFunc(answers, func(a zk.MultiResponse) bool { return a.Error != nil }), err)
	}
	results := make([]registry.Result, len(ops))
	for i, answer := range answers {
		results[i].Path = s.relative(answer.String)
		if answer.Stat != nil {
			results[i].Time = time.UnixMilli(answer.Stat.Mtime)
		}
	}
	return results, nil
}

func blame(ops []registry.Op, index int, err error) error {
	if errors.Is(err, registry.ErrUnanswered) {
		return err
	}
	return &registry.OpError{Index: index, Path: ops[index].Path, Err: err}
}

// request may be sent after Commit has given up and returned.
func (s *session) request(op registry.Op) any {
	path := s.absolute(op.Path)
	switch op.Kind {
	case registry.Create:
		var flags int32
		if op.Ephemeral {
			flags |= zk.FlagEphemeral
		}
		if op.Sequential {
			flags |= zk.FlagSequence
			path = s.root + op.Path
		}
		return &zk.CreateRequest{Path: path, Data: op.DataToKeep(), Acl: s.acl, Flags: flags}
	case registry.Set:
		return &zk.SetDataRequest{Path: path, Data: op.DataToKeep(), Version: op.Version}
	case registry.Delete:
		return &zk.DeleteRequest{Path: path, Version: op.Version}
	default:
		return &zk.CheckVersionRequest{Path: path, Version: op.Version}
	}
}

// createAncestors makes the empty nodes above a nested namespace. Other
// clusters, with other passwords, may read them and settle there too; only this
// one may change them or delete their children.
func (s *session) createAncestors(ctx context.Context) error {
	acl := append(zk.WorldACL(zk.PermRead|zk.PermCreate), s.acl...)
	for i := 1; i < len(s.root); i++ {
		if s.root[i] != '/' {
			continue
		}
		err := s.call(ctx, func() error {
			// Where it exists, Create could be refused all the same, for want of a right to its parent.
			if exists, _, err := s.conn.Exists(s.root[:i]); err == nil && exists || errors.Is(err, zk.ErrNoAuth) {
				return nil
			}
			_, err := s.conn.Create(s.root[:i], nil, zk.FlagPersistent, acl)
			return err
		})
		if err != nil && !errors.Is(err, registry.ErrExists) {
			return err
		}
	}
	return nil
}

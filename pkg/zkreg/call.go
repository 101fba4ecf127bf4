package zkreg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"ejd/pkg/registry"
)

// call runs request, which the library does not bound, for a session timeout at
// the most. Its error is a refusal or wraps registry.ErrUnanswered. In the
// second case request may still be running, until it is answered or its
// connection ends, so what it writes to must not be read.
//
// Nothing is handed to the library while there is no connection: it would be
// sent on the next one, however long after its caller gave up.
func (s *session) call(ctx context.Context, request func() error) error {
	if err := s.interrupted(ctx); err != nil {
		return err
	}
	s.calls.Add(1)
	defer s.calls.Add(-1)
	online, timeout := s.state()
	limit := time.NewTimer(timeout)
	defer limit.Stop()
	answer := make(chan error, 1)
	for {
		select {
		case <-online:
			online = nil
			go func() { answer <- request() }()
		case err := <-answer:
			if errors.Is(err, zk.ErrSessionExpired) {
				s.end(registry.ErrEnded)
			}
			return translate(err)
		case <-limit.C:
			return fmt.Errorf("%w in %v", registry.ErrUnanswered, timeout)
		case <-ctx.Done():
			return s.interrupted(ctx)
		case <-s.life.Done():
			return registry.ErrEnded
		}
	}
}

func (s *session) interrupted(ctx context.Context) error {
	if s.life.Err() != nil {
		return registry.ErrEnded
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", registry.ErrUnanswered, err)
	}
	return nil
}

// translate takes anything but a known refusal to leave the outcome in doubt.
func translate(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zk.ErrNoNode):
		return registry.ErrNoNode
	case errors.Is(err, zk.ErrNodeExists):
		return registry.ErrExists
	case errors.Is(err, zk.ErrBadVersion):
		return registry.ErrVersion
	case errors.Is(err, zk.ErrNotEmpty):
		return registry.ErrNotEmpty
	case errors.Is(err, zk.ErrNoAuth):
		return registry.ErrDenied
	case errors.Is(err, zk.ErrNoChildrenForEphemerals):
		return registry.ErrEphemeral
	default:
		return fmt.Errorf("%w: %w", registry.ErrUnanswered, err)
	}
}

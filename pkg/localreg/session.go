package localreg

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"ejd/pkg/registry"
)

// sessionTimeout ends no session. Callers size their leases and holds by it.
const sessionTimeout = 10 * time.Second

type session struct {
	registry *Registry
	id       string
	done     <-chan struct{}
	cancel   context.CancelFunc
	wake     chan struct{}
	courier  sync.WaitGroup

	// Guarded by the registry's mu.
	watches map[registry.Event]struct{}
	fired   []registry.Event
}

func newSession(r *Registry, notify func(registry.Event)) *session {
	ctx, cancel := context.WithCancel(context.Background())
	s := &session{
		registry: r, id: registry.NewSessionID(), done: ctx.Done(), cancel: cancel,
		wake: make(chan struct{}, 1), watches: map[registry.Event]struct{}{},
	}
	s.courier.Go(func() { s.deliver(notify) })
	return s
}

func (s *session) ID() string             { return s.id }
func (s *session) Timeout() time.Duration { return sessionTimeout }
func (s *session) LocalAddr() netip.Addr  { return netip.Addr{} }
func (s *session) Done() <-chan struct{}  { return s.done }

func (s *session) Get(ctx context.Context, path string, watch bool) (registry.Node, error) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if err := s.beginRead(ctx, registry.Event{Path: path}, watch); err != nil {
		return registry.Node{}, err
	}
	return s.registry.tree.Get(path)
}

func (s *session) List(ctx context.Context, path string, watch bool) ([]string, error) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if err := s.beginRead(ctx, registry.Event{Path: path, Children: true}, watch); err != nil {
		return nil, err
	}
	return s.registry.tree.List(path)
}

func (s *session) Commit(ctx context.Context, ops []registry.Op) ([]registry.Result, error) {
	r := s.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := s.admit(ctx); err != nil {
		return nil, err
	}
	results, changes, err := r.tree.Apply(s.id, ops)
	if err != nil {
		return nil, err
	}
	now := r.now()
	for i, op := range ops {
		if op.Kind == registry.Set {
			results[i].Time = now
		}
	}
	if err := r.store.save(context.WithoutCancel(ctx), changes, r.tree); err != nil {
		r.tree.Undo(changes)
		return nil, fmt.Errorf("%w: %s: %w", registry.ErrNotStored, r.store.file, err)
	}
	r.announce(changes)
	return results, nil
}

func (s *session) Close() error {
	r := s.registry
	r.mu.Lock()
	delete(r.sessions, s)
	r.announce(r.tree.EndSession(s.id))
	r.mu.Unlock()
	s.stop()
	return nil
}

func (s *session) stop() {
	s.cancel()
	s.courier.Wait()
}

func (s *session) admit(ctx context.Context) error {
	if _, open := s.registry.sessions[s]; !open {
		return registry.ErrEnded
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", registry.ErrUnanswered, err)
	}
	return nil
}

func (s *session) beginRead(ctx context.Context, event registry.Event, watch bool) error {
	if err := registry.ValidatePath(event.Path); err != nil {
		return err
	}
	if err := s.admit(ctx); err != nil {
		return err
	}
	if watch {
		s.watches[event] = struct{}{}
	}
	return nil
}

func (s *session) fire(event registry.Event) {
	if _, watched := s.watches[event]; !watched {
		return
	}
	delete(s.watches, event)
	s.fired = append(s.fired, event)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// deliver calls notify under no lock, of ours or of whoever committed.
func (s *session) deliver(notify func(registry.Event)) {
	for {
		select {
		case <-s.done:
			return
		case <-s.wake:
		}
		s.registry.mu.Lock()
		fired := s.fired
		s.fired = nil
		s.registry.mu.Unlock()
		for _, event := range fired {
			notify(event)
		}
	}
}

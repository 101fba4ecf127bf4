// Package localreg is the embedded registry, for one host: a tree in memory
// whose lasting nodes are written through to SQLite.
package localreg

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"ejd/pkg/registry"
	"ejd/pkg/registry/tree"
	"ejd/pkg/sqlite"
)

// ErrBusy means that another process has the registry open.
var ErrBusy = errors.New("another ejd is using it")

// Registry serves any number of sessions in this process. They never expire.
type Registry struct {
	now func() time.Time

	// mu is held until a commit is on disk, so that nobody reads what may yet be undone.
	mu       sync.Mutex
	tree     *tree.Tree
	store    *store
	sessions map[*session]struct{} // nil once closed
}

// Open loads the registry in file, which it makes if need be. now stamps the results of Sets.
func Open(file string, now func() time.Time) (*Registry, error) {
	store, err := openStore(file)
	if err != nil {
		return nil, withAdvice(err)
	}
	nodes, err := store.load()
	if err != nil {
		return nil, errors.Join(withAdvice(fmt.Errorf("%s: %w", file, err)), store.close())
	}
	return &Registry{now: now, tree: nodes, store: store, sessions: map[*session]struct{}{}}, nil
}

func withAdvice(err error) error {
	if sqlite.Damaged(err) || errors.Is(err, errBadRow) {
		return fmt.Errorf("%w; move it away, and the agent builds a new one", err)
	}
	return err
}

// Open implements registry.Registry.
func (r *Registry) Open(_ context.Context, notify func(registry.Event)) (registry.Session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions == nil {
		return nil, errors.New("the embedded registry is closed")
	}
	s := newSession(r, notify)
	r.sessions[s] = struct{}{}
	return s, nil
}

// Close implements registry.Registry. It ends the sessions that are left.
func (r *Registry) Close() error {
	r.mu.Lock()
	sessions := r.sessions
	r.sessions = nil
	r.mu.Unlock()
	if sessions == nil {
		return nil
	}
	for s := range sessions {
		s.stop()
	}
	return r.store.close()
}

// announce fires the watches that changes touch. The caller holds mu.
func (r *Registry) announce(changes []tree.Change) {
	for _, change := range changes {
		for _, event := range change.Events() {
			for s := range r.sessions {
				s.fire(event)
			}
		}
	}
}

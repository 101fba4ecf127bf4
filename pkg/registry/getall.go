package registry

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// readsInFlight hides a network's round trip, yet keeps a heartbeat's wait
// behind the reads short.
const readsInFlight = 256

// Found is what GetAll learnt of one path.
type Found struct {
	Node
	Exists bool
}

// GetAll reads many nodes, with many requests in flight, and answers in the
// order of paths. It is no snapshot: each node is read as by Get.
func GetAll(ctx context.Context, s Session, paths []string, watch bool) ([]Found, error) {
	found := make([]Found, len(paths))
	err := Pipeline(ctx, s, len(paths), readsInFlight, func(ctx context.Context, i int) error {
		node, err := s.Get(ctx, paths[i], watch)
		if err != nil && !errors.Is(err, ErrNoNode) {
			return err
		}
		found[i] = Found{Node: node, Exists: err == nil}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Pipeline makes requests 0 to n-1 of s, at most inFlight at a time, and gives the first error.
func Pipeline(ctx context.Context, s Session, n, inFlight int, request func(ctx context.Context, i int) error) error {
	if !s.LocalAddr().IsValid() {
		inFlight = 1 // there is no round trip to hide, and each goroutine has a stack
	}
	var taken atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for range min(inFlight, n) {
		workers.Go(func() error {
			for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
				if err := request(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

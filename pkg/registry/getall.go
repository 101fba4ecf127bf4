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
	var taken atomic.Int64
	readers, ctx := errgroup.WithContext(ctx)
	for range min(readsInFlight, len(paths)) {
		readers.Go(func() error {
			for i := taken.Add(1) - 1; i < int64(len(paths)); i = taken.Add(1) - 1 {
				node, err := s.Get(ctx, paths[i], watch)
				if err != nil && !errors.Is(err, ErrNoNode) {
					return err
				}
				found[i] = Found{Node: node, Exists: err == nil}
			}
			return nil
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

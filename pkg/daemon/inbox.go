package daemon

import (
	"context"
	"errors"
	"sync"
)

// ErrStopped means that the agent is no longer running.
var ErrStopped = errors.New("the agent has stopped")

// inbox carries work to the loop, which alone touches the machine. Posting never blocks.
type inbox struct {
	mu     *sync.Mutex
	work   []func()
	ready  chan struct{}
	closed chan struct{}
}

func newInbox() inbox {
	return inbox{mu: new(sync.Mutex), ready: make(chan struct{}, 1), closed: make(chan struct{})}
}

func (in *inbox) post(work func()) {
	in.mu.Lock()
	in.work = append(in.work, work)
	in.mu.Unlock()
	in.wake()
}

// wake has the loop take another turn.
func (in *inbox) wake() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

func (in *inbox) take() []func() {
	in.mu.Lock()
	defer in.mu.Unlock()
	work := in.work
	in.work = nil
	return work
}

func (in *inbox) close() { close(in.closed) }

// ask has the loop answer a question, once it has acted on all earlier news.
func ask[T any](ctx context.Context, a *Agent, question func() T) (T, error) {
	answer := make(chan T, 1)
	a.inbox.post(func() {
		a.course.questions = append(a.course.questions, func() { answer <- question() })
	})
	var none T
	select {
	case got := <-answer:
		return got, nil
	case <-a.inbox.closed:
		return none, ErrStopped
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

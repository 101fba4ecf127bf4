package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
	"ejd/pkg/zkreg"
)

const (
	retryPause    = 100 * time.Millisecond
	maxRetryPause = time.Second
	// readsPerAnswer lets the machine get on with some of a long list of reads.
	readsPerAnswer = 2000
)

// link is one session, and the reads and commits on their way through it.
type link struct {
	a       *Agent
	session registry.Session
	ctx     context.Context
	end     context.CancelFunc
	calls   sync.WaitGroup
	// failure is why the registry refuses writes, other than a conflict or an outage.
	failure atomic.Pointer[string]
}

// Session gives the agent's session, or says why it has none.
func (a *Agent) Session() (registry.Session, error) {
	if l := a.current.Load(); l != nil {
		return l.session, nil
	}
	return nil, errors.New(*a.trouble.Load())
}

func (a *Agent) setTrouble(why string) { a.trouble.Store(&why) }

// stayConnected opens one session after another, for ever.
func (a *Agent) stayConnected(ctx context.Context) {
	said := ""
	for pause := retryPause; ; pause = min(2*pause, maxRetryPause) {
		l := &link{a: a}
		opened := time.Duration(exec.Now())
		session, err := a.access.open(ctx, a.warden != nil, func(event registry.Event) {
			l.post(func() { a.machine.Changed(event) })
		})
		switch {
		case ctx.Err() != nil && err != nil:
			return
		case err == nil:
			l.session, said, pause = session, "", retryPause/2
			l.serve(ctx, opened)
		default:
			a.setTrouble(err.Error())
			// An outage's details vary from one try to the next, and are said once.
			if kind := troubleKind(err); kind != said {
				said = kind
				a.log.Error("cannot join the cluster; trying again until it works", "error", err)
			}
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

func troubleKind(err error) string {
	if errors.Is(err, zkreg.ErrUnreachable) {
		return zkreg.ErrUnreachable.Error()
	}
	return err.Error()
}

func (l *link) serve(ctx context.Context, opened time.Duration) {
	a := l.a
	l.ctx, l.end = context.WithCancel(ctx)
	if a.warden != nil {
		if err := a.folder.note(l.session.ID()); err != nil {
			a.log.Warn("cannot note the session; after a crash, others will have to wait for it to expire", "error", err)
		}
	}
	a.inbox.post(func() {
		a.link = l
		a.current.Store(l)
		a.machine.Connected(l.session.ID(), l.session.Timeout(), opened)
	})
	select {
	case <-l.session.Done():
		a.inbox.post(func() { a.drop(l, "the session has expired") })
		<-l.ctx.Done()
	case <-l.ctx.Done():
	}
	if err := l.session.Close(); err != nil {
		a.log.Debug("closing the session", "error", err)
	}
	l.calls.Wait()
}

// drop ends a link, if it is still the agent's.
func (a *Agent) drop(l *link, why string) {
	if l == nil || a.link != l {
		return
	}
	a.machine.Disconnected()
	a.link = nil
	a.setTrouble("lost its session with the registry: " + why)
	a.current.Store(nil)
	a.log.Warn("lost the session; opening another", "why", why)
	l.end()
}

// post has the loop take news, unless the link has ended by then.
func (l *link) post(tell func()) {
	l.a.inbox.post(func() {
		if l.a.link == l {
			tell()
		}
	})
}

func (l *link) commit(batch *shard.Batch) {
	l.calls.Go(func() {
		results, err := l.session.Commit(l.ctx, batch.Ops)
		switch {
		case err == nil:
			if slices.ContainsFunc(batch.Ops, func(op registry.Op) bool { return op.Kind != registry.Check && !op.Volatile }) {
				l.failure.Store(nil)
			}
		case shard.Conflict(err), errors.Is(err, registry.ErrNotEmpty):
		case errors.Is(err, registry.ErrUnanswered):
			sleep(l.ctx, retryPause/4)
		default:
			l.fail(err)
		}
		l.post(func() { l.a.machine.Committed(batch, results, err) })
	})
}

// fail notes an error that trying again at once would only repeat.
func (l *link) fail(err error) {
	if l.ctx.Err() != nil {
		return
	}
	if errors.Is(err, registry.ErrDenied) {
		if _, err := l.session.Get(l.ctx, shard.FormatPath, false); errors.Is(err, registry.ErrDenied) {
			l.post(func() { l.a.drop(l, "the namespace has another secret") })
		}
	}
	failure := "the registry refuses this agent's requests, so shards may not start: " + err.Error()
	if l.failure.Swap(&failure) == nil {
		l.a.log.Error(failure)
	}
	sleep(l.ctx, maxRetryPause/2)
}

func (l *link) read(reads []shard.Read) {
	l.calls.Go(func() {
		for part := range slices.Chunk(reads, readsPerAnswer) {
			found, err := fetch(l.ctx, l.session, part)
			for ; err != nil; found, err = fetch(l.ctx, l.session, part) {
				if !errors.Is(err, registry.ErrUnanswered) {
					l.fail(err)
				}
				if !sleep(l.ctx, retryPause/4) {
					return
				}
			}
			l.post(func() {
				for i := range found {
					l.a.machine.Found(&found[i])
				}
			})
		}
	})
}

// readsInFlight hides a network's round trip, yet keeps short a claim's wait behind the reads.
const readsInFlight = 128

// fetch answers reads, many at a time.
func fetch(ctx context.Context, session registry.Session, reads []shard.Read) ([]shard.Found, error) {
	found := make([]shard.Found, len(reads))
	err := registry.Pipeline(ctx, session, len(reads), readsInFlight, func(ctx context.Context, i int) (err error) {
		f := &found[i]
		if f.Read = reads[i]; f.Children {
			f.Names, err = session.List(ctx, f.Path, f.Watch)
		} else {
			f.Node, err = session.Get(ctx, f.Path, f.Watch)
		}
		switch f.Exists = err == nil; {
		case err == nil, errors.Is(err, registry.ErrNoNode), errors.Is(err, registry.ErrBadPath):
		case errors.Is(err, registry.ErrDenied) && f.Path != "/" && f.Path != shard.FormatPath:
			// One stranger's node is as good as damaged, and must not hold up the rest.
			f.Exists = true
		default:
			return err
		}
		return nil
	})
	return found, err
}

package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"ejd/pkg/display"
)

// Options configures an Outbox.
type Options struct {
	// Dir is the state folder. Messages wait in its folder "outbox".
	Dir       string
	Agent     string
	Notifiers map[string]Config
	Logger    *slog.Logger // nil: none
}

// Outbox keeps messages until they have been delivered, at least once and in
// order for each notifier. It is safe for concurrent use.
type Outbox struct {
	agent   string
	spool   spool
	logger  *slog.Logger
	attempt func(context.Context, Config, Message) *failure
	wake    chan struct{}

	mu         sync.Mutex // guards what follows, and every queue
	queues     map[string]*queue
	lastNumber uint64
	unreadable map[string]error // by path
	closed     bool
}

// Open takes up the messages that were waiting, and drops those whose notifier is
// gone. With no notifiers it touches no file.
func Open(o Options) (*Outbox, error) {
	for name, c := range o.Notifiers {
		if err := c.Validate(); err != nil {
			return nil, fmt.Errorf("notifier %s: %w", name, err)
		}
	}
	b := &Outbox{
		agent:      o.Agent,
		spool:      spool(filepath.Join(o.Dir, "outbox")),
		logger:     cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		attempt:    attempt,
		wake:       make(chan struct{}, 1),
		queues:     map[string]*queue{},
		unreadable: map[string]error{},
	}
	for name, c := range o.Notifiers {
		b.queues[name] = &queue{name: name, config: c}
	}
	if len(b.queues) > 0 {
		b.load()
	}
	return b, nil
}

func (b *Outbox) load() {
	numbers, err := b.spool.list()
	if err != nil {
		b.unreadable[string(b.spool)] = err
	}
	for _, number := range numbers {
		b.lastNumber = max(b.lastNumber, number)
		l, err := b.spool.read(number)
		if err != nil {
			b.unreadable[b.spool.file(number)] = err
		} else if q := b.queues[l.Notifier]; q != nil {
			q.waiting = append(q.waiting, &item{number: number})
		} else {
			b.drop(&queue{name: l.Notifier}, &item{number: number}, "its notifier was removed")
		}
	}
	b.wakeUp()
}

// Send stores m for each of the named notifiers, and never waits for delivery.
// A name that is not configured is an error, and the others still get it. When
// the disk is full the message waits in memory, since that is when it is needed.
func (b *Outbox) Send(names []string, m Message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return errors.New("the outbox is closed")
	}
	if len(names) == 0 {
		return nil
	}
	var secrets []string
	for _, q := range b.queues {
		secrets = append(secrets, q.config.secrets()...)
	}
	m.Sender = cmp.Or(m.Sender, b.agent)
	m = m.prepared(secrets)

	var unknown error
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		q := b.queues[name]
		if q == nil {
			unknown = errors.Join(unknown, fmt.Errorf("no notifier is named %q; add it under notifiers in this agent's configuration", name))
			continue
		}
		if len(q.waiting) >= maxWaiting {
			b.drop(q, q.waiting[0], fmt.Sprintf("%d newer ones were waiting", maxWaiting))
		}
		b.lastNumber++
		it, l := &item{number: b.lastNumber}, &letter{Format: spoolFormat, Notifier: name, Stored: time.Now(), Message: m}
		if err := b.spool.write(it.number, l); err != nil {
			it.unstored = l
			b.logger.Warn("a message cannot be stored, and waits in memory", "notifier", name, "error", err)
		}
		q.waiting = append(q.waiting, it)
	}
	b.wakeUp()
	return unknown
}

// Run delivers until ctx ends. Each notifier with messages waiting has a
// goroutine of its own, so that a slow one holds up no other.
func (b *Outbox) Run(ctx context.Context) {
	var couriers sync.WaitGroup
	defer couriers.Wait()
	for {
		b.mu.Lock()
		for _, q := range b.queues {
			if len(q.waiting) > 0 && !q.served {
				q.served = true
				couriers.Go(func() { b.serve(ctx, q) })
			}
		}
		b.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-b.wake:
		}
	}
}

// Problems names the notifiers that fail or have dropped messages of late, and
// the files that cannot be read.
func (b *Outbox) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var problems []string
	for _, q := range b.queues {
		problems = append(problems, q.problems()...)
	}
	maps.DeleteFunc(b.unreadable, func(path string, _ error) bool {
		_, err := os.Lstat(path)
		return err != nil
	})
	if len(b.unreadable) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(b.unreadable)))
		problems = append(problems, fmt.Sprintf("%s in the outbox cannot be read, such as %s: %v; look, then remove",
			display.Count(len(b.unreadable), "file"), first, b.unreadable[first]))
	}
	slices.Sort(problems)
	return problems
}

// Close stores what waits only in memory, if it now can. Call it once Run has returned.
func (b *Outbox) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for _, q := range b.queues {
		for _, it := range q.waiting {
			if it.unstored == nil {
				continue
			}
			if err := b.spool.write(it.number, it.unstored); err != nil {
				return fmt.Errorf("messages for notifier %s are lost: %w", q.name, err)
			}
		}
	}
	return nil
}

func (b *Outbox) wakeUp() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

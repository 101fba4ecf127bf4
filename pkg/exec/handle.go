package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ErrUnknown is Read's answer for a command that was forgotten, or never given.
var ErrUnknown = errors.New("the warden does not know this command")

const (
	// startBatch bounds a frame, so that the first commands start while the rest are decoded.
	startBatch = 32
	// patience is how long Detach and Close wait for the warden.
	patience = 10 * time.Second
)

// Warden is the agent's handle on its warden. It is safe for concurrent use,
// from notify too, except that notify must not call Read, Detach or Close.
type Warden struct {
	options   Options
	notify    func([]Event)
	cancel    context.CancelFunc
	done      chan struct{} // closed when supervise has returned
	reattach  chan struct{}
	leaseEnds *time.Timer

	mu        sync.Mutex
	child     *child // nil between two wardens
	holding   bool   // requests wait in backlog
	backlog   []*request
	lease     Instant
	abilities Abilities
	given     map[ID]given // what the present warden was told to start, until it is forgotten
	reads     map[uint64]chan *chunk
	serial    uint64
	detaching chan struct{} // closed when the warden has fallen silent
	detached  bool
	closing   bool
}

type given struct {
	notBefore, started Instant
	ended              bool
}

// Open adopts the warden that this process had before it executed itself anew,
// with its living and ended commands as leftovers. Otherwise it does what Sweep
// does and starts a warden. ctx bounds only the opening. notify is called from
// one goroutine, in order, possibly before Open returns, and must not block.
func Open(ctx context.Context, o Options, notify func([]Event)) (*Warden, []Leftover, error) {
	w := &Warden{
		options: o, notify: notify,
		done: make(chan struct{}), reattach: make(chan struct{}, 1),
		given: map[ID]given{}, reads: map[uint64]chan *chunk{},
	}
	var leftovers []Leftover
	if w.child = adoptChild(ctx, o); w.child != nil {
		leftovers, w.child.welcome.Leftovers = w.child.welcome.Leftovers, nil
		for _, left := range leftovers {
			w.given[left.ID] = given{ended: left.Ending != nil}
		}
	} else {
		var err error
		if w.child, err = startChild(ctx, o); err != nil {
			return nil, nil, err
		}
		if leftovers, err = readLeftovers(o.StateDir); err != nil {
			w.child.bury()
			return nil, nil, errors.Join(err, w.child.welcome.Estate.clear(ctx))
		}
	}
	w.abilities = w.child.welcome.Abilities
	w.leaseEnds = time.AfterFunc(time.Duration(never), w.thaw)
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	w.retireIfIdle()
	go w.supervise(ctx, w.child)
	return w, leftovers, nil
}

// Lease lets commands start and run until an instant. A past one pauses at
// once. When a lease lapses, the commands that wait to start never do.
func (w *Warden) Lease(until Instant) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lease = until
	w.send(&request{Op: opLease, Until: until})
	w.leaseEnds.Reset(time.Duration(max(until, 0) - Now()))
}

// thaw makes sure that a warden which somebody stopped is running when the lease ends.
func (w *Warden) thaw() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.child != nil {
		w.child.thaw()
	}
}

// Intend notes commands that may follow, and returns once that is written.
// afresh says that every earlier one has started by now, or never will.
func (w *Warden) Intend(list []Intent, afresh bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.child != nil {
		w.child.intents.add(list, afresh)
	}
}

// Start runs commands, each of which gets an Ended event. An ID is free for
// another command only after Forget.
func (w *Warden) Start(commands []Command) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for batch := range slices.Chunk(commands, startBatch) {
		if w.holding {
			batch = slices.Clone(batch)
		}
		w.send(&request{Op: opStart, Commands: batch})
	}
}

// Stop sends each tree SIGTERM, and SIGKILL after its KillGrace. A paused tree
// is killed without ever resuming.
func (w *Warden) Stop(ids ...ID) { w.tell(opStop, ids) }

// Kill sends each tree SIGKILL.
func (w *Warden) Kill(ids ...ID) { w.tell(opKill, ids) }

// Resume lets paused trees run again. Under a lapsed lease each gets a new Paused event instead.
func (w *Warden) Resume(ids ...ID) { w.tell(opResume, ids) }

// Forget drops ended commands, which until then outlive the agent as leftovers.
func (w *Warden) Forget(ids ...ID) { w.tell(opForget, ids) }

func (w *Warden) tell(op op, ids []ID) {
	if len(ids) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.send(&request{Op: op, IDs: slices.Clone(ids)})
}

// send needs mu.
func (w *Warden) send(r *request) {
	if w.holding {
		w.backlog = append(w.backlog, r)
		return
	}
	w.child.out.send(r)
	for i := range r.Commands {
		w.given[r.Commands[i].ID] = given{notBefore: r.Commands[i].NotBefore}
	}
	if r.Op == opForget {
		for _, id := range r.IDs {
			if w.given[id].ended {
				delete(w.given, id)
			}
		}
		w.retireIfIdle()
	}
}

// Read returns a command's output from an offset of the whole stream, and the
// offset to ask for next. A marker line stands for what was dropped. No data
// means that there is none yet.
func (w *Warden) Read(ctx context.Context, id ID, offset int64) (data []byte, next int64, err error) {
	answer := make(chan *chunk, 1)
	w.mu.Lock()
	w.serial++
	serial := w.serial
	w.reads[serial] = answer
	w.send(&request{Op: opRead, IDs: []ID{id}, Serial: serial, Offset: max(offset, 0)})
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.reads, serial)
	}()
	select {
	case c := <-answer:
		if !c.Unknown {
			return c.Data, c.Next, nil
		}
	case <-w.done:
	case <-ctx.Done():
		return nil, offset, ctx.Err()
	}
	return nil, offset, ErrUnknown
}

// Abilities says what the warden can enforce.
func (w *Warden) Abilities() Abilities {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.abilities
}

// Detach prepares for syscall.Exec of a new binary, which calls Open with env
// added to its environment. Commands run on under the last lease. Later calls
// reach the warden only after Reattach.
func (w *Warden) Detach() (env []string, err error) {
	silent := make(chan struct{})
	w.mu.Lock()
	c := w.child
	if w.holding || w.closing {
		w.mu.Unlock()
		return nil, errors.New("the warden is being replaced or closed: try again")
	}
	c.thaw()
	w.send(&request{Op: opDetach})
	w.holding, w.detaching = true, silent
	w.mu.Unlock()

	select {
	case <-silent:
	case <-time.After(patience):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.detaching = nil
	if !w.detached {
		if w.child == c {
			w.release(&request{Op: opReattach})
		}
		return nil, errors.New("the warden did not answer")
	}
	if _, err := unix.FcntlInt(uintptr(c.out.fd), unix.F_SETFD, 0); err != nil {
		w.undoDetach()
		return nil, fmt.Errorf("keep the warden's socket open: %w", err)
	}
	return []string{fmt.Sprintf("%s=%d,%d,%d", adoptVariable, os.Getpid(), c.process.Pid, c.out.fd)}, nil
}

// Reattach undoes Detach, when the new binary could not be executed.
func (w *Warden) Reattach() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.undoDetach()
}

func (w *Warden) undoDetach() {
	if w.detached {
		w.detached = false
		unix.CloseOnExec(w.child.out.fd)
		w.release(&request{Op: opReattach})
		w.reattach <- struct{}{}
	}
}

// release sends first, and then what was held back. It needs mu.
func (w *Warden) release(first *request) {
	backlog := w.backlog
	w.holding, w.backlog = false, nil
	w.send(first)
	for _, r := range backlog {
		w.send(r)
	}
}

// Close kills what is left, delivers the last events and ends the warden.
// Endings that were not forgotten become leftovers. OnOrphan does not run.
func (w *Warden) Close() error {
	w.mu.Lock()
	w.undoDetach()
	w.closing = true
	w.send(&request{Op: opQuit})
	w.mu.Unlock()
	w.leaseEnds.Stop()
	w.thaw()
	defer w.cancel()
	select {
	case <-w.done:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("a command is still there %s after SIGKILL: look for a process in state D", patience)
	}
}

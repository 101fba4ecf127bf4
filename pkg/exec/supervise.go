package exec

import (
	"context"
	"fmt"
	"os"
	"time"
)

// supervise delivers each warden's events, and replaces one that has gone.
func (w *Warden) supervise(ctx context.Context, c *child) {
	defer close(w.done)
	for c != nil {
		w.listen(c)
		gone := Now()
		w.mu.Lock()
		lost, lease, closing := w.given, w.lease, w.closing
		w.child, w.holding, w.given = nil, true, map[ID]given{}
		for _, answer := range w.reads {
			offer(answer, &chunk{Unknown: true})
		}
		w.mu.Unlock()

		if !closing {
			// Its word on what never started must not outlast it: the next warden may start that.
			c.intents.add(nil, true)
		}
		if how := c.bury(); !closing && !c.retired {
			w.notify([]Event{{Kind: Trouble, Detail: fmt.Sprintf("the warden died (%s); killing its commands, and starting another", how)}})
		}
		if c.welcome.Estate.clear(ctx) != nil {
			return
		}
		if !closing {
			_ = os.Remove(leftoversPath(w.options.StateDir, c.welcome.Estate.Name)) // It may hold that word too.
		}
		w.reportLost(lost, gone)
		c = w.replace(ctx, lease)
	}
}

func (w *Warden) listen(c *child) {
	for {
		message, err := c.in.receive()
		if err != nil {
			c.kill()
			return
		}
		w.mu.Lock()
		for _, event := range message.Events {
			if event.Kind == Started || event.Kind == Ended {
				w.given[event.ID] = given{started: event.At, ended: event.Kind == Ended}
			}
		}
		if message.Chunk != nil {
			offer(w.reads[message.Chunk.Serial], message.Chunk)
		}
		detached := message.Detached && w.detaching != nil
		if detached {
			close(w.detaching)
			w.detached, w.detaching = true, nil
		}
		w.mu.Unlock()
		if len(message.Events) > 0 {
			w.notify(message.Events)
		}
		if detached {
			<-w.reattach // What comes next may be for the new binary.
		}
	}
}

// offer sends a value if the channel has room for it.
func offer[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

// reportLost ends the commands of a dead warden, whose trees have been killed.
func (w *Warden) reportLost(lost map[ID]given, gone Instant) {
	var events []Event
	for id, g := range lost {
		if g.ended {
			continue
		}
		ending := &Ending{How: Killed, ExitCode: exitKilled, Reason: "killed because the warden died", Ended: time.Now()}
		if g.started != 0 {
			ending.Started = ending.Ended.Add(time.Duration(g.started - Now()))
		} else if g.notBefore > gone.Add(time.Millisecond) {
			ending = neverStarted("the warden died")
		}
		events = append(events, Event{Kind: Ended, ID: id, Ending: ending})
	}
	if len(events) > 0 {
		w.notify(events)
	}
}

// replace starts another warden, for as long as it takes. It returns nil once the handle is closed.
func (w *Warden) replace(ctx context.Context, lease Instant) *child {
	for delay := 50 * time.Millisecond; ; delay = min(2*delay, 5*time.Second) {
		w.mu.Lock()
		closing := w.closing
		w.mu.Unlock()
		if closing {
			w.refuseBacklog("the agent is stopping")
			return nil
		}
		c, err := startChild(ctx, w.options)
		if err == nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.child, w.abilities = c, c.welcome.Abilities
			w.release(&request{Op: opLease, Until: lease})
			return c
		}
		w.notify([]Event{{Kind: Trouble, Detail: "no command can start: " + err.Error()}})
		lease = w.refuseBacklog(err.Error())
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

// refuseBacklog ends the commands that no warden has heard of, and returns the latest lease.
func (w *Warden) refuseBacklog(why string) Instant {
	w.mu.Lock()
	backlog, lease := w.backlog, w.lease
	w.backlog = nil
	w.mu.Unlock()
	var events []Event
	for _, r := range backlog {
		for _, command := range r.Commands {
			events = append(events, Event{Kind: Ended, ID: command.ID, Ending: neverStarted(why)})
		}
	}
	if len(events) > 0 {
		w.notify(events)
	}
	return lease
}

// retireIfIdle lets an adopted warden, which runs the old binary, make way for a new one. It needs mu.
func (w *Warden) retireIfIdle() {
	if w.child.adopted && len(w.given) == 0 {
		w.send(&request{Op: opQuit})
		w.holding, w.child.retired = true, true
	}
}

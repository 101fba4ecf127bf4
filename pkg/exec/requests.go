package exec

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func (l *loop) emit(e Event) { l.events = append(l.events, e) }

func (l *loop) flush() {
	if len(l.events) == 0 || l.detached {
		return
	}
	if !l.hungUp {
		l.out.send(&reply{Events: l.events})
	}
	l.dropEvents()
}

func (l *loop) dropEvents() {
	l.spool.echoed.Add(-l.echoed)
	l.events, l.echoed = nil, 0
}

// receive obeys what the agent has sent. What a dead agent had sent is read to
// the end, so that its commands are known never to have started.
func (l *loop) receive(hangUp bool) {
	if hangUp {
		l.agentDied()
	}
	for !l.hungUp {
		err := l.in.fill(unix.MSG_DONTWAIT)
		for err == nil {
			var q *request
			if q, err = l.in.next(); q == nil {
				break
			}
			l.obey(q)
		}
		if err != nil && !again(err) {
			if !errors.Is(err, io.EOF) && !errors.Is(err, unix.ECONNRESET) {
				fmt.Fprintln(os.Stderr, "ejd warden:", err)
			}
			l.agentDied()
			l.hungUp = true
			_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, socketFD, nil)
		}
		if !hangUp || err != nil {
			return
		}
	}
}

func (l *loop) agentDied() {
	if l.leaving == "" {
		l.orphaned = true
		l.leave("the agent died")
	}
}

// leave kills every tree, after which the loop ends.
func (l *loop) leave(why string) {
	l.leaving = why
	l.catchUp() // A command that has just finished keeps its own result.
	now := Now()
	for r := range l.live {
		if !l.cancel(r, why, now) {
			l.end(r, Killed, "killed because "+why, now)
		}
	}
}

func (l *loop) obey(q *request) {
	// A lease that ran out has lapsed, even when the next one is waiting here.
	now := l.checkLease()
	switch q.Op {
	case opHello:
		l.greet(q)
	case opLease:
		l.lease.Store(int64(q.Until))
		l.ledger.write(0, ledgerEntry{At: now})
		if l.lapsed = false; q.Until <= now {
			l.lapse(now)
		}
	case opStart:
		for i := range q.Commands {
			l.accept(&q.Commands[i], now)
		}
	case opRead:
		l.answerRead(q)
	case opDetach:
		l.flush()
		l.out.send(&reply{Detached: true})
		l.detached = true
	case opReattach:
		l.detached = false
	case opQuit:
		l.orphaned = false
		l.leave("the agent stopped")
	case opStop, opKill:
		l.catchUp()
		fallthrough
	case opResume, opForget:
		for _, id := range q.IDs {
			if r := l.runs[id]; r != nil {
				l.apply(q.Op, r, now)
			}
		}
	}
}

func (l *loop) apply(op op, r *run, now Instant) {
	switch op {
	case opStop:
		l.end(r, Stopped, stopReason, now)
	case opKill:
		l.end(r, Killed, killReason, now)
	case opResume:
		l.resume(r, now)
	case opForget:
		if r.phase == ended {
			delete(l.runs, r.ID)
		}
	}
}

// greet tells a new agent how things stand, which makes the events that were held back stale.
func (l *loop) greet(hello *request) {
	if hello.Options != nil {
		l.options = *hello.Options
	}
	l.detached = false
	l.dropEvents()
	l.out.restart()
	l.out.send(&reply{Welcome: &welcome{Abilities: l.abilities, Estate: l.estate, Leftovers: l.leftovers()}})
	for r := range l.remnants {
		if r.lingering != "" {
			l.emit(Event{Kind: Lingering, ID: r.ID, Detail: r.lingering})
		}
	}
}

func (l *loop) leftovers() []Leftover {
	var all []Leftover
	for _, r := range l.runs {
		left := Leftover{ID: r.ID, Tag: r.Tag, Paused: r.phase == running && r.paused()}
		if r.phase == ended {
			left.Ending = r.ending
		}
		all = append(all, left)
	}
	return all
}

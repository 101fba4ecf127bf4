package exec

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ejd/pkg/queue"
)

type phase uint8

const (
	waiting  phase = iota // for NotBefore
	spawning              // with the spawners
	running               // until the whole tree is dead
	sealing               // its output is being put away
	ended
)

// A run's gate is open until either the loop shuts it, or a spawner passes and leaves the instant there.
const (
	gateOpen = 0
	gateShut = -1
)

// run is the warden's state of one command. It belongs to the loop, except that
// a spawner reads Command, and a spooler has the output.
type run struct {
	Command
	launched
	gate  atomic.Int64
	phase phase

	queue.Place         // among the loop's alarms
	alarm       Instant // the earliest of NotBefore and the deadlines below
	order       uint64  // breaks ties between alarms

	timeoutAt Instant
	killAt    Instant // when the grace after SIGTERM ends
	lookAt    Instant // when to look at the tree again
	lookEvery time.Duration
	pausedAt  Instant // zero: not paused
	// pauseOnStart: the lease lapsed while it was being forked.
	pauseOnStart bool

	how        How
	want       unix.Signal // SIGTERM or SIGKILL, once the tree is to end
	terminated bool        // SIGTERM has been sent
	exitedAt   Instant     // when the command itself was reaped; zero: not yet
	status     unix.WaitStatus
	lingering  string
	spoiled    bool // its EJD_OUTPUT was used, or an orphan may still know the name
	remarks    []string

	output   *capture
	drained  bool
	pipeFile *os.File      // the pipe, once a spooler has it
	spooled  chan struct{} // closed to tell the spooler that the tree is dead
	ending   *Ending
}

func (r *run) remark(format string, args ...any) {
	r.remarks = append(r.remarks, fmt.Sprintf(format, args...))
}

func (r *run) forkedAt() Instant { return Instant(r.gate.Load()) }

func (r *run) paused() bool { return r.pausedAt != 0 }

func (r *run) pauseEnds() Instant {
	if !r.paused() || r.MaxPause <= 0 {
		return never
	}
	return r.pausedAt.Add(r.MaxPause)
}

// deadline is when the run next needs the loop, if nothing happens before.
func (r *run) deadline() Instant {
	switch {
	case r.phase == waiting:
		return r.NotBefore
	case r.phase != running:
		return never
	case r.want == unix.SIGKILL:
		return r.lookAt
	case r.paused():
		return min(r.pauseEnds(), r.killAt, r.lookAt)
	default:
		return min(r.timeoutAt, r.killAt, r.lookAt)
	}
}

// accept takes on a new command.
func (l *loop) accept(c *Command, now Instant) {
	if l.runs[c.ID] != nil {
		return
	}
	l.accepted++
	r := &run{
		Command: *c, launched: launched{pipe: -1}, order: l.accepted, how: Exited,
		timeoutAt: never, killAt: never, lookAt: never, output: newCapture(c.MaxOutput),
	}
	l.runs[r.ID], l.live[r] = r, struct{}{}
	switch {
	case l.leaving != "":
		l.finish(r, neverStarted(l.leaving), now)
	case l.lapsed:
		l.finish(r, neverStarted(leaseLapsed), now)
	default:
		l.waiting++
		l.alarms.set(r)
	}
}

// cancel ends a command that has not been forked, and reports whether it was in time.
func (l *loop) cancel(r *run, why string, now Instant) bool {
	if r.phase > spawning || !r.gate.CompareAndSwap(gateOpen, gateShut) {
		return false
	}
	if r.phase == waiting {
		l.waiting--
	}
	l.finish(r, neverStarted(why), now)
	return true
}

// spawned takes a command back from its spawner.
func (l *loop) spawned(r *run, result launched) {
	now := Now()
	delete(l.spawning, r)
	r.launched = result
	r.Argv, r.Env, r.Stdin, r.Results = nil, nil, "", nil
	if r.failure != nil {
		l.finish(r, r.failure, now)
		return
	}
	r.phase = running
	l.emit(Event{Kind: Started, ID: r.ID, At: r.forkedAt()})
	if r.Timeout > 0 {
		r.timeoutAt = r.forkedAt().Add(r.Timeout)
	}
	if early, ok := l.reapedEarly[r.pid]; ok && early.at >= r.forkedAt() {
		delete(l.reapedEarly, r.pid)
		l.exited(r, early.status, now)
	} else {
		l.byPID[r.pid] = r
	}
	l.hasChildren = true
	l.unwatched = append(l.unwatched, r)
	if r.want != 0 {
		l.look(r)
	}
	if r.pauseOnStart {
		l.pause(r, now)
	}
	l.alarms.set(r)
}

// exited notes that the command itself, which leads the tree, has been reaped.
func (l *loop) exited(r *run, status unix.WaitStatus, now Instant) {
	r.status, r.exitedAt, r.lookEvery = status, now, 0
	l.remnants[r] = struct{}{}
	l.look(r)
}

// ring acts on the deadline that has come.
func (l *loop) ring(r *run, now Instant) {
	switch {
	case r.phase == waiting:
		l.waiting--
		r.phase = spawning
		l.spawning[r] = struct{}{}
		l.due = append(l.due, r)
	case now >= r.lookAt:
		l.look(r)
	case now >= r.killAt:
		r.remark("SIGKILL followed after the grace of %s", r.KillGrace)
		r.want = unix.SIGKILL
		l.look(r)
	case r.paused():
		l.end(r, Killed, fmt.Sprintf("killed after a pause of %s without a lease", r.MaxPause), now)
	default:
		r.timeoutAt = never
		l.end(r, TimedOut, fmt.Sprintf("timed out after %s", r.Timeout), now)
	}
	l.alarms.set(r)
}

// end begins to end a tree: at once for Killed, otherwise with SIGTERM first.
// The first cause is the one reported, and a command that had finished its work
// keeps its own result.
func (l *loop) end(r *run, how How, why string, now Instant) {
	if r.phase > running || r.want == unix.SIGKILL || l.cancel(r, why, now) {
		return
	}
	if r.want == 0 {
		r.how, r.want = how, unix.SIGTERM
		r.remark("%s", why)
	}
	if how == Killed || r.paused() || r.pauseOnStart {
		r.want = unix.SIGKILL
	}
	if r.phase == running {
		r.lookEvery = 0
		l.look(r)
	}
}

// lapse stops everything that the lease allowed.
func (l *loop) lapse(now Instant) {
	l.lapsed = true
	for r := range l.live {
		switch {
		case l.cancel(r, leaseLapsed, now):
		case r.phase == spawning:
			// Freezing it before its exec would block the spawner, and with it the runtime.
			r.pauseOnStart = !r.Unpausable
		case r.phase == running:
			l.pause(r, now)
		}
	}
}

func (l *loop) pause(r *run, now Instant) {
	r.pauseOnStart = false
	if r.Unpausable || r.paused() || r.want == unix.SIGKILL {
		return
	}
	r.pausedAt, r.lookEvery = now, 0
	if err := l.freeze(r); err != nil {
		l.end(r, Killed, fmt.Sprintf("killed because it could not be paused: %v", err), now)
		return
	}
	l.emit(Event{Kind: Paused, ID: r.ID})
	l.alarms.set(r)
}

func (l *loop) resume(r *run, now Instant) {
	switch {
	case r.phase != running || !r.paused() || r.want == unix.SIGKILL:
	case l.lapsed:
		l.emit(Event{Kind: Paused, ID: r.ID})
	default:
		r.timeoutAt = r.timeoutAt.Add(time.Duration(now - r.pausedAt))
		r.pausedAt = 0
		l.thaw(r)
		l.alarms.set(r)
	}
}

// conclude ends a run whose tree has been seen dead.
func (l *loop) conclude(r *run, now Instant) {
	e := &Ending{How: r.how, ExitCode: l.explain(r), Started: r.started, Ended: time.Now()}
	if !l.scratch.untouched(r.result) {
		var remark string
		if e.Result, remark = l.scratch.readResult(r.result); remark != "" {
			r.remark("%s", remark)
		}
		r.spoiled = true
	}
	e.Reason = strings.Join(r.remarks, "; ")
	l.ledger.write(r.pipe, ledgerEntry{})
	l.readOutput(r)
	l.finish(r, e, now)
}

// finish releases what a run held, and announces its ending once its output is put away.
func (l *loop) finish(r *run, e *Ending, now Instant) {
	r.phase, r.ending = sealing, e
	l.alarms.set(r)
	delete(l.spawning, r)
	delete(l.remnants, r)
	if r.cgroup != nil {
		r.cgroup.release(now)
	}
	if r.results != nil {
		l.scratch.remove(r.results)
	}
	if r.spoiled {
		l.scratch.remove(r.result)
	} else if r.result != nil {
		l.scratch.spare.put(r.result, now)
	}
	l.tidyAt = now.Add(tidyAfter)

	if r.spooled != nil {
		close(r.spooled)
		_ = r.pipeFile.SetReadDeadline(time.Unix(1, 0))
		return
	}
	if r.pipe >= 0 {
		l.unwatchOutput(r)
		unix.Close(r.pipe)
	}
	l.announce(r, r.output.seal(e))
}

func (l *loop) announce(r *run, remark string) {
	if remark != "" {
		r.ending.Reason = strings.TrimPrefix(r.ending.Reason+"; "+remark, "; ")
	}
	r.phase = ended
	delete(l.live, r)
	l.emit(Event{Kind: Ended, ID: r.ID, Ending: r.ending})
}

package exec

import (
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// burstTick is how often the loop looks round while commands queue for the
	// spawners. Waking for each start and exit would take CPU from the next start.
	burstTick = 10 * time.Millisecond
	// burstNews is how often the agent hears of them meanwhile, for the same reason.
	burstNews = 60 * time.Millisecond
	// tidyAfter is how long after the last ending memory goes back to the system.
	tidyAfter = 1500 * time.Millisecond
	// stockLimit is how many cgroups are made ahead for commands that wait.
	stockLimit = 128
)

// loop is the warden. One goroutine owns this state, and never waits for a
// fork, a disk or the agent, so that nothing delays the end of a lease.
type loop struct {
	// Fixed once the first hello has come.
	estate       estate
	abilities    Abilities
	cgroups      *cgroups // nil where none can be made
	ledger       *ledger  // only without cgroups
	scratch      *scratch
	intents      *intents
	uid          uint32
	devNull      int
	epoll, timer int
	onMainThread bool

	// Shared with spawners and spoolers.
	lease    atomic.Int64
	bursting atomic.Bool
	queue    spawnQueue
	mail     mailbox
	spool    spool
	out      sender[reply]
	helpers  sync.WaitGroup

	options  Options
	in       receiver[request]
	events   []Event
	echoed   int64 // bytes of spooled output in events
	lapsed   bool
	detached bool
	leaving  string // why no more commands start
	orphaned bool
	hungUp   bool

	runs      map[ID]*run       // until forgotten
	live      map[*run]struct{} // until ended
	spawning  map[*run]struct{}
	remnants  map[*run]struct{} // trees whose command has exited
	toInspect map[*run]struct{}
	byPID     map[int]*run
	byPipe    map[int]*run
	due       []*run
	unwatched []*run
	alarms    alarms
	accepted  uint64
	waiting   int

	reaper      chan struct{} // asks awaitChildren to ring at the next exit
	reaperBusy  atomic.Bool
	hasChildren bool
	reapedEarly map[int]reaped // children that were gone before their spawner reported them

	census    *census
	known     map[birth]*run
	oomKills  int64
	timerAt   Instant
	flushedAt Instant
	tidyAt    Instant
	ready     [128]unix.EpollEvent
	buffer    [shortOutput + 1]byte
}

type reaped struct {
	status unix.WaitStatus
	at     Instant
}

// serve turns until the warden is to leave and every tree is dead.
func (l *loop) serve() {
	for {
		now := l.checkLease()
		for l.alarms.next() <= now {
			l.ring(l.alarms.First(), now)
		}
		l.bursting.Store(l.dispatch(l.due, now))
		l.due = nil

		l.catchUp()
		for _, r := range l.unwatched {
			if r.phase == running {
				l.watchOutput(r)
			}
		}
		l.unwatched = nil
		done := l.leaving != "" && len(l.live) == 0
		if done || !l.bursting.Load() || now >= l.flushedAt.Add(burstNews) {
			l.flush()
			l.flushedAt = now
		}
		if done {
			return
		}
		l.tidy(now)
		l.sleep()
	}
}

// catchUp takes in starts and exits, and inspects the trees that need it.
func (l *loop) catchUp() {
	l.mail.deliver()
	l.reap()
	l.census = nil
	for r := range l.toInspect {
		now := l.checkLease()
		delete(l.toInspect, r)
		if r.phase == running {
			l.inspect(r, now)
		}
	}
	l.census = nil
}

// checkLease acts on a lease that has just lapsed, and returns the time.
func (l *loop) checkLease() Instant {
	now := Now()
	if !l.lapsed && now >= Instant(l.lease.Load()) {
		l.lapse(now)
	}
	return now
}

// sleep waits until there is something to do, and takes in what has arrived.
func (l *loop) sleep() {
	wake := min(l.alarms.next(), l.tidyAt)
	if !l.lapsed {
		wake = min(wake, Instant(l.lease.Load()))
	}
	timeout := -1
	switch {
	case len(l.toInspect) > 0:
		timeout = 0
	case l.bursting.Load():
		nap := unix.NsecToTimespec(int64(max(min(wake-Now(), Instant(burstTick)), 0)))
		_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(l.mail.bell), Events: unix.POLLIN}}, &nap, nil)
		timeout = 0
	case l.stock(wake):
		timeout = 0
	default:
		l.setTimer(wake)
		if l.hasChildren && l.reaperBusy.CompareAndSwap(false, true) {
			l.reaper <- struct{}{}
		}
	}
	n, _ := unix.EpollWait(l.epoll, l.ready[:], timeout)
	for _, event := range l.ready[:max(n, 0)] {
		switch fd := int(event.Fd); fd {
		case l.timer, l.mail.bell:
			_, _ = unix.Read(fd, l.buffer[:8])
		case socketFD:
			l.receive(event.Events&(unix.EPOLLHUP|unix.EPOLLERR) != 0)
		default:
			if r := l.byPipe[fd]; r != nil {
				l.readOutput(r)
			}
		}
	}
}

// stock uses spare time to make a cgroup for a command that waits, and reports whether it did.
func (l *loop) stock(wake Instant) bool {
	if l.cgroups == nil || l.cgroups.spare.size() >= min(l.waiting, stockLimit) || wake < Now().Add(time.Millisecond) {
		return false
	}
	g, err := l.cgroups.create()
	if err == nil {
		g.release(Now())
	}
	return err == nil
}

func (l *loop) setTimer(at Instant) {
	if at == l.timerAt && at > Now() {
		return
	}
	l.timerAt = at
	var spec unix.ItimerSpec
	if at != never {
		spec.Value = unix.NsecToTimespec(max(int64(at), 1))
	}
	_ = unix.TimerfdSettime(l.timer, unix.TFD_TIMER_ABSTIME, &spec, nil)
}

func (l *loop) watch(fd int) error {
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// awaitChildren rings the loop when a child can be reaped. It is the one thread that waits for all of them.
func (l *loop) awaitChildren() {
	for range l.reaper {
		var info unix.Siginfo
		_ = unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT, nil)
		l.reaperBusy.Store(false)
		l.mail.wake()
	}
}

// reap collects the children that have exited: commands, and orphans of theirs.
func (l *loop) reap() {
	orphans := false
	for l.hasChildren {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			l.hasChildren = !errors.Is(err, unix.ECHILD)
			break
		}
		if r := l.byPID[pid]; r != nil {
			delete(l.byPID, pid)
			l.exited(r, status, Now())
			continue
		}
		orphans = true
		if len(l.spawning) > 0 {
			l.reapedEarly[pid] = reaped{status, Now()}
		}
	}
	if len(l.spawning) == 0 {
		clear(l.reapedEarly)
	}
	if orphans {
		for r := range l.remnants {
			l.look(r)
		}
	}
}

// tidy gives back memory after work, and later the pools. An idle warden then sleeps until it is spoken to.
func (l *loop) tidy(now Instant) {
	pooling := l.scratch.spare.trim(now)
	if l.cgroups != nil && l.cgroups.spare.trim(now) {
		pooling = true
	}
	if now < l.tidyAt {
		return
	}
	l.tidyAt = never
	if pooling {
		l.tidyAt = now.Add(poolKeep)
	}
	if len(l.spawning) == 0 && l.waiting == 0 {
		l.helpers.Go(debug.FreeOSMemory)
	}
}

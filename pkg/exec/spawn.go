package exec

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// spawners is how many commands are forked at once: each fork waits for its exec.
	spawners = 4
	// When the queue has not moved for stuckAfter, as behind a dead network
	// mount, one more spawner joins, up to maxSpawners.
	stuckAfter  = time.Second
	maxSpawners = 16
)

// spawnQueue holds the commands that are due.
type spawnQueue struct {
	mu      sync.Mutex
	runs    []*run
	workers int
	moved   Instant
}

// launched is what a spawner hands back to the loop.
type launched struct {
	pid       int // 0: it did not start
	started   time.Time
	pipe      int
	pipeInode uint64 // without cgroups
	cgroup    *cgroup
	result    *userFile
	results   *userFile
	failure   *Ending
}

// dispatch queues commands that are due, and reports whether any is left waiting for a spawner.
func (l *loop) dispatch(due []*run, now Instant) (busy bool) {
	q := &l.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.runs) == 0 {
		q.moved = now
	}
	q.runs = append(q.runs, due...)
	limit := spawners
	if q.moved.Add(stuckAfter) < now {
		limit, q.moved = min(q.workers+1, maxSpawners), now
	}
	waiting := len(q.runs)
	for ; waiting > 0 && q.workers < limit; waiting-- {
		q.workers++
		go l.spawner()
	}
	return waiting > 0
}

// spawner ends when the queue is empty. The loop awaits it through the runs in spawning.
func (l *loop) spawner() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	setSlack(usualSlack) // Commands inherit it.
	q := &l.queue
	var found programs
	for {
		q.mu.Lock()
		if len(q.runs) == 0 {
			q.runs = nil
			q.workers--
			q.mu.Unlock()
			if l.bursting.Load() {
				l.mail.wake()
			}
			return
		}
		r := q.runs[0]
		q.runs, q.moved = q.runs[1:], Now()
		q.mu.Unlock()

		program, failure := found.find(&r.Command)
		if !r.gate.CompareAndSwap(gateOpen, int64(Now())) {
			continue
		}
		result := launched{pipe: -1, failure: failure}
		if failure == nil {
			result.failure = l.launch(&r.Command, program, &result)
		}
		l.mail.post(func() { l.spawned(r, result) })
		if !l.bursting.Load() { // In a burst the loop comes by every burstTick.
			l.mail.wake()
		}
	}
}

// launch starts one command. What it acquires goes into got, for the loop to release.
func (l *loop) launch(c *Command, program string, got *launched) *Ending {
	unready := func(what string, err error) *Ending {
		return Unprepared(fmt.Sprintf("could not prepare %s: %v", what, err))
	}
	// If the warden is killed, the command stops at once; Sweep sees to its descendants.
	// A session is how a tree is known without a cgroup. With one, a process group
	// does, and spares the kernel making a scheduling group for each start.
	sys := &syscall.SysProcAttr{Setsid: l.cgroups == nil, Setpgid: l.cgroups != nil, Pdeathsig: unix.SIGKILL}
	uid := l.uid
	if u := c.User; u != nil {
		if l.uid != 0 && u.UID != l.uid {
			return Unprepared(fmt.Sprintf("cannot run as user %d: only an agent that runs as root can change the user", u.UID))
		}
		uid = u.UID
		sys.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups, NoSetGroups: l.uid != 0}
	}

	env, err := l.environment(c, uid, got)
	if err != nil {
		return unready("EJD_OUTPUT or EJD_RESULTS in "+l.scratch.path, err)
	}
	stdin := l.devNull
	if c.Stdin != "" {
		if stdin, err = inputFile(c.Stdin); err != nil {
			return unready("standard input", err)
		}
		defer unix.Close(stdin)
	}
	stdout, err := l.outputPipe(c.User, got)
	if err != nil {
		return unready("the output pipe", err)
	}
	defer unix.Close(stdout)
	if l.cgroups != nil {
		if sys.CgroupFD, err = l.enterCgroup(c, got); err != nil {
			return unready("its cgroup", err)
		}
		defer unix.Close(sys.CgroupFD)
		sys.UseCgroupFD = true
	}

	if err := l.intents.strike(c.ID); err != nil {
		return unready("the note of its start in "+l.scratch.path, err)
	}

	// This is the last moment at which a start can be refused.
	now := Now()
	if now >= Instant(l.lease.Load()) {
		return neverStarted(leaseLapsed)
	}
	got.started = time.Now()
	got.pid, err = syscall.ForkExec(program, c.Argv, &syscall.ProcAttr{
		Dir: c.Dir, Env: env, Sys: sys,
		Files: []uintptr{uintptr(stdin), uintptr(stdout), uintptr(stdout)},
	})
	if err != nil {
		return execFailure(c, err)
	}
	l.ledger.write(got.pipe, ledgerEntry{Session: int64(got.pid), At: now, Pipe: got.pipeInode})
	return nil
}

func (l *loop) environment(c *Command, uid uint32, got *launched) (env []string, err error) {
	if got.result, err = l.scratch.takeOutput(c.User, uid); err != nil {
		return nil, err
	}
	env = slices.DeleteFunc(c.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "EJD_OUTPUT=") || strings.HasPrefix(entry, "EJD_RESULTS=")
	})
	env = append(env, "EJD_OUTPUT="+l.scratch.pathOf(got.result))
	if len(c.Results) > 0 {
		if got.results, err = l.scratch.create(c.User, 0o400, c.Results); err != nil {
			return nil, err
		}
		env = append(env, "EJD_RESULTS="+l.scratch.pathOf(got.results))
	}
	return env, nil
}

// inputFile holds a command's input, of any size, with nobody needed to feed it.
func inputFile(text string) (int, error) {
	fd, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err = writeAll(fd, []byte(text)); err == nil {
		_, err = unix.Seek(fd, 0, 0)
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

// outputPipe returns the command's end. It is made only now, in microseconds,
// because every fork would have to copy a pipe that was made ahead.
func (l *loop) outputPipe(owner *User, got *launched) (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, err
	}
	got.pipe = ends[0]
	_, err := unix.FcntlInt(uintptr(got.pipe), unix.F_SETFL, unix.O_NONBLOCK)
	if err == nil && owner != nil {
		// Otherwise the command could not open /dev/stdout or /dev/stderr.
		err = unix.Fchown(got.pipe, int(owner.UID), int(owner.GID))
	}
	if err == nil && l.cgroups == nil {
		var stat unix.Stat_t
		err = unix.Fstat(got.pipe, &stat)
		got.pipeInode = stat.Ino
	}
	if err != nil {
		unix.Close(ends[1])
	}
	return ends[1], err
}

// enterCgroup returns the descriptor of an empty cgroup that has the command's limits.
func (l *loop) enterCgroup(c *Command, got *launched) (fd int, err error) {
	for {
		if got.cgroup, err = l.cgroups.take(); err != nil {
			return -1, err
		}
		fd, err = unix.Openat(l.cgroups.dir, got.cgroup.name, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if !errors.Is(err, os.ErrNotExist) { // Somebody may have removed a spare one.
			break
		}
	}
	if err != nil {
		return -1, err
	}
	if err = got.cgroup.limit(c); err != nil {
		unix.Close(fd)
	}
	return fd, err
}

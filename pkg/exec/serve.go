package exec

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// wardenName is what ps and top call the warden.
const wardenName = "ejd-warden"

// Serve is the body of the warden, a process that Open starts. When the agent
// dies, Options.OnOrphan takes over the process, and Serve does not return.
func Serve() error {
	if kind, err := unix.GetsockoptInt(socketFD, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return errors.New("the warden is started by the agent, and not by hand: run ejd agent")
	}
	// A fork keeps its share of the runtime until the exec, so the loop needs one besides.
	runtime.GOMAXPROCS(spawners + 2)
	var err error
	onMainThread(func() { err = serve() })
	return err
}

// onMainThread runs f on the process's first thread if that can be had, or else
// on another. A goroutine cannot choose its thread, so others are occupied until
// the runtime has to use that one.
func onMainThread(f func()) {
	const attempts = 16
	var holders sync.WaitGroup
	defer holders.Wait()
	found := make(chan struct{})
	var try func(left int)
	try = func(left int) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if unix.Gettid() == os.Getpid() || left == 0 {
			close(found)
			f()
			return
		}
		holders.Go(func() { try(left - 1) })
		<-found
	}
	try(attempts)
}

func serve() error {
	setSlack(usualSlack)
	if err := arrangeSignals(); err != nil {
		return err
	}
	l, err := newLoop()
	if err != nil {
		return err
	}
	hello, err := l.in.receive()
	if err != nil {
		return fmt.Errorf("hear from the agent: %w", err)
	}
	if hello.Options == nil {
		return errors.New("the agent's first message is no hello")
	}
	lock := os.NewFile(lockFD, "lock")
	if err := l.settle(hello.Options, lock); err != nil {
		return err
	}
	l.greet(hello)
	go l.awaitChildren() // It ends with the process, as does every command.
	l.serve()

	if err := writeLeftovers(l.options.StateDir, l.estate.Name, append(l.leftovers(), unstarted(l.scratch.path)...)); err != nil {
		fmt.Fprintln(os.Stderr, "ejd warden:", err)
	}
	if !l.orphaned {
		l.out.flusher.Wait()
	}
	if l.cgroups == nil && !l.hasChildren {
		l.estate.remove() // No need to search /proc.
	} else if err := l.estate.clear(context.Background()); err != nil {
		return err
	}
	_ = (&estate{}).save(lock)
	lock.Close()
	if !l.orphaned || len(l.options.OnOrphan) == 0 {
		return nil
	}
	program, err := osexec.LookPath(l.options.OnOrphan[0])
	if err == nil {
		err = syscall.Exec(program, shownArgv(l.options.OnOrphan), os.Environ())
	}
	return fmt.Errorf("clean up after the agent: %w", err)
}

func newLoop() (*loop, error) {
	l := &loop{
		uid: uint32(os.Geteuid()), onMainThread: unix.Gettid() == os.Getpid(),
		lapsed: true, timerAt: never, tidyAt: Now().Add(tidyAfter),
		runs: map[ID]*run{}, byPID: map[int]*run{}, byPipe: map[int]*run{},
		live: map[*run]struct{}{}, spawning: map[*run]struct{}{},
		remnants: map[*run]struct{}{}, toInspect: map[*run]struct{}{},
		reaper: make(chan struct{}, 1), reapedEarly: map[int]reaped{},
	}
	l.in.fd, l.out.fd = socketFD, socketFD
	l.newOOMKill()

	inherited, err := numbered("/proc/self/fd")
	if err != nil {
		return nil, fmt.Errorf("the warden needs /proc: %w", err)
	}
	for _, fd := range inherited {
		if fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	_ = writeSetting("/proc/self/comm", wardenName)

	var errs [4]error
	l.devNull, errs[0] = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	l.epoll, errs[1] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	l.timer, errs[2] = unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	l.mail.bell, errs[3] = unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err := errors.Join(errors.Join(errs[:]...), l.watch(socketFD), l.watch(l.timer), l.watch(l.mail.bell)); err != nil {
		return nil, fmt.Errorf("make the warden's timer and what it waits on: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("the warden cannot adopt orphans (PR_SET_CHILD_SUBREAPER): %w", err)
	}
	// Each doubling of the descriptor table stalls the threads that open files for milliseconds. Have it over with.
	l.helpers.Go(func() {
		if fd, err := unix.FcntlInt(uintptr(l.devNull), unix.F_DUPFD_CLOEXEC, 2047); err == nil {
			unix.Close(fd)
		}
	})
	return l, nil
}

// settle makes the warden's estate, and records it for Sweep.
func (l *loop) settle(o *Options, lock *os.File) (err error) {
	l.estate = estate{Name: estatePrefix + rand.Text()[:16]}
	if l.scratch, err = openScratch(l.estate.Name); err != nil {
		return err
	}
	l.estate.Scratch, l.intents = l.scratch.path, openIntents(l.scratch.path, unix.O_CREAT|unix.O_EXCL)

	home, err := homeCgroup()
	if o.NoCgroups {
		err = errors.New("cgroups are turned off")
	}
	if err == nil {
		l.cgroups, err = openCgroups(filepath.Join(home, l.estate.Name))
	}
	if err == nil {
		l.estate.Cgroup, l.abilities = l.cgroups.path, l.cgroups.able
	} else {
		l.abilities.Why = err.Error()
		l.ledger = openLedger(l.scratch)
	}
	if err := l.estate.save(lock); err != nil {
		// A full disk stops no job. The agent has the estate too, from the welcome.
		fmt.Fprintln(os.Stderr, "ejd warden: commands could outlive a kill of both agent and warden:", err)
	}
	return nil
}

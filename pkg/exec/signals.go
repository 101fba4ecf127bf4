package exec

import (
	"fmt"
	"os"
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The real-time signals for which Go installs handlers.
const firstRealTime, lastRealTime unix.Signal = 35, 64

// Signals that Go leaves as it finds them, and that posix_spawn may have left ignored.
const glibcCancel, muslSyncCall unix.Signal = 32, 34

// arrangeSignals makes the warden deaf to what is meant for the agent, and leaves no signal ignored for commands to inherit.
func arrangeSignals() error {
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE)

	// A handler for SIGCHLD would wake a thread at every exit, and each of the
	// others costs every fork a system call to take it away again.
	unhandled := []unix.Signal{
		unix.SIGCHLD, unix.SIGCONT, unix.SIGWINCH,
		unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, // These stop no process group that is cut off from its parent's session.
		unix.SIGALRM, unix.SIGVTALRM, unix.SIGIO, glibcCancel, muslSyncCall, // These come only to who asks for them.
	}
	for s := firstRealTime; s <= lastRealTime; s++ {
		unhandled = append(unhandled, s)
	}
	for _, s := range unhandled {
		signal.Ignore(s) // The one way to make the runtime let go of it.
		var defaultAction [4]uint64
		const maskSize = 8
		if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&defaultAction)), 0, maskSize, 0, 0); errno != 0 {
			return fmt.Errorf("give signal %d its default action: %w", s, errno)
		}
	}
	return nil
}

package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptVariable carries the warden's process id and socket across the agent's exec.
const adoptVariable = "EJD_ADOPT_WARDEN"

// child is one warden process, as the agent sees it.
type child struct {
	process *os.Process
	out     sender[request]
	in      receiver[reply]
	welcome welcome
	intents *intents
	adopted bool
	retired bool // it was adopted, and has been told to quit
}

// startChild sweeps the state folder and starts a warden. The warden inherits
// the folder's lock, so that no other can come in between.
func startChild(ctx context.Context, o Options) (*child, error) {
	if len(o.Argv) == 0 {
		return nil, errors.New("no command that starts the warden was given")
	}
	lock, err := lockAndSweep(ctx, o.StateDir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("make the warden's socket: %w", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "warden")
	cmd := osexec.Command(o.Argv[0])
	cmd.Args = shownArgv(o.Argv)
	cmd.Stderr = os.Stderr
	cmd.ExtraFiles = []*os.File{theirs, lock}
	// In its own session it gets nothing that is sent to the agent's terminal or group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = startWarden(cmd)
	theirs.Close()
	if err != nil {
		unix.Close(pair[0])
		return nil, fmt.Errorf("start the warden: %w", err)
	}
	return greet(ctx, cmd.Process, pair[0], o)
}

// shownArgv gives /proc/self/exe this program's name, for the sake of ps.
func shownArgv(argv []string) []string {
	if strings.HasPrefix(argv[0], "/proc/") {
		return append([]string{os.Args[0]}, argv[1:]...)
	}
	return argv
}

// startWarden starts cmd with a lax timer slack, and with no signal blocked,
// whatever the agent inherited: the warden hands its mask on to every command.
func startWarden(cmd *osexec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	setSlack(laxSlack)
	defer setSlack(0)
	var none, before unix.Sigset_t
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &none, &before); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	return cmd.Start()
}

// adoptChild returns the warden that Detach left for this process, or nil. One
// that cannot be talked to is killed, and Sweep then ends its commands.
func adoptChild(ctx context.Context, o Options) *child {
	var agent, pid, fd int
	_, err := fmt.Sscanf(os.Getenv(adoptVariable), "%d,%d,%d", &agent, &pid, &fd)
	_ = os.Unsetenv(adoptVariable)
	if err != nil || agent != os.Getpid() {
		return nil
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return nil
	}
	unix.CloseOnExec(fd)
	c, err := greet(ctx, process, fd, o)
	if err != nil {
		fmt.Fprintln(os.Stderr, "ejd: replacing the warden, and ending its commands:", err)
		return nil
	}
	c.adopted = true
	return c
}

func greet(ctx context.Context, process *os.Process, fd int, o Options) (*child, error) {
	c := &child{process: process}
	c.out.fd, c.in.fd = fd, fd
	stop := context.AfterFunc(ctx, c.kill)
	defer stop()
	c.thaw()
	c.out.send(&request{Op: opHello, Options: &o})
	answer, err := c.in.receive()
	if err == nil && answer.Welcome == nil {
		err = errors.New("its first message is no welcome")
	}
	if err != nil {
		c.bury()
		return nil, fmt.Errorf("the warden did not answer: %w", errors.Join(err, ctx.Err()))
	}
	c.welcome = *answer.Welcome
	c.intents = openIntents(c.welcome.Estate.Scratch, 0)
	return c, nil
}

func (c *child) kill() { _ = c.process.Kill() }

// thaw undoes a stranger's SIGSTOP.
func (c *child) thaw() { _ = c.process.Signal(unix.SIGCONT) }

// bury sees the process dead, frees what it held, and says how it ended.
func (c *child) bury() string {
	c.kill()
	state, _ := c.process.Wait()
	_ = unix.Shutdown(c.out.fd, unix.SHUT_RDWR)
	c.out.flusher.Wait()
	unix.Close(c.out.fd)
	c.intents.close()
	return state.String()
}

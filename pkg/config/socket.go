package config

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	socketName = "ejd.sock"
	adminGroup = "ejd-admin"
	// StateDirMode lets others reach the socket in the state folder, and list nothing.
	StateDirMode = 0o711
)

// Socket is the path of the agent's control socket. It may be too long to be
// a socket's address, so use Dial and Listen.
func (c *Config) Socket() string { return within(c.StateDir, socketName) }

// Dial connects to the control socket. When no agent is running, the error is
// fs.ErrNotExist or syscall.ECONNREFUSED.
func (c *Config) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := atSocket(c, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; run ejd as the agent's user, or join the group %s", err, adminGroup)
	}
	return conn, err
}

func (c *Config) answers() bool {
	conn, err := c.Dial(context.Background())
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// Listen opens the control socket for this user and the group ejd-admin, in place of
// any that was left behind. The caller holds the state folder's lock.
func (c *Config) Listen(ctx context.Context) (net.Listener, error) {
	if err := os.Remove(c.Socket()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// The file takes the socket's mode, so it is never open to others, whatever the umask.
	private := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var err error
		controlErr := raw.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) })
		return errors.Join(controlErr, err)
	}}
	listener, err := atSocket(c, func(address string) (net.Listener, error) {
		return private.Listen(ctx, "unix", address)
	})
	if err != nil {
		return nil, err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // its address no longer leads to the file
	socket := &controlSocket{Listener: listener, path: c.Socket()}
	if err := admitAdmins(socket.path); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// admitAdmins leaves the socket private where there is no such group, or the agent's user is not in it.
func admitAdmins(socket string) error {
	gid := -1
	if group, err := user.LookupGroup(adminGroup); err == nil {
		if gid, err = strconv.Atoi(group.Gid); err != nil {
			return err
		}
	}
	if gid >= 0 && os.Chown(socket, -1, gid) == nil {
		return os.Chmod(socket, 0o660)
	}
	return nil
}

type controlSocket struct {
	net.Listener
	path   string
	unlink sync.Once
}

// Close removes the file the first time only: later it may be the next agent's.
func (s *controlSocket) Close() error {
	s.unlink.Do(func() { os.Remove(s.path) })
	return s.Listener.Close()
}

// atSocket calls open with an address of the socket. An address holds only 107
// bytes, so a longer path goes by way of a descriptor of the state folder.
func atSocket[T any](c *Config, open func(address string) (T, error)) (T, error) {
	dir, err := unix.Open(c.StateDir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	var opened T
	if err == nil {
		defer unix.Close(dir)
		address := c.Socket()
		if len(address) >= len(unix.RawSockaddrUnix{}.Path) {
			address = fmt.Sprintf("/proc/self/fd/%d/%s", dir, socketName)
		}
		opened, err = open(address)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = &fs.PathError{Op: "control socket", Path: c.Socket(), Err: errno}
	}
	return opened, err
}

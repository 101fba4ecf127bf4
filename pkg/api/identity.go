package api

import (
	"context"
	"fmt"
	"net"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"
)

type callerKey struct{}

// withCaller notes who is at the other end of a connection. The name is worked
// out only for an order, since that may read the user database.
func withCaller(ctx context.Context, describe func() string) context.Context {
	return context.WithValue(ctx, callerKey{}, describe)
}

func callerOf(ctx context.Context) string { return ctx.Value(callerKey{}).(func() string)() }

// identify is an http.Server's ConnContext. On the control socket it believes only the kernel.
func identify(ctx context.Context, conn net.Conn) context.Context {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return withCaller(ctx, func() string { return "the token's bearer at " + conn.RemoteAddr().String() })
	}
	var credentials *unix.Ucred
	if raw, err := socket.SyscallConn(); err == nil {
		// Either error leaves credentials nil.
		_ = raw.Control(func(fd uintptr) { credentials, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	return withCaller(ctx, func() string {
		if credentials == nil {
			return "an unknown user of the control socket"
		}
		return describeProcess(int(credentials.Uid), int(credentials.Pid))
	})
}

func describeProcess(uid, pid int) string {
	ids := fmt.Sprintf("uid %d, pid %d", uid, pid)
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return account.Username + " (" + ids + ")"
	}
	return ids
}

package zkreg

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

// The library's handshake has no useful bound, trusts any length that it reads,
// and hides the session timeout that was granted. So its hello is carried to a
// server here, and it is handed a welcome that is known to be sound.

// hello is a connect request: length (4 bytes), protocol (4), last zxid seen
// (8), timeout (4), session (8), password.
type hello []byte

func (h hello) resumes() bool { return binary.BigEndian.Uint64(h[20:]) != 0 }

func (h hello) withoutZxid() hello {
	h = bytes.Clone(h)
	clear(h[8:16])
	return h
}

// welcome is a connect response: length (4 bytes), protocol (4), timeout in
// milliseconds (4), session (8), password (4 + 16), and perhaps a flag (1).
type welcome []byte

const minWelcome, maxWelcome = 36, 64

func (w welcome) timeout() time.Duration {
	return time.Duration(binary.BigEndian.Uint32(w[8:])) * time.Millisecond
}

func (w welcome) expired() bool { return binary.BigEndian.Uint64(w[12:]) == 0 }

// greeted is a connection whose server has answered the hello.
type greeted struct {
	conn    net.Conn
	welcome welcome
}

var (
	errHungUp       = errors.New("the server hung up (it may be starting, have no quorum, be at its maxClientCnxns, or want TLS or a client certificate)")
	errNotZooKeeper = errors.New("the answer is not ZooKeeper's (check the port, and whether it wants TLS)")
)

type dialFunc func(context.Context) (net.Conn, error)

// handshake greets one server.
//
// A server hangs up on a client that has seen a later zxid than its own. If it
// only lags, that keeps our reads from going back in time; if it was wiped, it
// would go on for ever. Asked again with no zxid, a wiped server says that the
// session has expired. That is the only answer that is taken from it.
func handshake(ctx context.Context, h hello, patience time.Duration, dial dialFunc) (greeted, error) {
	g, err := greet(ctx, h, patience, dial)
	if !errors.Is(err, errHungUp) || !h.resumes() {
		return g, err
	}
	if probe, probeErr := greet(ctx, h.withoutZxid(), patience, dial); probeErr == nil {
		if probe.welcome.expired() {
			return probe, nil
		}
		_ = probe.conn.Close()
	}
	return greeted{}, err
}

func greet(ctx context.Context, h hello, patience time.Duration, dial dialFunc) (greeted, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("connected, but no answer in %v", patience))
	defer cancel()
	conn, err := dial(ctx)
	if err != nil {
		return greeted{}, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	w, err := exchange(conn, h)
	if !keep() {
		return greeted{}, context.Cause(ctx)
	}
	if err == nil {
		return greeted{conn, w}, nil
	}
	_ = conn.Close()
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		err = errHungUp
	}
	return greeted{}, err
}

func exchange(conn io.ReadWriter, h hello) (welcome, error) {
	if _, err := conn.Write(h); err != nil {
		return nil, err
	}
	w := make(welcome, 4+maxWelcome)
	if _, err := io.ReadFull(conn, w[:4]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(w)
	if size < minWelcome || size > maxWelcome {
		return nil, errNotZooKeeper
	}
	w = w[:4+size]
	if _, err := io.ReadFull(conn, w[4:]); err != nil {
		return nil, err
	}
	// The library would panic on a session with no timeout, or allocate any password's length.
	if binary.BigEndian.Uint32(w[20:]) != 16 || !w.expired() && int32(binary.BigEndian.Uint32(w[8:])) <= 0 {
		return nil, errNotZooKeeper
	}
	return w, nil
}

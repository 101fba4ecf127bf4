package zkreg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"ejd/pkg/registry"
)

const (
	digestUser = "ejd"
	// openPatience bounds the first handshake with each server, and each look-up.
	openPatience = 5 * time.Second
	// maxReply is room for the list of a node with very many children.
	maxReply = 64 << 20
)

// session is one ZooKeeper session on one zk.Conn, which is never let open another.
type session struct {
	id      string
	root    string
	acl     []zk.ACL
	logger  *slog.Logger
	notify  func(registry.Event)
	dialer  *dialer
	watches watches
	conn    *zk.Conn
	calls   atomic.Int32 // under way
	link    *link        // the latest; only the library's own goroutine touches it

	life    context.Context // its cause says why the session ended
	end     context.CancelCauseFunc
	stopped <-chan zk.Event // closed when the library's goroutines have ended
	closing sync.Once

	mu        sync.Mutex
	online    chan struct{} // closed while connected
	connected bool
	resumed   bool     // the next connection is not the first
	socket    net.Conn // the latest
	timeout   time.Duration
}

func newSession(o Options, root string, notify func(registry.Event)) *session {
	s := &session{
		id: registry.NewSessionID(), root: root, acl: zk.WorldACL(zk.PermAll),
		logger: o.Logger, notify: notify,
		watches: watches{table: map[registry.Event]watch{}}, online: make(chan struct{}),
	}
	s.dialer = newDialer(o, &s.calls)
	if o.Password != "" {
		s.acl = zk.DigestACL(zk.PermAll, digestUser, o.Password)
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

func (s *session) open(ctx context.Context, o Options) error {
	var err error
	s.conn, s.stopped, err = zk.Connect(o.Servers, o.SessionTimeout,
		zk.WithHostProvider(hosts{s.life}), zk.WithDialer(s.dial), zk.WithEventCallback(s.onEvent),
		zk.WithLogger(slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug)), zk.WithLogInfo(false),
		zk.WithMaxConnBufferSize(registry.MaxBatch+1024), zk.WithMaxBufferSize(maxReply))
	if err != nil {
		return err
	}
	context.AfterFunc(s.life, func() { _ = s.Close() })
	online, _ := s.state()
	select {
	case <-online:
	case <-s.life.Done():
		err = context.Cause(s.life)
	case <-ctx.Done():
		err = fmt.Errorf("%s: %w", strings.Join(o.Servers, ","), ctx.Err())
	}
	if err == nil && o.Password != "" {
		// The library sends it again on each new connection, before any request.
		err = s.call(ctx, func() error { return s.conn.AddAuth("digest", []byte(digestUser+":"+o.Password)) })
	}
	if err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

func (s *session) ID() string            { return s.id }
func (s *session) Done() <-chan struct{} { return s.life.Done() }

func (s *session) Timeout() time.Duration {
	_, timeout := s.state()
	return timeout
}

func (s *session) LocalAddr() netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	addr, _ := s.socket.LocalAddr().(*net.TCPAddr)
	return addr.AddrPort().Addr().Unmap()
}

// Close waits for a server that seems to be there, for the second that the
// library allows, to confirm that the session's ephemeral nodes are gone.
func (s *session) Close() error {
	s.closing.Do(func() {
		s.end(registry.ErrEnded)
		s.mu.Lock()
		connected, socket := s.connected, s.socket
		s.mu.Unlock()
		if connected {
			s.conn.Close()
		} else {
			// It stops the library at once, then sits out that second for an answer that cannot come.
			go s.conn.Close()
		}
		if socket != nil {
			_ = socket.Close()
		}
		for open := true; open; {
			_, open = <-s.stopped
		}
	})
	return nil
}

func (s *session) state() (online <-chan struct{}, timeout time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.online, s.timeout
}

// hosts leaves the choice of a server to the dialer. It never admits to having
// tried them all, which makes the library sleep for a second, until the session
// is over: that sleep is where the library notices that it was closed.
type hosts struct{ life context.Context }

func (hosts) Init([]string) error    { return nil }
func (hosts) Len() int               { return 1 }
func (hosts) Connected()             {}
func (h hosts) Next() (string, bool) { return "ZooKeeper", h.life.Err() != nil }

func (s *session) dial(string, string, time.Duration) (net.Conn, error) {
	if s.life.Err() != nil {
		return nil, registry.ErrEnded
	}
	s.link = newLink(s.connect)
	return s.link, nil
}

func (s *session) connect(h hello) (greeted, error) {
	var g greeted
	var err error
	if h.resumes() {
		// A server that says nothing must leave time to try another before the session expires.
		g, err = s.dialer.keepTrying(s.life, h, min(max(s.Timeout()/4, time.Second), openPatience))
	} else {
		g, err = s.dialer.tryEach(s.life, h, openPatience)
	}
	if err != nil {
		s.end(err)
		return g, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil { // Close has already looked for a socket
		return greeted{}, errors.Join(registry.ErrEnded, g.conn.Close())
	}
	s.socket = g.conn
	if !g.welcome.expired() {
		s.timeout = g.welcome.timeout()
		s.logger.Debug("connected to ZooKeeper", "server", g.conn.RemoteAddr(), "session", s.id, "timeout", s.timeout)
	}
	return g, nil
}

// onEvent is a callback because the library's channel drops events when it is full.
func (s *session) onEvent(e zk.Event) {
	if e.Type != zk.EventSession {
		for _, event := range s.watches.fire(e.Type, s.relative(e.Path)) {
			s.notify(event)
		}
		return
	}
	if e.State == zk.StateExpired {
		s.end(registry.ErrEnded)
		_ = s.link.Close() // the library forgets to
	}
	if reconnected := s.setConnected(e.State == zk.StateHasSession); reconnected {
		s.notify(registry.Event{})
	}
}

func (s *session) setConnected(connected bool) (reconnected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case connected == s.connected:
	case connected:
		close(s.online)
		reconnected, s.resumed = s.resumed, true
	default:
		s.online = make(chan struct{})
	}
	s.connected = connected
	return reconnected
}

func (s *session) absolute(path string) string {
	if path == "/" {
		return s.root
	}
	return s.root + path
}

func (s *session) relative(path string) string {
	if path == s.root {
		return "/"
	}
	return strings.TrimPrefix(path, s.root)
}

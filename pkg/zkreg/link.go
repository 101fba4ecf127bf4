package zkreg

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// linkBuffer is the size of the read buffer, and the most that is kept of a write buffer.
	linkBuffer = 32 << 10
	// A server sends its answers one by one. While a crowd of calls waits, they
	// are left to gather, so that one wake-up and one read serve many.
	crowd      = 64
	gatherTime = time.Millisecond
)

// link is the connection that the library is given. Its first Write, the
// library's hello, finds a server. After that it buffers both ways: the library
// makes three system calls a request, which is most of the cost of reading many nodes.
type link struct {
	net.Conn // nil until a server has answered
	connect  func(hello) (greeted, error)

	// The library reads from one goroutine at a time.
	reader       io.Reader
	readDeadline time.Time

	mu      sync.Mutex
	unsent  []byte
	wake    chan struct{}
	closed  chan struct{}
	closing sync.Once
	sender  sync.WaitGroup
}

func newLink(connect func(hello) (greeted, error)) *link {
	return &link{connect: connect, wake: make(chan struct{}, 1), closed: make(chan struct{})}
}

// Write never blocks once connected. A failure to send closes the connection, which Read reports.
func (l *link) Write(p []byte) (int, error) {
	if l.Conn == nil {
		return len(p), l.start(p)
	}
	l.mu.Lock()
	l.unsent = append(l.unsent, p...)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return len(p), nil
}

func (l *link) start(h hello) error {
	g, err := l.connect(h)
	if err != nil {
		return err
	}
	l.Conn = g.conn
	l.reader = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(g.welcome), socketReader{l}), linkBuffer)
	l.sender.Go(l.send)
	return nil
}

func (l *link) send() {
	var batch []byte
	for {
		select {
		case <-l.closed:
			return
		case <-l.wake:
		}
		runtime.Gosched() // callers that are ready to run join this write
		l.mu.Lock()
		batch, l.unsent = l.unsent, batch[:0]
		l.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := l.Conn.Write(batch); err != nil {
			_ = l.Conn.Close()
			return
		}
		if cap(batch) > linkBuffer {
			batch = nil
		}
	}
}

func (l *link) Read(p []byte) (int, error) { return l.reader.Read(p) }

// socketReader serves the reads that the buffer cannot, and only they set a deadline.
type socketReader struct{ link *link }

func (r socketReader) Read(p []byte) (int, error) {
	if err := r.link.Conn.SetReadDeadline(r.link.readDeadline); err != nil {
		return 0, err
	}
	return r.link.Conn.Read(p)
}

func (l *link) SetReadDeadline(t time.Time) error {
	l.readDeadline = t
	return nil
}

// SetWriteDeadline has nothing to do: a server that takes no requests answers
// no pings, and the read deadline ends the connection.
func (l *link) SetWriteDeadline(time.Time) error { return nil }

func (l *link) Close() error {
	l.closing.Do(func() {
		close(l.closed)
		if l.Conn != nil {
			_ = l.Conn.Close()
		}
		l.sender.Wait()
	})
	return nil
}

// gatherer is a socket that saves wake-ups. It lies beneath TLS, which reads one answer at a time.
type gatherer struct {
	net.Conn
	calls   *atomic.Int32 // under way
	drained bool          // the last read emptied the socket
}

func (g *gatherer) Read(p []byte) (int, error) {
	if g.drained && g.calls.Load() >= crowd {
		time.Sleep(gatherTime)
	}
	n, err := g.Conn.Read(p)
	g.drained = n < len(p)
	return n, err
}

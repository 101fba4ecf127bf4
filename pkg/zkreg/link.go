package zkreg

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"runtime"
	"sync"
	"time"
)

// linkBuffer is the size of the read buffer, and the most that is kept of a write buffer.
const linkBuffer = 32 << 10

// link is the connection that the library is given. Its first Write, the
// library's hello, finds a server. After that it buffers both ways: the library
// makes three system calls a request, which is most of the cost of reading many nodes.
type link struct {
	net.Conn // nil until a server has answered
	connect  func(hello) (greeted, error)

	reader       io.Reader
	readDeadline time.Time // the library reads from one goroutine at a time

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

// socketReader sets the deadline only for the reads that reach the socket.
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

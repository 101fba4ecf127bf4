package zktest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"
)

// Proxy forwards TCP connections, with one fault at a time. It is safe for concurrent use.
type Proxy struct {
	// Addr is the host:port to connect to.
	Addr string

	target   string
	patience time.Duration // for the target to begin listening
	stop     context.CancelFunc
	workers  sync.WaitGroup

	mu      sync.Mutex
	fault   fault
	changed chan struct{} // closed when fault is replaced
	open    map[net.Conn]context.CancelFunc
}

type fault struct {
	stall, cut, dropReplies bool
	delay                   time.Duration
}

// chunk is what one read gave. With no data, it is the end of the stream.
type chunk struct {
	data []byte
	read time.Time
}

// NewProxy starts a proxy to target that ends with the test.
func NewProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	p, err := ListenProxy(target)
	return keep(tb, p, err)
}

// ListenProxy starts a proxy to target. The caller closes it.
func ListenProxy(target string) (*Proxy, error) { return ListenProxyAt(loopback+":0", target) }

// ListenProxyAt is ListenProxy on a chosen address.
func ListenProxyAt(addr, target string) (*Proxy, error) { return listenProxy(addr, target, 0) }

func listenProxy(addr, target string, patience time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p := &Proxy{
		Addr: listener.Addr().String(), target: target, patience: patience, stop: stop,
		changed: make(chan struct{}), open: map[net.Conn]context.CancelFunc{},
	}
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

// Stall is a partition: connections stay open and new ones are accepted, but
// nothing passes. What was sent meanwhile arrives after Heal.
func (p *Proxy) Stall() { p.set(fault{stall: true}) }

// Cut closes every connection, and each new one at once.
func (p *Proxy) Cut() { p.set(fault{cut: true}) }

// DropReplies lets requests through and loses their answers. A connection that
// lost some is closed when the fault ends.
func (p *Proxy) DropReplies() { p.set(fault{dropReplies: true}) }

// Delay holds data back for d in each direction.
func (p *Proxy) Delay(d time.Duration) { p.set(fault{delay: d}) }

// Heal ends the fault.
func (p *Proxy) Heal() { p.set(fault{}) }

// Close closes the port and every connection.
func (p *Proxy) Close() {
	p.stop()
	p.workers.Wait()
}

func (p *Proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.cut {
		for _, hangUp := range p.open {
			hangUp()
		}
	}
	p.fault = f
	close(p.changed)
	p.changed = make(chan struct{})
}

// await waits for a state of the proxy that ok accepts, or for ctx to end.
func (p *Proxy) await(ctx context.Context, ok func(fault) bool) fault {
	for {
		p.mu.Lock()
		f, changed := p.fault, p.changed
		p.mu.Unlock()
		if ok(f) {
			return f
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return f
		}
	}
}

func flowing(f fault) bool { return !f.stall }

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	p.mu.Lock()
	p.open[client] = hangUp
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, client)
	}()
	if p.await(ctx, flowing).cut {
		return
	}
	server, err := p.dial(ctx)
	if err != nil {
		return
	}
	defer server.Close()
	p.workers.Go(func() { p.forward(ctx, hangUp, client, server, false) })
	p.workers.Go(func() { p.forward(ctx, hangUp, server, client, true) })
	<-ctx.Done()
}

func (p *Proxy) dial(ctx context.Context) (net.Conn, error) {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
		if err == nil || ctx.Err() != nil || time.Since(began) >= p.patience {
			return conn, err
		}
	}
}

func (p *Proxy) forward(ctx context.Context, hangUp func(), from, to net.Conn, replies bool) {
	defer hangUp()
	chunks := make(chan chunk, 256)
	p.workers.Go(func() { readChunks(ctx, from, chunks) })
	for c := range chunks {
		f := p.await(ctx, flowing)
		if f.dropReplies && replies {
			p.await(ctx, func(f fault) bool { return !f.dropReplies })
			return
		}
		if wait := time.Until(c.read.Add(f.delay)); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		if len(c.data) == 0 || ctx.Err() != nil {
			return
		}
		if _, err := to.Write(c.data); err != nil {
			return
		}
	}
}

// readChunks reads ahead, so that a delay adds latency and takes no bandwidth.
func readChunks(ctx context.Context, from net.Conn, chunks chan<- chunk) {
	defer close(chunks)
	buffer := make([]byte, 32<<10)
	for {
		n, _ := from.Read(buffer) // a TCP connection gives data or an error, never both
		select {
		case chunks <- chunk{bytes.Clone(buffer[:n]), time.Now()}:
		case <-ctx.Done():
			return
		}
		if n == 0 {
			return
		}
	}
}

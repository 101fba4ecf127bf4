package zkreg_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ejd/internal/zktest"
	"ejd/pkg/registry"
	rt "ejd/pkg/registry/registrytest"
	"ejd/pkg/zkreg"
)

// resolver knows addresses, and the one name zk.test.
type resolver struct{ addr atomic.Pointer[netip.Addr] }

func (r *resolver) point(addr string) { r.addr.Store(new(netip.MustParseAddr(addr))) }

func (r *resolver) lookup(_ context.Context, host string) ([]netip.Addr, error) {
	if addr := r.addr.Load(); host == "zk.test" && addr != nil {
		return []netip.Addr{*addr}, nil
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
}

func named(host, addr string) string { return host + strings.TrimPrefix(addr, "127.0.0.1") }

// impostor answers every connection with the same bytes.
func impostor(t *testing.T, answer string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); serving.Wait() })
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, answer)
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	})
	return listener.Addr().String()
}

func TestOpenSaysWhatBecameOfEachServer(t *testing.T) {
	t.Parallel()
	cut, stalled := zktest.NewProxy(t, shared.Addr), zktest.NewProxy(t, shared.Addr)
	cut.Cut()
	stalled.Stall()
	closed := named("127.0.0.2", cut.Addr)
	web := impostor(t, "HTTP/1.1 400 Bad Request\r\n\r\n")
	odd := impostor(t, "\x00\x00\x00\x24"+strings.Repeat("\xff", 36))
	o := options("gone.test", closed, cut.Addr, stalled.Addr, web, odd)
	o.Lookup = new(resolver).lookup
	wantOpenError(t, o,
		"gone.test:2181: lookup gone.test: no such host",
		closed+": connect: connection refused",
		cut.Addr+": the server hung up",
		stalled.Addr+": connected, but no answer in 5s",
		web+": the answer is not ZooKeeper's",
		odd+": the answer is not ZooKeeper's")
}

func TestOpenEndsWithItsContext(t *testing.T) {
	stalled := zktest.NewProxy(t, shared.Addr)
	stalled.Stall()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := zkreg.New(options(stalled.Addr)).Open(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestBadNamesDoNotHideAGoodServer(t *testing.T) {
	o := options("a.test:1", "b.test:1", "c.test:1", shared.Addr, "too:many:colons")
	o.Lookup = new(resolver).lookup
	open(t, o).Must(rt.Create("/", ""))
}

func TestANameIsResolvedAtEachDial(t *testing.T) {
	old := zktest.NewProxy(t, shared.Addr)
	names := new(resolver)
	o := options(named("zk.test", old.Addr))
	o.Lookup = names.lookup
	wantOpenError(t, o, "no such host")

	names.point("127.0.0.1")
	c := open(t, o)
	c.Must(rt.Create("/", ""), rt.Ephemeral("/live"))

	moved, err := zktest.ListenProxyAt(named("127.0.0.2", old.Addr), shared.Addr)
	must(t, err)
	t.Cleanup(moved.Close)
	old.Close()
	names.point("127.0.0.2")
	c.Await(registry.Event{})
	c.Must(rt.Check("/live", 0))
}

// warm waits out a new JVM's first TLS handshake, which is slow on a loaded machine.
func warm(t *testing.T, o zkreg.Options) {
	rt.Eventually(t, "a session over TLS", func() bool {
		s, err := zkreg.New(o).Open(t.Context(), func(registry.Event) {})
		return err == nil && s.Close() == nil
	})
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := zktest.StartWith(t, zktest.Options{TLS: true})
	proxy := zktest.NewProxy(t, server.SecureAddr)
	names := new(resolver)
	names.point("127.0.0.1")
	o := options(proxy.Addr)
	o.Lookup, o.TLS = names.lookup, &tls.Config{RootCAs: server.Certificates.Roots}
	warm(t, o)
	c := open(t, o)
	c.Must(rt.Create("/", ""), rt.Ephemeral("/live"))
	proxy.Cut()
	proxy.Heal()
	c.Await(registry.Event{})
	c.Must(rt.Check("/live", 0))

	wantOpenError(t, via(o, named("zk.test", proxy.Addr)), "not zk.test")
	wantOpenError(t, via(o, shared.Addr), "secureClientPort")
	o.TLS = &tls.Config{}
	wantOpenError(t, o, "unknown authority")
	o.TLS = nil
	wantOpenError(t, o, "TLS")
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	server := zktest.StartWith(t, zktest.Options{MutualTLS: true})
	client, err := tls.LoadX509KeyPair(server.Certificates.CertFile, server.Certificates.KeyFile)
	must(t, err)
	o := options(server.SecureAddr)
	o.TLS = &tls.Config{RootCAs: server.Certificates.Roots, Certificates: []tls.Certificate{client}}
	warm(t, o)
	open(t, o).Must(rt.Create("/", ""))

	o.TLS = &tls.Config{RootCAs: server.Certificates.Roots}
	wantOpenError(t, o, "certificate", "zookeeper.tls.cert_file")
}

package zkreg

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// dialPatience bounds the making of a TCP connection, and allows for one lost packet.
	dialPatience = 2 * time.Second
	firstPause   = 10 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// dialer finds a server that answers a session's handshake. One goroutine uses it at a time.
type dialer struct {
	options Options
	servers []string
	next    int
	calls   *atomic.Int32
}

func newDialer(o Options, calls *atomic.Int32) *dialer {
	servers := zk.FormatServers(o.Servers)
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	return &dialer{options: o, servers: servers, calls: calls}
}

// tryEach gives each server one try, and the one that served last its turn last.
// patience bounds each handshake.
func (d *dialer) tryEach(ctx context.Context, h hello, patience time.Duration) (greeted, error) {
	var failures serverErrors
	for range d.servers {
		server := d.servers[d.next]
		d.next = (d.next + 1) % len(d.servers)
		g, err := d.tryServer(ctx, server, h, patience)
		if err == nil {
			return g, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", server, err))
	}
	return greeted{}, failures
}

// keepTrying fails only when ctx ends.
func (d *dialer) keepTrying(ctx context.Context, h hello, patience time.Duration) (greeted, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		// The pause comes first, so that a server that greets and then hangs up causes no spin.
		select {
		case <-ctx.Done():
			return greeted{}, ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
		g, err := d.tryEach(ctx, h, patience)
		if err == nil {
			return g, nil
		}
		if pause < longestPause {
			d.options.Logger.Debug("cannot reach ZooKeeper", "error", err)
		}
	}
}

func (d *dialer) tryServer(ctx context.Context, server string, h hello, patience time.Duration) (greeted, error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return greeted{}, err
	}
	addrs, err := d.lookup(ctx, host)
	if err != nil {
		return greeted{}, err
	}
	var failures serverErrors
	for _, addr := range addrs {
		g, err := handshake(ctx, h, patience, func(ctx context.Context) (net.Conn, error) {
			return d.dial(ctx, host, net.JoinHostPort(addr.Unmap().String(), port))
		})
		if err == nil {
			return g, nil
		}
		failures = append(failures, err)
	}
	return greeted{}, failures
}

func (d *dialer) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	addrs, err := d.options.Lookup(ctx, host)
	// One name may stand for a whole ensemble.
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return addrs, err
}

func (d *dialer) dial(ctx context.Context, host, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn = &gatherer{Conn: conn, calls: d.calls}
	if d.options.TLS == nil {
		return conn, nil
	}
	config := d.options.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName = host
	}
	advice := "check zookeeper.tls, and that this is the server's secureClientPort"
	if len(config.Certificates) == 0 {
		// A current Java refuses a client that has none with a bare "handshake failure".
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			advice = "the server asks for a client certificate: set zookeeper.tls.cert_file and key_file"
			return &tls.Certificate{}, nil
		}
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS handshake: %w (%s)", err, advice)
	}
	return abruptTLS{secure}, nil
}

// abruptTLS closes without TLS's farewell, which waits 5 s on a stalled connection.
type abruptTLS struct{ *tls.Conn }

func (c abruptTLS) Close() error { return c.NetConn().Close() }

// serverErrors is errors.Join on one line, for logs and for status.
type serverErrors []error

func (e serverErrors) Error() string {
	if len(e) == 0 {
		return "no address"
	}
	return strings.ReplaceAll(errors.Join(e...).Error(), "\n", "; ")
}

func (e serverErrors) Unwrap() []error { return e }

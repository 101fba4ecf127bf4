// Package zkreg is the registry on ZooKeeper.
//
// With a Password, every node of the namespace can be read and written only by
// those who have it. ZooKeeper accepts any password and refuses only when a
// node that exists is touched, so the way to learn whose a namespace is, with
// the right password, a wrong one or none, is to Get "/": registry.ErrNoNode
// means that the namespace is missing, and registry.ErrDenied that it exists and
// is someone else's. Of two callers that race to create "/", one gets
// registry.ErrExists.
package zkreg

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	"ejd/pkg/registry"
)

const (
	defaultSessionTimeout = 10 * time.Second
	// maxRoot is the room for the namespace in the bound that registry.Op.Size gives.
	maxRoot = 100
)

// ErrUnreachable means that no server gave a session.
var ErrUnreachable = errors.New("cannot reach ZooKeeper")

// Options says where the registry is.
type Options struct {
	// Servers are host:port; the port defaults to 2181.
	Servers []string
	// Namespace is the node that holds everything, such as "ejd" or "team/ejd".
	Namespace string
	// SessionTimeout is a request: the server has the last word. The default is 10 s.
	SessionTimeout time.Duration
	// Password gives every node a digest ACL. Without it, nodes are open to all.
	Password string
	// TLS, if set, secures connections. Its ServerName defaults to each server's host.
	TLS *tls.Config
	// Logger gets the comings and goings of connections, at the debug level.
	Logger *slog.Logger
	// Lookup resolves a host at each dial. The default is the system's resolver.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
}

// Registry opens sessions on one namespace.
type Registry struct {
	options Options
	root    string
}

// New makes no connection.
func New(o Options) *Registry {
	if o.SessionTimeout <= 0 {
		o.SessionTimeout = defaultSessionTimeout
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.Lookup == nil {
		o.Lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	var root strings.Builder
	for part := range strings.FieldsFuncSeq(o.Namespace, func(r rune) bool { return r == '/' }) {
		root.WriteString("/" + registry.Escape(part))
	}
	return &Registry{options: o, root: root.String()}
}

// Open implements registry.Registry. It tries each server once, and its error
// says what became of each.
func (r *Registry) Open(ctx context.Context, notify func(registry.Event)) (registry.Session, error) {
	if r.root == "" || len(r.root) > maxRoot {
		return nil, fmt.Errorf("the namespace %q must have from 1 to %d bytes: set zookeeper.namespace to a short name, such as ejd",
			r.options.Namespace, maxRoot-1)
	}
	s := newSession(r.options, r.root, notify)
	if err := s.open(ctx, r.options); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return s, nil
}

// Close implements registry.Registry. All that there is to release belongs to sessions.
func (r *Registry) Close() error { return nil }

package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/config"
	"ejd/pkg/daemon"
	"ejd/pkg/doctor"
	"ejd/pkg/history"
	"ejd/pkg/registry"
	"ejd/pkg/secret"
)

// direct stands in for an agent on a host where none answers: the same
// handlers, in this process, on a session of its own.
type direct struct {
	config  *config.Config
	now     func() time.Time
	session registry.Session
	secret  secret.Secret
	failure error // why there is no session
	store   *history.Store
	peers   *peers
	cluster *cluster.Cluster
}

func newDirect(ctx context.Context, cfg *config.Config, now func() time.Time) *direct {
	d := &direct{config: cfg, now: now}
	d.session, d.secret, d.failure = daemon.Dial(ctx, cfg)
	if errors.Is(d.failure, daemon.ErrNoCluster) {
		d.failure = fmt.Errorf("%w, or look elsewhere than %s", d.failure, placeOf(cfg))
	}
	mutual := sync.OnceValues(func() (*tls.Config, error) { return mutualTLS(d.secret) })
	d.peers = newPeers(func(context.Context) (*tls.Config, error) { return mutual() })
	d.cluster = cluster.New(cluster.Options{
		Session: d.currentSession, Survey: daemon.Survey, Dial: d.peers.dial, Now: now,
		Stopped: sync.OnceValues(func() (string, cluster.Peer) { return d.openHistory(ctx) }),
	})
	return d
}

// placeOf says where a cluster is looked for, and which flags change that.
func placeOf(cfg *config.Config) string {
	if len(cfg.ZooKeeper.Servers) == 0 {
		return cfg.StateDir + " with --config, --state-dir or --zk"
	}
	return "ZooKeeper's /" + cfg.ZooKeeper.Namespace + " with --config or --namespace"
}

func (d *direct) currentSession() (registry.Session, error) { return d.session, d.failure }

// openHistory learns the agent's name from its entries, since a command may lack the flags that the agent had.
// A history that cannot be read leaves that agent reported as offline, which it is.
func (d *direct) openHistory(ctx context.Context) (string, cluster.Peer) {
	store, err := history.Open(history.Options{Dir: d.config.StateDir, ReadOnly: true})
	if err != nil {
		return "", nil
	}
	d.store = store
	entries, err := store.Query(ctx, history.Query{Limit: 1})
	if err != nil || len(entries) == 0 {
		return "", nil
	}
	return entries[0].Agent, archive{store}
}

func (d *direct) close() {
	d.peers.close()
	if d.store != nil {
		d.store.Close()
	}
	if d.failure == nil {
		d.session.Close()
	}
}

func (d *direct) noAgent() error {
	return cluster.Errorf(cluster.Refused, "no agent answers at %s; start one, or name its folder with --state-dir", d.config.Socket())
}

func (d *direct) reload(context.Context, bool) (*Reloaded, error) { return nil, d.noAgent() }

func (d *direct) dashboard(context.Context) (string, error) { return "", d.noAgent() }

func (d *direct) examine(ctx context.Context) []doctor.Check {
	return doctor.Examine(ctx, doctor.Host{Config: d.config, Cluster: d.cluster, Session: d.currentSession, Now: d.now})
}

// record puts the order in the leader's log, where there is a leader.
func (d *direct) record(ctx context.Context, entry audit) {
	if address := d.cluster.LeaderAddress(ctx); address != "" {
		_, _ = ask[struct{}](ctx, d.peers.at(address), "audit", entry) // the order stands, logged or not
	}
}

func (d *direct) describeSelf() string {
	return fmt.Sprintf("%s on %s", describeProcess(os.Getuid(), os.Getpid()), d.config.Host)
}

// serve runs the handlers on connections that never leave the process.
func (d *direct) serve() (dial func(context.Context) (net.Conn, error), stop func()) {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{
		Handler:     (&service{cluster: d.cluster, host: d}).handler(),
		BaseContext: func(net.Listener) context.Context { return withCaller(context.Background(), d.describeSelf) },
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends only with Close
	return listener.dial, func() {
		server.Close()
		serving.Wait()
		d.close()
	}
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial(ctx context.Context) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close is called once: http.Server sees to that.
func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

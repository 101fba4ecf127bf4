package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"ejd/pkg/cluster"
	"ejd/pkg/daemon"
	"ejd/pkg/display"
	"ejd/pkg/doctor"
	"ejd/pkg/job"
	"ejd/pkg/secret"
)

// Limits on every connection.
const (
	readTime  = 10 * time.Second
	idleTime  = 2 * time.Minute
	maxHeader = 32 << 10
	joinTime  = time.Second
	// farewell lets the answer to a request that is in flight leave before the agent does.
	farewell = 200 * time.Millisecond
)

// Options is what a Server serves besides the API. Any of them may be nil.
type Options struct {
	Logger *slog.Logger
	// Pages makes the dashboard. It is mounted at / on the public port, for those who have signed in.
	Pages   func(*cluster.Cluster) http.Handler
	Metrics http.Handler
}

// Server is an agent's control socket, peer port and public port.
type Server struct {
	agent   *daemon.Agent
	options Options
	log     *slog.Logger
	self    local
	cluster *cluster.Cluster
	peers   *peers

	// keys is closed once the secret is known, and token and mutual are set.
	keys   chan struct{}
	token  string
	mutual *tls.Config

	publicAddress net.Addr
	peerTrouble   atomic.Pointer[string]
}

// NewServer prepares a Server. It does no I/O.
func NewServer(agent *daemon.Agent, o Options) *Server {
	s := &Server{agent: agent, options: o, log: o.Logger, self: local{archive{agent.History()}, agent}, keys: make(chan struct{})}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.peers = newPeers(s.peerTLS)
	s.cluster = cluster.New(cluster.Options{
		Session: agent.Session, Survey: daemon.Survey, Dial: s.peers.dial, Now: agent.Now,
		Agent: &cluster.Local{
			Peer: s.self, Name: agent.Config().Name, Host: agent.Config().Host, Overview: agent.Overview,
			Files: func() map[string]*job.Job { return agent.Jobs().Jobs },
		},
	})
	agent.AddProblems(func() []string {
		if trouble := s.peerTrouble.Load(); trouble != nil {
			return []string{*trouble}
		}
		return nil
	})
	return s
}

// Cluster is the cluster as this agent sees it.
func (s *Server) Cluster() *cluster.Cluster { return s.cluster }

// Run serves until ctx ends. It fails at once if an address that the configuration names cannot be had.
func (s *Server) Run(ctx context.Context) error {
	defer s.peers.close()
	cfg := s.agent.Config()
	public, err := listenAt(ctx, "http.listen", cfg.HTTP.Listen)
	if err != nil {
		return err
	} else if public != nil {
		defer public.Close()
	}
	peer, err := listenAt(ctx, "peer.listen", s.configuredPeerAddress())
	if err != nil {
		return err
	} else if peer != nil {
		defer peer.Close()
	}
	control, err := cfg.Listen(ctx)
	if err != nil {
		return err
	}

	operators := s.onceJoined((&service{cluster: s.cluster, host: s}).handler())
	serving, ctx := errgroup.WithContext(ctx)
	if public != nil {
		s.publicAddress = public.Addr()
		s.log.Info("serving the dashboard, the API and metrics", "address", public.Addr().String())
		admitted := newAdmission(public, maxPublicConnections)
		server := s.httpServer(s.publicHandler(operators))
		// Otherwise a stranger who reads no answer would count as busy for ever. A request with a longer limit extends it.
		server.ConnState, server.WriteTimeout = admitted.track, readTime
		serving.Go(func() error { return serve(ctx, server, admitted) })
	}
	serving.Go(func() error { return serve(ctx, s.httpServer(operators), control) })
	serving.Go(func() error {
		err := s.learnKeys(ctx)
		if err == nil && len(cfg.ZooKeeper.Servers) > 0 {
			err = s.servePeers(ctx, peer)
		}
		return unlessOver(ctx, err)
	})
	return serving.Wait()
}

// onceJoined holds requests back during the agent's first moments, so that a
// command which follows its start is not told that it has yet to join.
func (s *Server) onceJoined(next http.Handler) http.Handler {
	until := time.Now().Add(joinTime)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for time.Now().Before(until) && r.Context().Err() == nil {
			if health := s.agent.Review(r.Context()); health.Leased && health.Published {
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
		next.ServeHTTP(w, r)
	})
}

func unlessOver(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the end of the context is how it is meant to stop
	}
	return err
}

// listenAt gives nil for an empty address.
func listenAt(ctx context.Context, setting, address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	return listener, nil
}

func (s *Server) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ConnContext: identify, ReadTimeout: readTime, IdleTimeout: idleTime, MaxHeaderBytes: maxHeader,
		// What it logs is strangers' failed handshakes and clients that went away, but for a panic.
		ErrorLog: slog.NewLogLogger(quietUnlessPanic{s.log.Handler()}, slog.LevelError),
	}
}

// serve runs a server until ctx ends.
func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	var stopping sync.WaitGroup
	defer stopping.Wait()
	over, end := context.WithCancel(ctx)
	defer end()
	stopping.Go(func() {
		<-over.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		if server.Shutdown(grace) != nil {
			server.Close()
		}
	})
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// quietUnlessPanic lowers net/http's complaints to the debug level.
type quietUnlessPanic struct{ slog.Handler }

func (q quietUnlessPanic) Handle(ctx context.Context, r slog.Record) error {
	if !strings.Contains(r.Message, "panic") {
		if r.Level = slog.LevelDebug; !q.Enabled(ctx, r.Level) {
			return nil
		}
	}
	return q.Handler.Handle(ctx, r)
}

func (s *Server) learnKeys(ctx context.Context) error {
	shared, err := s.agent.Secret(ctx)
	if err != nil {
		return err
	}
	s.token = shared.Token()
	if len(s.agent.Config().ZooKeeper.Servers) > 0 {
		if s.mutual, err = mutualTLS(shared); err != nil {
			return err
		}
	}
	close(s.keys)
	return nil
}

func mutualTLS(shared secret.Secret) (*tls.Config, error) {
	config, err := shared.PeerTLS()
	if err == nil {
		config.NextProtos = []string{"h2"}
	}
	return config, err
}

func (s *Server) peerTLS(ctx context.Context) (*tls.Config, error) {
	select {
	case <-s.keys:
		return s.mutual, nil
	case <-ctx.Done():
		return nil, errors.New("this agent does not have the cluster's secret yet")
	}
}

func (s *Server) record(ctx context.Context, entry audit) {
	attributes := []slog.Attr{slog.String("order", entry.Order)}
	if entry.Job != "" {
		attributes = append(attributes, slog.String("job", entry.Job))
	}
	if entry.Agent != "" {
		attributes = append(attributes, slog.String("agent", entry.Agent))
	}
	message := "an order was carried out"
	if entry.Failed {
		message = "an order failed"
	}
	s.log.LogAttrs(ctx, slog.LevelInfo, message, append(attributes, slog.String("by", entry.By), slog.String("outcome", entry.Outcome))...)
}

func (s *Server) reload(ctx context.Context, force bool) (*Reloaded, error) {
	done, err := s.agent.Reload(ctx, force)
	if err != nil {
		return nil, err
	}
	reloaded := &Reloaded{
		Added: append([]string{}, done.Added...), Changed: append([]string{}, done.Changed...), Removed: append([]string{}, done.Removed...),
		Errors: []string{},
	}
	for _, err := range done.Errors {
		reloaded.Errors = append(reloaded.Errors, err.Error())
	}
	reloaded.Message = fmt.Sprintf("%s has %s: %d added, %d changed, %d removed, %s", s.agent.Config().Name,
		display.Count(len(s.agent.Jobs().Jobs), "job"), len(done.Added), len(done.Changed), len(done.Removed), display.Count(len(done.Errors), "error"))
	return reloaded, nil
}

func (s *Server) examine(ctx context.Context) []doctor.Check {
	return doctor.Examine(ctx, doctor.Host{Config: s.agent.Config(), Cluster: s.cluster, Session: s.agent.Session, Now: s.agent.Now, Agent: s.agent})
}

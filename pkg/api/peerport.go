package api

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"time"

	"ejd/pkg/registry"
)

const defaultPeerPort = 7421

// configuredPeerAddress is empty on the embedded registry, which has no peers.
func (s *Server) configuredPeerAddress() string {
	if cfg := s.agent.Config(); len(cfg.ZooKeeper.Servers) > 0 {
		return cfg.Peer.Listen
	}
	return ""
}

// peerPort is one stay at one address.
type peerPort struct {
	address netip.AddrPort
	stop    context.CancelFunc
	stopped chan error
}

func (p *peerPort) close() error {
	if p == nil {
		return nil
	}
	p.stop()
	return <-p.stopped
}

// servePeers serves on the configured listener or, with none, at whichever
// address reaches ZooKeeper in each session.
func (s *Server) servePeers(ctx context.Context, configured net.Listener) error {
	var port *peerPort
	if configured != nil {
		port = s.openPeerPort(ctx, configured)
		if !port.address.Addr().IsUnspecified() {
			s.agent.Announce(port.address.String())
			return <-port.stopped
		}
	}
	for {
		session, err := s.awaitSession(ctx)
		if err != nil {
			return port.close()
		}
		own := s.ownAddress(ctx, session)
		if configured == nil && (port == nil || port.address.Addr() != own) {
			if err := port.close(); err != nil {
				return err
			}
			port = s.openDefaultPort(ctx, own)
		}
		if port != nil {
			s.agent.Announce(netip.AddrPortFrom(own, port.address.Port()).String())
		}
		select {
		case <-session.Done():
		case <-ctx.Done():
			return port.close()
		}
	}
}

// openDefaultPort gives nil, and raises a problem, if it cannot listen. Jobs run all the same.
func (s *Server) openDefaultPort(ctx context.Context, own netip.Addr) *peerPort {
	listener, err := listenAt(ctx, "peer.listen", netip.AddrPortFrom(own, defaultPeerPort).String())
	if err != nil {
		listener, err = listenAt(ctx, "peer.listen", netip.AddrPortFrom(own, 0).String())
	}
	if err != nil {
		s.peerTrouble.Store(new("other hosts cannot read its history and output: " + err.Error()))
		return nil
	}
	s.peerTrouble.Store(nil)
	return s.openPeerPort(ctx, listener)
}

func (s *Server) openPeerPort(ctx context.Context, listener net.Listener) *peerPort {
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	ctx, stop := context.WithCancel(ctx)
	port := &peerPort{netip.AddrPortFrom(address.Addr().Unmap(), address.Port()), stop, make(chan error, 1)}
	go func() {
		port.stopped <- serve(ctx, s.httpServer(peerHandler(s.self, s.cluster, s.record)), tls.NewListener(listener, s.mutual))
	}()
	s.log.Debug("serving other agents", "address", port.address.String())
	return port
}

func (s *Server) awaitSession(ctx context.Context) (registry.Session, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
		if session, err := s.agent.Session(); err == nil && session.LocalAddr().IsValid() && !over(session) {
			return session, nil
		}
	}
}

func over(session registry.Session) bool {
	select {
	case <-session.Done():
		return true
	default:
		return false
	}
}

// ownAddress is the address from which this host reaches ZooKeeper. When the
// session happens to be with a server on this host, the way to another serves peers better.
func (s *Server) ownAddress(ctx context.Context, session registry.Session) netip.Addr {
	own := session.LocalAddr().Unmap()
	if !own.IsLoopback() {
		return own
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, server := range s.agent.Config().ZooKeeper.Servers {
		// Connecting a UDP socket picks a route and sends nothing.
		if conn, err := new(net.Dialer).DialContext(ctx, "udp", server); err == nil {
			from := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
			if conn.Close(); !from.IsLoopback() {
				return from
			}
		}
	}
	return own
}

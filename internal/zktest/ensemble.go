package zktest

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// Ensemble is several servers that reach each other through proxies, so that one can be cut off.
type Ensemble struct {
	Servers []*Server

	links []link
	ports reservations
}

// link carries one server's connections to one port of another.
type link struct {
	from, to *Server
	proxy    *Proxy
}

// StartEnsemble starts size servers that end with the test.
func StartEnsemble(tb testing.TB, size int) *Ensemble {
	tb.Helper()
	e, err := LaunchEnsemble(size, Options{})
	return keep(tb, e, err)
}

// LaunchEnsemble starts size servers and waits until all serve. The caller closes it.
func LaunchEnsemble(size int, o Options) (*Ensemble, error) {
	e := &Ensemble{}
	for range size {
		e.Servers = append(e.Servers, &Server{options: o})
	}
	err := e.configure()
	if err == nil {
		err = e.Restart()
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Ensemble) configure() error {
	listens := make([][2]string, len(e.Servers)) // for the quorum, and for elections
	for i := range 2 * len(listens) {
		var err error
		if listens[i/2][i%2], err = e.ports.reserve(); err != nil {
			return err
		}
	}
	// A follower tries for 5 s to reach a new leader's port, but not once a proxy
	// has accepted the connection. So the proxy tries in its place.
	patience := [2]time.Duration{5 * time.Second, 0}
	for i, from := range e.Servers {
		members := ""
		for j, to := range e.Servers {
			addrs := listens[j]
			for k := 0; from != to && k < len(addrs); k++ {
				proxy, err := listenProxy(loopback+":0", addrs[k], patience[k])
				if err != nil {
					return err
				}
				e.links = append(e.links, link{from, to, proxy})
				addrs[k] = proxy.Addr
			}
			members += fmt.Sprintf("server.%d=%s:%s\n", j+1, addrs[0], portOf(addrs[1]))
		}
		if err := from.configure(i+1, members); err != nil {
			return err
		}
	}
	return nil
}

// Addrs lists the servers' addresses.
func (e *Ensemble) Addrs() []string {
	var addrs []string
	for _, s := range e.Servers {
		addrs = append(addrs, s.Addr)
	}
	return addrs
}

// Leader waits until some server leads.
func (e *Ensemble) Leader() (*Server, error) {
	for deadline := time.Now().Add(startPatience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		for _, s := range e.Servers {
			if s.Mode() == "leader" {
				return s, nil
			}
		}
	}
	return nil, errors.New("the ensemble elected no leader")
}

// Isolate cuts a server off from the others, until Heal. Clients still reach it.
func (e *Ensemble) Isolate(s *Server) {
	for _, l := range e.links {
		if l.from == s || l.to == s {
			l.proxy.Stall()
		}
	}
}

// Heal undoes every Isolate.
func (e *Ensemble) Heal() {
	for _, l := range e.links {
		l.proxy.Heal()
	}
}

// Kill kills every server.
func (e *Ensemble) Kill() {
	for _, s := range e.Servers {
		s.Kill()
	}
}

// Restart kills every server, starts them, and waits until all serve.
func (e *Ensemble) Restart() error {
	e.Kill()
	if err := e.each((*Server).Boot); err != nil {
		return err
	}
	return e.each((*Server).WaitServing)
}

// Wipe restarts every server with no data.
func (e *Ensemble) Wipe() error {
	if err := e.each((*Server).Erase); err != nil {
		return err
	}
	return e.Restart()
}

// Close kills the servers and deletes their files.
func (e *Ensemble) Close() {
	for _, s := range e.Servers {
		s.Close()
	}
	for _, l := range e.links {
		l.proxy.Close()
	}
	e.ports.release()
}

func (e *Ensemble) each(do func(*Server) error) error {
	for _, s := range e.Servers {
		if err := do(s); err != nil {
			return err
		}
	}
	return nil
}

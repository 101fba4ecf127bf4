// Package zktest runs real ZooKeeper servers on loopback, and breaks them and
// the connections to them on demand, for tests, benchmarks and the demo.
package zktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"ejd/internal/child"
)

// The bounds that a server puts on a session's timeout.
const (
	MinSessionTimeout = 500 * time.Millisecond
	MaxSessionTimeout = time.Minute
)

// These allow for a heavily loaded machine.
const (
	startPatience = 2 * time.Minute
	askPatience   = 30 * time.Second
)

// Options changes a server from the default, which is made to start quickly.
type Options struct {
	// Benchmark runs it as in production: the full JIT compiler, and fsync.
	Benchmark bool
	// TLS adds a secure port, at SecureAddr. MutualTLS does too, and demands a client certificate there.
	TLS, MutualTLS bool
}

// Server is one ZooKeeper process, which dies with this one. Calls that start
// or stop it must not overlap.
type Server struct {
	// Addr is host:port, the same after a restart.
	Addr string
	// SecureAddr and Certificates are set if TLS was asked for.
	SecureAddr   string
	Certificates Certificates

	options Options
	dir     string
	ports   reservations
	process *child.Process // nil while down
}

// Start starts a server that ends with the test.
func Start(tb testing.TB) *Server {
	tb.Helper()
	return StartWith(tb, Options{})
}

// StartWith is Start with options.
func StartWith(tb testing.TB, o Options) *Server {
	tb.Helper()
	s, err := Launch(o)
	return keep(tb, s, err)
}

func keep[T interface{ Close() }](tb testing.TB, started T, err error) T {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(started.Close)
	return started
}

// Launch starts a server and waits until it serves. The caller closes it.
func Launch(o Options) (*Server, error) {
	s := &Server{options: o}
	err := s.configure(0, "")
	if err == nil {
		err = s.Restart()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close kills the server and deletes its files.
func (s *Server) Close() {
	s.Kill()
	s.ports.release()
	_ = os.RemoveAll(s.dir)
}

// Kill is kill -9. The server keeps its data and its address.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Restart kills the server if it runs, starts it, and waits until it serves,
// which a member of an ensemble does only in a quorum.
func (s *Server) Restart() error {
	if err := s.Boot(); err != nil {
		return err
	}
	return s.WaitServing()
}

// Boot is Restart without the wait.
func (s *Server) Boot() error {
	s.Kill()
	cmd, err := s.command()
	if err != nil {
		return err
	}
	s.process, err = child.Start(cmd, s.path("log"))
	return err
}

// Wipe restarts the server with no data, as after the loss of its disk.
func (s *Server) Wipe() error {
	if err := s.Erase(); err != nil {
		return err
	}
	return s.Restart()
}

// Erase kills the server and deletes its data.
func (s *Server) Erase() error {
	s.Kill()
	return os.RemoveAll(s.path("data", "version-2"))
}

// PID is the id of the running process.
func (s *Server) PID() int { return s.process.PID() }

// WaitServing waits until a server that was booted takes sessions.
func (s *Server) WaitServing() error {
	ctx, cancel := context.WithTimeout(context.Background(), startPatience)
	defer cancel()
	for s.Mode() == "" || s.SecureAddr != "" && !listening(ctx, s.SecureAddr) {
		select {
		case <-s.process.Done():
			return s.failure("exited")
		case <-ctx.Done():
			return s.failure("did not come to serve")
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil
}

func listening(ctx context.Context, addr string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	return err == nil && conn.Close() == nil
}

func (s *Server) failure(what string) error {
	log, err := os.ReadFile(s.path("log"))
	return errors.Join(fmt.Errorf("ZooKeeper at %s %s; the end of its log:\n%s", s.Addr, what, log[max(len(log)-4096, 0):]), err)
}

// Mode is "standalone", "leader" or "follower", or empty if the server does not serve.
func (s *Server) Mode() string {
	// A server that is starting can accept a connection and never answer it.
	mode, _ := s.field("srvr", "Mode: ", time.Second)
	return mode
}

// Counter reads one figure of mntr, such as zk_packets_received or zk_watch_count.
func (s *Server) Counter(name string) (int64, error) {
	value, err := s.field("mntr", name+"\t", askPatience)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(value, 10, 64)
}

// Ask sends a four-letter word, and gives the answer.
func (s *Server) Ask(word string) (string, error) { return s.ask(word, askPatience) }

func (s *Server) ask(word string, patience time.Duration) (string, error) {
	deadline := time.Now().Add(patience)
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", s.Addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(deadline); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func (s *Server) field(word, prefix string, patience time.Duration) (string, error) {
	answer, err := s.ask(word, patience)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(answer) {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("no %q in the answer to %s", prefix, word)
}

func (s *Server) path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }

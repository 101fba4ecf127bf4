package api

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"ejd/internal/rig"
)

const healthCheck = "GET /healthz HTTP/1.1\r\nHost: ejd\r\n\r\n"

// visitor is one connection, which stays open until the test ends.
type visitor struct {
	t *testing.T
	net.Conn
}

func visit(t *testing.T, address, request string) visitor {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	rig.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, request)
	rig.Check(t, err)
	return visitor{t, conn}
}

func (v visitor) answered(within time.Duration) error {
	rig.Check(v.t, v.SetReadDeadline(time.Now().Add(within)))
	response, err := http.ReadResponse(bufio.NewReader(v), nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestIdleClientsDoNotStarveAHealthCheck(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]string{"kept alive": healthCheck, "silent": "", "half a request": healthCheck[:20]} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := strings.TrimPrefix(newSite(t).base, "http://")
			var idle []visitor
			for range maxPublicConnections {
				if idle = append(idle, visit(t, address, sent)); sent == healthCheck {
					rig.Check(t, idle[len(idle)-1].answered(rig.Patience))
				}
			}
			rig.Check(t, visit(t, address, healthCheck).answered(readTime/2))
			if err := idle[0].answered(readTime / 4); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("the connection that was idle for longest did not make way: %v", err)
			}
		})
	}
}

func TestConnectionsPastTheLimitWaitForBusyOnes(t *testing.T) {
	t.Parallel()
	listener, err := listenAt(t.Context(), "test", "127.0.0.1:0")
	rig.Check(t, err)
	address, admitted := listener.Addr().String(), newAdmission(listener, 1)
	begun, release := make(chan struct{}), make(chan struct{})
	server := &http.Server{ConnState: admitted.track, ReadTimeout: readTime, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		begun <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error)
	go func() { stopped <- serve(ctx, server, admitted) }()

	first := visit(t, address, healthCheck)
	<-begun
	second := visit(t, address, healthCheck)
	select {
	case <-begun:
		t.Fatal("a connection past the limit did not wait")
	case <-time.After(2 * firstRequestTime):
	}
	release <- struct{}{}
	rig.Check(t, first.answered(rig.Patience))
	<-begun
	stop()
	rig.Check(t, second.answered(rig.Patience))
	rig.Check(t, <-stopped)
}

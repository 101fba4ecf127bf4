package api

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

const (
	peerPrefix = "/peer/v1/"
	// peerPatience is how long an agent may show no sign of life. One that is
	// only slow to answer has questionTime.
	peerPatience = 2 * time.Second
	peerIdle     = 90 * time.Second
)

type recentQuery struct {
	Jobs []string `json:"jobs"`
	N    int      `json:"n"`
}

type outputQuery struct {
	Key  history.Key `json:"key"`
	Tail int         `json:"tail,omitempty"`
}

type liveQuery struct {
	Source cluster.Source `json:"source"`
	Offset int64          `json:"offset"`
}

// peerHandler serves what only this agent knows. Mutual TLS has admitted the caller.
func peerHandler(self cluster.Peer, c *cluster.Cluster, record func(context.Context, audit)) http.Handler {
	mux := http.NewServeMux()
	handle := func(name string, handler http.HandlerFunc) { mux.Handle("POST "+peerPrefix+name, handler) }
	handle("status", peerAnswer(c.LeaderStatus))
	handle("report", peerAnswer(self.Report))
	handle("history", peerAnswer(self.History))
	handle("outputs", peerAnswer(self.Outputs))
	handle("recent", peerAnswer(func(ctx context.Context, q recentQuery) (map[string][]history.RunSummary, error) {
		return self.Recent(ctx, q.Jobs, q.N)
	}))
	handle("live", peerAnswer(func(ctx context.Context, q liveQuery) (*cluster.Chunk, error) {
		return self.Live(ctx, q.Source, q.Offset)
	}))
	handle("audit", peerAnswer(func(ctx context.Context, entry audit) (struct{}, error) {
		record(ctx, entry)
		return struct{}{}, nil
	}))
	handle("output", stream(func(r *http.Request) (io.ReadCloser, error) {
		q, err := readBody[outputQuery](r, false)
		if err != nil {
			return nil, err
		}
		return self.Output(r.Context(), q.Key, q.Tail)
	}))
	return limited(mux, orderTime, maxRequest)
}

// peerAnswer ignores fields that it does not know, which a later release may send.
func peerAnswer[In, Out any](give func(context.Context, In) (Out, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (out Out, err error) {
		in, err := readBody[In](r, false)
		if err != nil {
			return out, err
		}
		return give(r.Context(), in)
	})
}

// peers keeps one connection to each agent that was asked lately.
type peers struct {
	transport *http.Transport

	mu     sync.Mutex
	silent map[string]time.Time // when each address last let a request time out
}

// newPeers speaks HTTP/2 for its pings, which tell a frozen agent from one that is working on a large answer.
func newPeers(config func(context.Context) (*tls.Config, error)) *peers {
	transport := &http.Transport{
		Protocols:       new(http.Protocols),
		HTTP2:           &http.HTTP2Config{SendPingTimeout: peerPatience / 4, PingTimeout: peerPatience * 3 / 4},
		IdleConnTimeout: peerIdle,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, peerPatience)
			defer cancel()
			mutual, err := config(ctx)
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{Config: mutual}).DialContext(ctx, network, address)
		},
	}
	transport.Protocols.SetHTTP2(true)
	return &peers{transport: transport, silent: map[string]time.Time{}}
}

func (p *peers) dial(address string) cluster.Remote { return p.at(address) }

func (p *peers) at(address string) *remote {
	return &remote{peers: p, address: address, caller: caller{p.transport, "https://" + address + peerPrefix}}
}

func (p *peers) isSilent(address string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.silent, func(_ string, since time.Time) bool { return time.Since(since) > cluster.Respite })
	return !p.silent[address].IsZero()
}

func (p *peers) markSilent(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent[address] = time.Now()
}

func (p *peers) close() { p.transport.CloseIdleConnections() }

// remote is an agent across the network.
type remote struct {
	caller
	peers   *peers
	address string
}

func (r *remote) post(ctx context.Context, name string, body any) (io.ReadCloser, error) {
	errSilent := fmt.Errorf("no answer from %s", r.address)
	if r.peers.isSilent(r.address) {
		return nil, errSilent
	}
	began := time.Now()
	answer, err := r.open(ctx, http.MethodPost, name, nil, body)
	unanswered, ok := errors.AsType[*silenceError](err)
	if !ok {
		return answer, err
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, fmt.Errorf("%s: %w", r.address, errno)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("what answers at %s does not hold this cluster's secret", r.address)
	}
	if time.Since(began) < peerPatience/2 {
		return nil, fmt.Errorf("%s: %w", r.address, unanswered.cause)
	}
	if ctx.Err() == nil {
		r.peers.markSilent(r.address)
	}
	return nil, errSilent
}

func (r *remote) fetch(ctx context.Context, name string, body any) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, questionTime/2)
	defer cancel()
	return readAll(r.post(ctx, name, body))
}

func ask[T any](ctx context.Context, r *remote, name string, body any) (value T, err error) {
	data, err := r.fetch(ctx, name, body)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func (r *remote) StatusJSON(ctx context.Context, q cluster.StatusQuery) ([]byte, error) {
	return r.fetch(ctx, "status", q)
}

func (r *remote) Report(ctx context.Context, q cluster.ReportQuery) (*cluster.Report, error) {
	return ask[*cluster.Report](ctx, r, "report", q)
}

func (r *remote) History(ctx context.Context, q history.Query) ([]history.Entry, error) {
	return ask[[]history.Entry](ctx, r, "history", q)
}

func (r *remote) Recent(ctx context.Context, jobs []string, n int) (map[string][]history.RunSummary, error) {
	return ask[map[string][]history.RunSummary](ctx, r, "recent", recentQuery{jobs, n})
}

func (r *remote) Live(ctx context.Context, source cluster.Source, offset int64) (*cluster.Chunk, error) {
	return ask[*cluster.Chunk](ctx, r, "live", liveQuery{source, offset})
}

func (r *remote) Output(ctx context.Context, key history.Key, tail int) (io.ReadCloser, error) {
	return r.post(ctx, "output", outputQuery{key, tail})
}

func (r *remote) Outputs(ctx context.Context, keys []history.Key) ([][]byte, error) {
	return ask[[][]byte](ctx, r, "outputs", keys)
}

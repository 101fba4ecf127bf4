package cluster

import (
	"context"
	"io"
	"time"

	"ejd/pkg/history"
)

// MaxOutputsSize is the most bytes that one call of Outputs gives.
const MaxOutputsSize = 1 << 20

// Source names an attempt, and the agent that has its output.
type Source struct {
	Agent string      `json:"agent"`
	Key   history.Key `json:"key"`
	Token int64       `json:"token"`
}

// SourceOf says where an entry's output is.
func SourceOf(e *history.Entry) Source { return Source{Agent: e.Agent, Key: e.Key(), Token: e.Token} }

// Chunk is the next part of a running attempt's output.
type Chunk struct {
	Data []byte `json:"data"`
	Next int64  `json:"next"` // the offset to ask for next
	// Ended says that the attempt is over: what was kept of its output is in history.
	Ended bool `json:"ended"`
}

// Output reads what was kept of an ended attempt's output: all of it or, if tail is positive, that many bytes from its end.
func (c *Cluster) Output(ctx context.Context, source Source, tail int) (io.ReadCloser, error) {
	peer, err := c.peerNamed(ctx, source.Agent)
	if err != nil {
		return nil, err
	}
	return peer.Output(ctx, source.Key, tail)
}

// Tail gives the last n bytes of Output.
func (c *Cluster) Tail(ctx context.Context, source Source, n int) ([]byte, error) {
	output, err := c.Output(ctx, source, max(n, 1))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	return io.ReadAll(output)
}

// Outputs reads many short outputs of one agent at once. See Peer.
func (c *Cluster) Outputs(ctx context.Context, agent string, keys []history.Key) ([][]byte, error) {
	peer, err := c.peerNamed(ctx, agent)
	if err != nil {
		return nil, err
	}
	return peer.Outputs(ctx, keys)
}

// Live reads a running attempt's output from a byte offset.
func (c *Cluster) Live(ctx context.Context, source Source, offset int64) (*Chunk, error) {
	peer, err := c.peerNamed(ctx, source.Agent)
	if err != nil {
		return nil, err
	}
	return peer.Live(ctx, source, offset)
}

func (c *Cluster) peerNamed(ctx context.Context, name string) (Peer, error) {
	if c.isSelf(name) {
		return c.o.Agent, nil
	}
	// The outputs of a run's many shards are asked for one after another.
	if r := c.lastRoster.Load(); r != nil && time.Since(r.read) < time.Second {
		if m := r.member(name); m != nil && m.Live != nil && m.Live.Peer != "" {
			return c.peer(m)
		}
	}
	r, unlisted := c.reachable(ctx)
	m, err := r.find(name)
	if err != nil && unlisted != nil {
		return nil, unlisted
	} else if err != nil {
		return nil, err
	}
	peer, err := c.peer(m)
	if err != nil {
		return nil, Errorf(Refused, "cannot ask %s: %v", name, err)
	}
	return peer, nil
}

// Package cluster answers an operator's questions and carries out their orders,
// from any host, through the registry and the agents.
package cluster

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"ejd/pkg/history"
	"ejd/pkg/job"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// Peer is what one agent can tell of itself: the agent in this process, or one across the network.
type Peer interface {
	Report(ctx context.Context, q ReportQuery) (*Report, error)
	History(ctx context.Context, q history.Query) ([]history.Entry, error)
	Recent(ctx context.Context, jobs []string, n int) (map[string][]history.RunSummary, error)
	// Output gives all that was kept of an attempt's output or, if tail is positive, that many bytes from its end.
	Output(ctx context.Context, key history.Key, tail int) (io.ReadCloser, error)
	// Outputs gives whole outputs in the order of keys, up to MaxOutputsSize in all.
	// One that is past that, or that cannot be read, is nil: Output gives it, or says why not.
	Outputs(ctx context.Context, keys []history.Key) ([][]byte, error)
	Live(ctx context.Context, source Source, offset int64) (*Chunk, error)
}

// Remote is a Peer across the network.
type Remote interface {
	Peer
	// StatusJSON is the agent's Cluster.LeaderStatus.
	StatusJSON(ctx context.Context, q StatusQuery) ([]byte, error)
}

// Options connects a Cluster to its surroundings.
type Options struct {
	// Session gives the current session, or says why there is none.
	Session func() (registry.Session, error)
	// Survey reads an Overview from the registry.
	Survey func(ctx context.Context, s registry.Session, job string) (*shard.Overview, error)
	// Dial reaches an agent by the address that it announced. It does not block.
	Dial func(address string) Remote
	Now  func() time.Time
	// Agent is nil in a process that is no agent.
	Agent *Local
	// Stopped gives the name and the history of this host's agent while it does not run. It may be nil, or give nil.
	Stopped func() (string, Peer)
}

// Local is the agent in this process.
type Local struct {
	Peer
	Name, Host string
	// Overview answers from memory while the agent leads.
	Overview func(ctx context.Context, job string) (*shard.Overview, bool)
	Files    func() map[string]*job.Job
}

// Cluster is safe for concurrent use.
type Cluster struct {
	o Options
	// lastRoster lets history and output be gathered while the registry is down.
	lastRoster     atomic.Pointer[roster]
	registrySilent atomic.Pointer[timeout]
}

// New makes a Cluster. It does no I/O.
func New(o Options) *Cluster { return &Cluster{o: o} }

var errNoAddress = errors.New("it has not announced an address")

func (c *Cluster) isSelf(name string) bool { return c.o.Agent != nil && c.o.Agent.Name == name }

func (c *Cluster) peer(m *shard.Member) (Peer, error) {
	switch {
	case c.isSelf(m.Name):
		return c.o.Agent, nil
	case m.Live == nil:
		if name, peer := c.stopped(); peer != nil && name == m.Name {
			return peer, nil
		}
		return nil, errors.New("it is offline")
	case m.Live.Peer == "":
		return nil, errNoAddress
	}
	return c.o.Dial(m.Live.Peer), nil
}

func (c *Cluster) stopped() (string, Peer) {
	if c.o.Stopped == nil {
		return "", nil
	}
	return c.o.Stopped()
}

func (c *Cluster) now() shard.Time { return shard.At(c.o.Now()) }

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ejd/pkg/display"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

func (c *Cluster) member(ctx context.Context, name string) (*shard.Member, error) {
	r, err := c.roster(ctx)
	if err != nil {
		return nil, err
	}
	return r.find(name)
}

// editAgent changes an agent's lasting node on its latest version. A new
// session rewrites that node, so change may rely on whether the agent is online.
func (c *Cluster) editAgent(ctx context.Context, name string, change func(m *shard.Member) error) error {
	s, err := c.o.Session()
	if err != nil {
		return err
	}
	path := shard.AgentPath(name)
	for {
		before, err := readOne(ctx, s, path)
		if err != nil {
			return err
		}
		m, err := c.member(ctx, name)
		if err != nil {
			return err
		}
		m = &shard.Member{Name: name, Node: new(*m.Node), Live: m.Live}
		if err := change(m); err != nil {
			return err
		}
		_, err = s.Commit(ctx, []registry.Op{{Kind: registry.Set, Path: path, Data: shard.Encode(m.Node), Version: before.Version}})
		if !errors.Is(err, registry.ErrVersion) {
			return doubt(err)
		}
	}
}

func (c *Cluster) setDrained(ctx context.Context, name string, drained bool) (agent *AgentStatus, err error) {
	err = c.editAgent(ctx, name, func(m *shard.Member) error {
		m.Node.Drained = drained
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = await(ctx, leaderPatience, func() (bool, error) {
		status, err := c.status(ctx, StatusQuery{Detail: AgentsOnly})
		if err != nil {
			return false, err
		}
		if agent = status.Agent(name); agent == nil || status.Partial {
			return false, nil
		}
		return agent.Drained == drained && (!drained || !agent.Online || agent.Shards == 0), nil
	})
	if errors.Is(err, errImpatient) {
		return nil, fmt.Errorf("the order is recorded, but the leader has not acted on it in %s; see `ejd status`", leaderPatience)
	}
	return agent, err
}

// Drain returns once no shard is assigned to the agent. What it is running finishes.
func (c *Cluster) Drain(ctx context.Context, name string) (*Receipt, error) {
	agent, err := c.setDrained(ctx, name, true)
	if err != nil {
		return nil, err
	}
	// The agent says so only once it has seen the order, after which it claims nothing.
	err = briefly(ctx, func() (bool, error) {
		report := c.reportOf(ctx, agent)
		if report != nil {
			agent.Running = report.Running
		}
		return report == nil || report.Drained, nil
	})
	time.Sleep(shard.Lead)
	if agent.Running > 0 {
		return &Receipt{Message: fmt.Sprintf("drained %s; it is finishing %s", name, display.Count(agent.Running, "command"))}, err
	}
	return &Receipt{Message: "drained " + name}, err
}

// reportOf is nil for an agent that cannot be asked.
func (c *Cluster) reportOf(ctx context.Context, agent *AgentStatus) *Report {
	if !agent.Online || agent.Silent {
		return nil
	}
	m := &shard.Member{Name: agent.Name, Live: &shard.Live{Peer: agent.Peer}}
	return askAll(c, []*shard.Member{m}, func(peer Peer) (*Report, error) { return peer.Report(ctx, ReportQuery{}) })[0].value
}

// Undrain lets the agent take work again.
func (c *Cluster) Undrain(ctx context.Context, name string) (*Receipt, error) {
	agent, err := c.setDrained(ctx, name, false)
	if err != nil {
		return nil, err
	}
	if !agent.Online {
		return &Receipt{Message: name + " will take work again when it is back online"}, nil
	}
	return &Receipt{Message: name + " takes work again"}, nil
}

// Forget drops an offline agent, its offers and the claims that it holds.
func (c *Cluster) Forget(ctx context.Context, name string) (*Receipt, error) {
	forgotten := &Receipt{Message: "forgot " + name}
	s, err := c.o.Session()
	if err != nil {
		return nil, err
	}
	node, err := readOne(ctx, s, shard.AgentPath(name))
	if agent := shard.Decode[shard.Agent](node.Data); err != nil || (agent != nil && agent.Forgotten != 0) {
		return forgotten, err
	}
	err = c.editAgent(ctx, name, func(m *shard.Member) error {
		if m.Live != nil {
			return Errorf(Refused, "%s is online; stop it first, or move its work away with `ejd drain %[1]s`", name)
		}
		m.Node = &shard.Agent{Forgotten: c.now()}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return forgotten, briefly(ctx, func() (bool, error) {
		status, err := c.status(ctx, StatusQuery{Detail: AgentsOnly})
		return err == nil && status.Agent(name) == nil, err
	})
}

// Contact is how it went when this process asked one online agent.
type Contact struct {
	Agent   string `json:"agent"`
	Address string `json:"address"`
	Error   string `json:"error,omitempty"`
	// AheadSeconds is how far that agent's clock is ahead of this one's.
	AheadSeconds float64 `json:"ahead_seconds"`
}

// Contacts asks every other online agent for the time, from here.
func (c *Cluster) Contacts(ctx context.Context) ([]Contact, error) {
	r, err := c.roster(ctx)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(r.members), func(m *shard.Member) bool { return m.Live == nil || c.isSelf(m.Name) })
	contacts := make([]Contact, len(others))
	for i, a := range askAll(c, others, func(peer Peer) (time.Duration, error) {
		asked := c.o.Now()
		report, err := peer.Report(ctx, ReportQuery{})
		if err != nil {
			return 0, err
		}
		return report.Time.Sub(asked.Add(c.o.Now().Sub(asked) / 2)), nil
	}) {
		contacts[i] = Contact{Agent: others[i].Name, Address: others[i].Live.Peer, AheadSeconds: a.value.Seconds()}
		if a.err != nil {
			contacts[i].Error = a.err.Error()
		}
	}
	return contacts, nil
}

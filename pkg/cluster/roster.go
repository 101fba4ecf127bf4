package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// registryPatience is how long a few small reads may take before the registry counts as out of reach.
const registryPatience = 2 * time.Second

// roster is the agents and their leader. It costs the same however many jobs there are.
type roster struct {
	leader  string
	members []*shard.Member
	read    time.Time
}

// Respite is how long what has just timed out is taken to be still away, so that
// a command which asks several questions waits for it once.
const Respite = 3 * time.Second

var errRegistrySilent = fmt.Errorf("%w within %s", registry.ErrUnanswered, registryPatience)

type timeout struct {
	session string
	at      time.Time
}

func (r *roster) member(name string) *shard.Member { return memberNamed(r.members, name) }

func memberNamed(members []*shard.Member, name string) *shard.Member {
	if at := slices.IndexFunc(members, func(m *shard.Member) bool { return m.Name == name }); at >= 0 {
		return members[at]
	}
	return nil
}

// dropOfflineHosts leaves out the records that only an agent which is offline could act on.
func (r *roster) dropOfflineHosts(records map[shard.Key]*shard.Record) {
	maps.DeleteFunc(records, func(key shard.Key, _ *shard.Record) bool {
		if key.Host() == "" {
			return false
		}
		m := r.member(key.Host())
		return m == nil || m.Live == nil
	})
}

func (r *roster) find(name string) (*shard.Member, error) {
	if m := r.member(name); m != nil {
		return m, nil
	}
	names := make([]string, len(r.members))
	for i, m := range r.members {
		names[i] = m.Name
	}
	return nil, unknown("agent", name, names)
}

func (c *Cluster) roster(ctx context.Context) (*roster, error) {
	s, err := c.o.Session()
	if err != nil {
		return nil, err
	}
	if silent := c.registrySilent.Load(); silent != nil && silent.session == s.ID() && time.Since(silent.at) < Respite {
		return nil, errRegistrySilent
	}
	r := &roster{read: time.Now()}
	bounded, cancel := context.WithTimeout(ctx, registryPatience)
	defer cancel()
	candidates, err := children(bounded, s, shard.ElectionPath)
	if err == nil {
		r.leader = shard.LeaderAmong(candidates)
		r.members, err = readMembers(bounded, s)
	}
	if err != nil {
		if bounded.Err() != nil && ctx.Err() == nil {
			c.registrySilent.Store(&timeout{s.ID(), time.Now()})
			err = errRegistrySilent
		}
		return nil, err
	}
	c.lastRoster.Store(r)
	return r, nil
}

func readMembers(ctx context.Context, s registry.Session) ([]*shard.Member, error) {
	parts, err := children(ctx, s, shard.AgentsPath)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(parts))
	for i, part := range parts {
		paths[i] = shard.AgentsPath + "/" + part
	}
	nodes, err := readAll[shard.Agent](ctx, s, paths)
	if err != nil {
		return nil, err
	}
	var members []*shard.Member
	var sessions []string
	for i, node := range nodes {
		if node != nil && node.Forgotten == 0 {
			m := &shard.Member{Name: registry.Unescape(parts[i]), Node: node}
			members, sessions = append(members, m), append(sessions, shard.SessionPath(m.Name, node.Session))
		}
	}
	lives, err := readAll[shard.Live](ctx, s, sessions)
	for i, live := range lives {
		members[i].Live = live
	}
	return members, err
}

// children is List for which a missing node has none.
func children(ctx context.Context, s registry.Session, path string) ([]string, error) {
	parts, err := s.List(ctx, path, false)
	if errors.Is(err, registry.ErrNoNode) {
		return nil, nil
	}
	return parts, err
}

// readAll gives nil for each node that is missing or damaged.
func readAll[T shard.Content](ctx context.Context, s registry.Session, paths []string) ([]*T, error) {
	found, err := registry.GetAll(ctx, s, paths, false)
	nodes := make([]*T, len(found))
	for i, f := range found {
		if f.Exists {
			nodes[i] = shard.Decode[T](f.Data)
		}
	}
	return nodes, err
}

// reachable gives the agents to ask about the past. Without the registry they
// are those last heard of, and the error says why the list may be short.
func (c *Cluster) reachable(ctx context.Context) (*roster, error) {
	r, err := c.roster(ctx)
	if err != nil {
		if r = c.lastRoster.Load(); r == nil {
			r = &roster{}
		}
	}
	if self := c.o.Agent; self != nil && r.member(self.Name) == nil {
		r = &roster{leader: r.leader, members: append(slices.Clip(r.members), c.selfAsMember())}
	}
	if name, peer := c.stopped(); peer != nil && r.member(name) == nil {
		r = &roster{leader: r.leader, members: append(slices.Clip(r.members), &shard.Member{Name: name})}
	}
	return r, err
}

func (c *Cluster) selfAsMember() *shard.Member {
	return &shard.Member{Name: c.o.Agent.Name, Node: &shard.Agent{Host: c.o.Agent.Host}, Live: &shard.Live{}}
}

type answer[T any] struct {
	value T
	err   error
}

// askAll puts one question to all members at once, and answers in their order.
func askAll[T any](c *Cluster, members []*shard.Member, ask func(Peer) (T, error)) []answer[T] {
	answers := make([]answer[T], len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		peer, err := c.peer(m)
		if err != nil {
			answers[i].err = err
			continue
		}
		asking.Go(func() { answers[i].value, answers[i].err = ask(peer) })
	}
	asking.Wait()
	return answers
}

// gather asks every agent, and names those that gave no answer.
func gather[T any](ctx context.Context, c *Cluster, ask func(Peer) (T, error)) ([]T, []Absence) {
	values, absent := []T{}, []Absence{}
	r, err := c.reachable(ctx)
	if err != nil {
		absent = append(absent, Absence{Reason: err.Error()})
	}
	for i, a := range askAll(c, r.members, ask) {
		if a.err != nil {
			absent = append(absent, Absence{Agent: r.members[i].Name, Reason: a.err.Error()})
		} else {
			values = append(values, a.value)
		}
	}
	return values, absent
}

// LeaderAddress is where the leader answers its peers, or empty if that is not known.
func (c *Cluster) LeaderAddress(ctx context.Context) string {
	if r, err := c.roster(ctx); err == nil {
		return r.leaderAddress()
	}
	return ""
}

func (r *roster) leaderAddress() string {
	if leader := r.member(r.leader); leader != nil && leader.Live != nil {
		return leader.Live.Peer
	}
	return ""
}

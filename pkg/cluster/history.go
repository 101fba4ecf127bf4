package cluster

import (
	"context"
	"errors"
	"slices"

	"ejd/pkg/history"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

// History gathers the entries that q selects from every agent.
func (c *Cluster) History(ctx context.Context, q history.Query) (*History, error) {
	h := c.history(ctx, q)
	h.Entries = c.amendLost(ctx, q, h.Entries)
	if _, err := c.o.Session(); err != nil && len(h.Entries) == 0 && c.o.Agent == nil {
		return nil, err
	}
	if len(h.Entries) == 0 && q.Job != "" {
		if err := c.checkKnown(ctx, q.Job); err != nil {
			return nil, err
		}
	}
	return h, ctx.Err()
}

func (c *Cluster) history(ctx context.Context, q history.Query) *History {
	lists, absent := gather(ctx, c, func(peer Peer) ([]history.Entry, error) { return peer.History(ctx, q) })
	return &History{Entries: history.Merge(q.Limit, lists...), Absent: absent}
}

// amendLost looks for the true endings of attempts that one agent took for lost.
// The agent that ran one may know better, in an entry that q did not select.
func (c *Cluster) amendLost(ctx context.Context, q history.Query, entries []history.Entry) []history.Entry {
	const mostRuns = 200
	var doubted []history.Query
	for _, e := range entries {
		if run := (history.Query{Job: e.Job, RunID: e.RunID}); e.Result == string(shard.Lost) && len(doubted) < mostRuns && !slices.Contains(doubted, run) {
			doubted = append(doubted, run)
		}
	}
	if len(doubted) == 0 {
		return entries
	}
	lists, _ := gather(ctx, c, func(peer Peer) (all []history.Entry, err error) {
		for _, run := range doubted {
			found, err := peer.History(ctx, run)
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
		return all, nil
	})
	best := map[history.Key]history.Entry{}
	for _, e := range history.Merge(0, lists...) {
		best[e.Key()] = e
	}
	for i := range entries {
		if e, found := best[entries[i].Key()]; found {
			entries[i] = e
		}
	}
	entries = slices.DeleteFunc(entries, func(e history.Entry) bool { return q.Failed && e.Result == string(shard.OK) })
	return history.Merge(0, entries)
}

// checkKnown refuses a name that the registry certainly has no job by, removed or not.
func (c *Cluster) checkKnown(ctx context.Context, name string) error {
	if s, err := c.o.Session(); err == nil {
		bounded, cancel := context.WithTimeout(ctx, registryPatience)
		defer cancel()
		if _, err := s.Get(bounded, shard.JobPath(name), false); errors.Is(err, registry.ErrNoNode) {
			_, err = c.Status(ctx, StatusQuery{Job: name, Detail: Outline})
			return err
		}
	}
	return nil
}

// Recent gathers the last n runs of each of the jobs.
func (c *Cluster) Recent(ctx context.Context, jobs []string, n int) (map[string][]history.RunSummary, []Absence) {
	answers, absent := gather(ctx, c, func(peer Peer) (map[string][]history.RunSummary, error) { return peer.Recent(ctx, jobs, n) })
	return history.MergeRecent(n, answers...), absent
}

package alert

import (
	"context"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/daemon"
	"ejd/pkg/history"
	"ejd/pkg/shard"
)

const (
	// inheritAge covers a failure that waited for a straggler until its agent's session had ended.
	inheritAge = 3 * time.Minute
	// maxInherited is more jobs than can each have a message, so the rest would only be counted.
	maxInherited = 5 * burst
)

// inherit takes up the recent failures of agents that have gone, which may not have
// lived to tell of them. The jobs' stories say which they did.
func (l *leader) inherit(ctx context.Context, n nodes) error {
	now := l.now()
	if l.bereft == 0 || apart(now, l.bereft) > inheritAge {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	status, err := l.cluster.LeaderStatus(bounded, cluster.StatusQuery{Detail: cluster.Summary})
	if err != nil {
		return err
	}
	// What was lost with the agent is seen by the shard's next owner.
	orphaned := func(agent string, result shard.Result, ended shard.Time) bool {
		return !l.online[agent] && (result == shard.Failed || result == shard.TimedOut) && apart(now, ended) < inheritAge
	}
	var entries []history.Entry
	for i, jobs := 0, 0; i < len(status.Jobs) && jobs < maxInherited; i++ {
		name, last := status.Jobs[i].Name, status.Jobs[i].Last
		if last == nil || !orphaned(last.Agent, last.Result, shard.At(last.EndedAt)) {
			continue
		}
		jobs++
		node, err := n.job(ctx, name)
		var all records
		if node != nil {
			all, _, err = n.records(ctx, name, node)
		}
		if err != nil {
			return err
		}
		for key, r := range all {
			if r != nil && r.Last != nil && orphaned(r.Last.Agent, r.Last.Result, r.Last.Ended) {
				entries = append(entries, daemon.Entry(name, key, r.Last))
			}
		}
	}
	l.bereft = 0
	l.Entries(entries)
	return nil
}

package api

import (
	"cmp"
	"context"
	"errors"

	"ejd/pkg/cluster"
	"ejd/pkg/daemon"
	"ejd/pkg/exec"
	"ejd/pkg/shard"
)

// local is the agent in this process, as a cluster.Peer.
type local struct {
	archive
	agent *daemon.Agent
}

func (l local) Report(ctx context.Context, q cluster.ReportQuery) (*cluster.Report, error) {
	health := l.agent.Review(ctx)
	report := &cluster.Report{Time: l.agent.Now(), Drained: health.Drained, Running: health.Running, Problems: health.Problems}
	if !health.Joined || !health.Leased {
		report.CutOff = cmp.Or(health.Trouble, "it is out of touch with the registry")
	}
	if q.Shards {
		holdings := l.agent.Holdings(ctx, q.Job)
		report.Shards = make([]cluster.Sighting, len(holdings))
		for i := range holdings {
			report.Shards[i] = cluster.Sight(&holdings[i])
		}
	}
	if len(q.Changed) > 0 {
		report.Changed = map[string]shard.Time{}
		files := l.agent.Jobs().Jobs
		for _, name := range q.Changed {
			if def := files[name]; def != nil {
				report.Changed[name] = shard.At(def.Source.Changed)
			}
		}
	}
	return report, ctx.Err()
}

func (l local) Live(ctx context.Context, source cluster.Source, offset int64) (*cluster.Chunk, error) {
	key := shard.IndexKey(source.Key.Shard)
	if source.Key.Step != "" {
		key = shard.GateKey
	} else if source.Key.Host != "" {
		key = shard.HostKey(source.Key.Host)
	}
	data, next, err := l.agent.LiveOutput(ctx, source.Key.Job, key, source.Token, offset)
	if errors.Is(err, exec.ErrUnknown) {
		return l.archive.Live(ctx, source, offset)
	}
	return &cluster.Chunk{Data: append([]byte{}, data...), Next: next}, err
}

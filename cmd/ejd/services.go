package main

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/sync/errgroup"

	"ejd/pkg/alert"
	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/daemon"
	"ejd/pkg/history"
	"ejd/pkg/job"
	"ejd/pkg/metrics"
	"ejd/pkg/shard"
	"ejd/pkg/web"
)

// services is an agent and all that runs beside it.
type services struct {
	agent  *daemon.Agent
	server *api.Server
	// These are nil unless the configuration has a use for them.
	alerts  *alert.Alerter
	metrics *metrics.Metrics
}

func newServices(ctx context.Context, o daemon.Options) (*services, error) {
	s := &services{}
	o.OnEntries, o.OnNotice = s.onEntries, s.onNotice
	agent, err := daemon.New(ctx, o)
	if err != nil {
		return nil, err
	}
	pages := func(c *cluster.Cluster) http.Handler { return web.New(c, o.Config.Name) }
	served := api.Options{Logger: o.Logger, Pages: pages}
	if o.Config.HTTP.Listen != "" {
		s.metrics = metrics.New(metrics.Options{
			Dir: o.Config.StateDir, Agent: o.Config.Name, Release: o.Release, Health: agent.Health, History: agent.History(),
			Jobs: func() map[string]*job.Job { return agent.Jobs().Jobs }, Now: agent.Now, Logger: o.Logger,
		})
		served.Metrics = s.metrics.Handler()
	}
	s.agent, s.server = agent, api.NewServer(agent, served)
	// On an error the process ends, as in a crash, and the warden cleans up.
	s.alerts, err = alert.New(agent, s.server.Cluster(), o.Logger)
	return s, err
}

func (s *services) onEntries(entries []history.Entry) {
	if s.alerts != nil {
		s.alerts.Entries(entries)
	}
	if s.metrics != nil {
		s.metrics.Entries(entries)
	}
}

func (s *services) onNotice(notice shard.Notice) {
	if s.alerts != nil {
		s.alerts.Notice(notice)
	}
	if s.metrics != nil {
		s.metrics.Notice(notice)
	}
}

// run runs everything, and also, until the agent has left.
func (s *services) run(ctx context.Context, also func(context.Context)) error {
	beside, stop := context.WithCancel(ctx)
	var running errgroup.Group
	running.Go(func() error {
		also(beside)
		return nil
	})
	running.Go(func() error {
		defer s.agent.Leave()
		return s.server.Run(beside)
	})
	if s.alerts != nil {
		running.Go(func() error { return s.alerts.Run(beside) })
	}
	if s.metrics != nil {
		running.Go(func() error {
			s.metrics.Run(beside)
			return nil
		})
	}
	err := s.agent.Run(ctx)
	stop()
	return errors.Join(err, running.Wait(), s.agent.Close())
}

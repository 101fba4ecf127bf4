package main

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/sync/errgroup"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/daemon"
	"ejd/pkg/web"
)

// services is an agent and all that runs beside it.
type services struct {
	agent  *daemon.Agent
	server *api.Server
}

func newServices(ctx context.Context, o daemon.Options) (*services, error) {
	agent, err := daemon.New(ctx, o)
	if err != nil {
		return nil, err
	}
	pages := func(c *cluster.Cluster) http.Handler { return web.New(c, o.Config.Name) }
	server := api.NewServer(agent, api.Options{Logger: o.Logger, Pages: pages})
	return &services{agent: agent, server: server}, nil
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
	err := s.agent.Run(ctx)
	stop()
	return errors.Join(err, running.Wait(), s.agent.Close())
}

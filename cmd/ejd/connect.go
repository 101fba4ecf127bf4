package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/config"
	"ejd/pkg/display"
)

// connect reaches this host's agent or, where there is none, the registry.
func connect(cmd *cobra.Command) (*api.Client, error) {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return nil, err
	}
	return api.Connect(cmd.Context(), cfg, now)
}

// withClient makes a RunE of a function that needs the API.
func withClient(run func(cmd *cobra.Command, client *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && args[0] == "" {
			return usageError(errors.New("the name is empty"))
		}
		client, err := connect(cmd)
		if err != nil {
			return err
		}
		defer client.Close()
		if err := run(cmd, client, args); err != nil {
			return cleaned(err)
		}
		return nil
	}
}

// cleaned keeps what other hosts and job files put in a message from acting on the terminal.
func cleaned(err error) error {
	if _, classified := errors.AsType[*exitError](err); classified {
		return err
	}
	return errors.New(display.Clean(err.Error()))
}

// outage is how long a command that waits puts up with an agent or a registry that is away.
const outage = time.Minute

// poll calls look until it is done: quickly at first, never for most of the
// time, and through a restart of the agent or a blink of the registry.
func poll(ctx context.Context, client *api.Client, look func() (done bool, err error)) error {
	answered := time.Now()
	for pause := 4 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		began := time.Now()
		done, err := look()
		_, unprintable := errors.AsType[*fs.PathError](err)
		switch {
		case err == nil && done:
			return nil
		case client.Alone:
			return cmp.Or(err, errors.New("no agent is running here; start one with `ejd agent`"))
		case err == nil:
			answered = time.Now()
		case cluster.FaultOf(err) != "" || (unprintable && !api.Unanswered(err)) || time.Since(answered) > outage:
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(pause, min(time.Since(began), time.Second))):
		}
	}
}

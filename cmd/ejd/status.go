package main

import (
	"encoding/json"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

type statusOptions struct {
	watch, check, json bool
}

func newStatusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [JOB]",
		Short: "Show problems, agents and jobs",
		Long: `Show the cluster's problems, its agents and its jobs. With a job's name, show its
shards, and why any of them is not running. It works from a host with no agent too.

A problem is something that keeps jobs from running as their files say. A run that
failed is shown beside its job, and is not a problem.`,
		Example: `  ejd status
  ejd status reindex --watch
  ejd status --check >/dev/null || echo 'ejd needs a look'`,
		Args:              cobra.MaximumNArgs(1),
		PreRunE:           func(cmd *cobra.Command, _ []string) error { return notBoth(cmd, "watch", "check") },
		ValidArgsFunction: completeJobs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.watch {
				return o.repeat(cmd, args)
			}
			return o.once(cmd, args, stdout(cmd))
		},
	}
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "show it again every second")
	cmd.Flags().BoolVar(&o.check, "check", false, "exit 1 if there is a problem")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON, with every shard")
	return cmd
}

func (o statusOptions) once(cmd *cobra.Command, args []string, screen display.Screen) error {
	return withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		show := showStatus
		if o.json {
			show = o.showJSON
		}
		problems, err := show(cmd, client, firstOrEmpty(args), screen)
		if err == nil && o.check && problems > 0 {
			return exitCode(exitFailure)
		}
		return err
	})(cmd, args)
}

func showStatus(cmd *cobra.Command, client *api.Client, job string, screen display.Screen) (problems int, err error) {
	q := cluster.StatusQuery{Job: job}
	if job == "" {
		q.Detail = cluster.Summary
	}
	status, err := client.Status(cmd.Context(), q)
	if err != nil {
		return 0, err
	}
	_, err = screen.Write(draft(screen, func(screen display.Screen) {
		if page := (statusPage{screen, status}); job == "" {
			page.printCluster()
		} else {
			page.printJob(&status.Jobs[0])
		}
	}))
	return len(status.Problems), err
}

// showJSON passes on what the agent wrote, since for many jobs it costs more to decode than to make.
func (o statusOptions) showJSON(cmd *cobra.Command, client *api.Client, job string, screen display.Screen) (problems int, err error) {
	data, err := client.StatusJSON(cmd.Context(), cluster.StatusQuery{Job: job})
	if err != nil {
		return 0, err
	}
	var status struct{ Problems []cluster.Problem }
	if o.check {
		if err := json.Unmarshal(data, &status); err != nil {
			return 0, err
		}
	}
	if o.watch {
		_, err = screen.Write(data)
	} else {
		err = printIndented(screen, data)
	}
	return len(status.Problems), err
}

// repeat connects anew each time, so that it outlasts the agent and never keeps the embedded registry from one.
func (o statusOptions) repeat(cmd *cobra.Command, args []string) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	cmd.SetContext(ctx)
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for first := true; ; first = false {
		var err error
		screen := stdout(cmd)
		frame := string(draft(screen, func(screen display.Screen) { err = o.once(cmd, args, screen) }))
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && first:
			return err
		case err != nil && o.json:
			warn(cmd, "%v", err)
		case err != nil:
			frame += screen.Text(display.Red.Of(err.Error())) + "\n"
		}
		if o.json {
			fmt.Fprint(screen, frame)
		} else {
			screen.Frame(frame)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
	}
}

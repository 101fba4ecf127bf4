package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/display"
	"ejd/pkg/launch"
	"ejd/pkg/trial"
)

func newTryCommand() *cobra.Command {
	var shard int
	cmd := &cobra.Command{
		Use:   "try JOB",
		Short: "Run a job here and now, in the terminal, as the agent would",
		Long: `Run a job here and now, with the variables, user, folder, timeout and limits that the
agent would give it: its before, each shard in turn, then its after. JOB is a job's name,
or a file that holds one job.

The run is outside the cluster: it takes no lock, leaves no history, and is not retried.
Ctrl-C stops the whole process tree. The exit status is 1 unless everything ends ok.`,
		Example: `  ejd try reindex
  ejd try reindex --shard 3
  ejd try ./draft.yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeLocalJobs,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			j, err := findLocalJob(cfg, localJobs(cfg), args[0])
			if err != nil {
				return err
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			o := trial.Options{
				Launch: launch.Options{Agent: cfg.Name, DefaultUser: cfg.DefaultUser, Environ: os.Environ(), Self: self},
				Warden: []string{self, "warden"},
				Output: cmd.OutOrStdout(),
				Say:    func(line string) { cmd.PrintErrln("ejd:", display.Clean(line)) },
			}
			if cmd.Flags().Changed("shard") {
				if total := j.Spec.Shape.Shards; shard < 0 || shard >= total {
					return fmt.Errorf("%s has no shard %d; its shards are 0 to %d", j.Name, shard, total-1)
				}
				o.Shard = &shard
			}
			ok, err := trial.Run(cmd.Context(), j, o)
			if err == nil && !ok {
				return exitCode(exitFailure)
			}
			return err
		},
	}
	cmd.Flags().IntVar(&shard, "shard", 0, "run only the shard with this `INDEX`, without before and after")
	return cmd
}

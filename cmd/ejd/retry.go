package main

import (
	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
)

func newRetryCommand() *cobra.Command {
	var waiting waitOptions
	cmd := &cobra.Command{
		Use:   "retry JOB",
		Short: "Run again the shards of the latest run that did not end ok",
		Long: `Run again the shards of a job's latest run that did not end ok, with the same slot,
run id and parameter. The after step follows, and then the jobs that need this one.
If nothing failed, nothing is run.`,
		Example:           "  ejd retry reindex --wait",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeJobs,
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
			receipt, err := client.OrderJob(cmd.Context(), "retry", args[0], cluster.Scope{})
			if err != nil {
				return err
			}
			return waiting.finish(cmd, client, args[0], receipt)
		}),
	}
	waiting.addFlags(cmd)
	return cmd
}

package main

import "github.com/spf13/cobra"

func newReshardCommand() *cobra.Command {
	return jobOrder(&cobra.Command{
		Use:   "reshard [JOB]",
		Short: "Assign shards to agents afresh",
		Long: `Have the leader assign a job's shards afresh, or every job's. Nothing is interrupted:
a shard that moves runs on its new agent once its present run has ended.`,
		Example: "  ejd reshard reindex",
		Args:    cobra.MaximumNArgs(1),
	})
}

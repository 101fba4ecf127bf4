package main

import "github.com/spf13/cobra"

func newStopCommand() *cobra.Command {
	cmd := jobOrder(&cobra.Command{
		Use:   "stop JOB",
		Short: "End what is running of a job",
		Long: `End a job's running commands and its waiting retries, and return once their processes
are gone: SIGTERM to each whole tree, and SIGKILL after the job's kill_grace. The
schedule goes on, so use ejd disable first to keep it from starting again.`,
		Example: `  ejd stop reindex
  ejd stop reindex --shard 3`,
	})
	cmd.Flags().Int("shard", 0, "only the shard with this `index`")
	return cmd
}

package main

import "github.com/spf13/cobra"

func newDisableCommand() *cobra.Command {
	return withScopeFlags(jobOrder(&cobra.Command{
		Use:   "disable JOB",
		Short: "Start no new runs of a job",
		Long: `Start no new runs of a job, or of one of its shards, until ejd enable. What is running
finishes. It survives restarts, and the slots that pass meanwhile are not made up.
With --agent the job goes on, on other agents.`,
		Example: `  ejd disable reindex
  ejd disable reindex --shard 3
  ejd disable reindex --agent web-2`,
	}))
}

func newEnableCommand() *cobra.Command {
	return withScopeFlags(jobOrder(&cobra.Command{
		Use:   "enable JOB",
		Short: "Undo ejd disable",
		Long: `Let a job run again, from its next slot. With no flag it undoes every ejd disable of
the job, those for one shard or one agent too.`,
		Example: "  ejd enable reindex",
	}))
}

func withScopeFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Int("shard", 0, "only the shard with this `index`")
	cmd.Flags().String("agent", "", "only on the agent with this `name`")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("agent", completeAgentFlag))
	return cmd
}

package main

import "github.com/spf13/cobra"

func newRemoveCommand() *cobra.Command {
	return jobOrder(&cobra.Command{
		Use:   "remove JOB",
		Short: "Forget a job that no online agent offers",
		Long: `Forget a job whose file is gone from every online agent. It is needed only while an
agent that had the file is offline: otherwise deleting the file is enough. What is
running finishes, and the job's history stays.`,
		Example: "  ejd remove reindex",
	})
}

package main

import "github.com/spf13/cobra"

func newResetCommand() *cobra.Command {
	return jobOrder(&cobra.Command{
		Use:   "reset JOB",
		Short: "Count a job's slots from now",
		Long: `Make a job count its slots from now. It is for a job that a wrong clock ran in the
future, which would otherwise wait until that time came. Those slots will run again.`,
		Example: "  ejd reset reindex",
	})
}

package main

import (
	"github.com/spf13/cobra"

	"ejd/pkg/launch"
)

// newRequestCommand is the process of an http job, so that the warden pauses,
// times and records a request as it does any other command.
func newRequestCommand() *cobra.Command {
	return &cobra.Command{
		Use:    launch.RequestSubcommand,
		Short:  "Make an http job's request, read from standard input",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return launch.Send(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}

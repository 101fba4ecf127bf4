package main

import (
	"github.com/spf13/cobra"

	"ejd/pkg/api"
)

func newDumpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Print the registry as JSON, for a bug report",
		Long: `Print every node of the registry as JSON, by its path. It holds no command, variable or
credential. It does hold the names of hosts and jobs, the parameters of recent triggers,
and what shards wrote to EJD_OUTPUT.`,
		Example: "  ejd dump > registry.json",
		Args:    cobra.NoArgs,
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			nodes, err := client.DumpJSON(cmd.Context())
			if err != nil {
				return err
			}
			return printIndented(cmd.OutOrStdout(), nodes)
		}),
	}
	cmd.Flags().Bool("json", true, "print JSON, as it does anyway")
	return cmd
}

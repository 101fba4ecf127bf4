package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
)

func newDashboardCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dashboard",
		Short: "Print the dashboard's sign-in address",
		Long: `Print the address that signs a browser in to this host's dashboard. The agent
serves one when http.listen is set.

The address holds the cluster's token: whoever has it can read every job's
output, and give any order.`,
		Example: `  ejd dashboard
  xdg-open "$(ejd dashboard)"`,
		Args: cobra.NoArgs,
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			address, err := client.Dashboard(cmd.Context())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), address)
			return err
		}),
	}
}

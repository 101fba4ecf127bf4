package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

// jobOrder completes a subcommand that gives the order of its name for a job, within its --shard or --agent if it has them.
func jobOrder(cmd *cobra.Command) *cobra.Command {
	var scope cluster.Scope
	if cmd.Args == nil {
		cmd.Args = cobra.ExactArgs(1)
	}
	cmd.ValidArgsFunction = completeJobs
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		// A subcommand without these flags gets their zero values.
		index, _ := cmd.Flags().GetInt("shard")
		scope.Agent, _ = cmd.Flags().GetString("agent")
		scope.Shard = optional(cmd, "shard", index)
		return cmp.Or(notEmpty(cmd, "agent"), notBoth(cmd, "shard", "agent"), checkShardFlag(index))
	}
	cmd.RunE = withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		receipt, err := client.OrderJob(cmd.Context(), cmd.Name(), firstOrEmpty(args), scope)
		return printReceipt(cmd, receipt, err)
	})
	return cmd
}

// agentOrder completes a subcommand that gives the order of its name for an agent, and then does whatever follows.
func agentOrder(cmd *cobra.Command, then func(cmd *cobra.Command, client *api.Client, agent string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), completeAgents
	cmd.RunE = withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		receipt, err := client.OrderAgent(cmd.Context(), cmd.Name(), args[0])
		if err := printReceipt(cmd, receipt, err); err != nil || then == nil {
			return err
		}
		return then(cmd, client, args[0])
	})
	return cmd
}

func printReceipt(cmd *cobra.Command, receipt *cluster.Receipt, err error) error {
	if err == nil {
		stdout(cmd).Line(display.Plain.Of(receipt.Message))
	}
	return err
}

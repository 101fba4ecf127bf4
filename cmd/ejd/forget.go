package main

import "github.com/spf13/cobra"

func newForgetCommand() *cobra.Command {
	return agentOrder(&cobra.Command{
		Use:   "forget AGENT",
		Short: "Forget an agent that is gone for good",
		Long: `Forget an offline agent, and free the shards that it held with on_disconnect: continue.
Be sure that its host is down: if it is only cut off, those shards would run twice at once.`,
		Example: "  ejd forget web-2",
	}, nil)
}

package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

// completionTime keeps the Tab key from hanging on a cluster that is out of reach.
const completionTime = 2 * time.Second

func completeJobs(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for _, j := range namesIn(cmd, cluster.Outline).Jobs {
		if strings.HasPrefix(j.Name, typed) {
			names = append(names, cobra.CompletionWithDesc(j.Name, display.Clean(j.Description)))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeAgents(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeAgentFlag(cmd, args, typed)
}

func completeAgentFlag(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, a := range namesIn(cmd, cluster.AgentsOnly).Agents {
		if strings.HasPrefix(a.Name, typed) {
			names = append(names, a.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// namesIn is empty on any error, which completion has nowhere to show.
func namesIn(cmd *cobra.Command, detail cluster.Detail) *cluster.Status {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
	defer cancel()
	cmd.SetContext(ctx)
	if client, err := connect(cmd); err == nil {
		defer client.Close()
		if status, err := client.Status(ctx, cluster.StatusQuery{Detail: detail}); err == nil {
			return status
		}
	}
	return &cluster.Status{}
}

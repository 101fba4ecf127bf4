package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

func newDrainCommand() *cobra.Command {
	return waitingAgentOrder(&cobra.Command{
		Use:   "drain AGENT",
		Short: "Move all work off an agent",
		Long: `Assign an agent's shards to the others, and give it none until ejd undrain, even after
it restarts. What it is running finishes.`,
		Example: "  ejd drain web-2 --wait && reboot",
	}, "wait until it runs nothing", "runs nothing", func(ctx context.Context, client *api.Client, a *cluster.AgentStatus) (bool, error) {
		if !a.Drained {
			return false, cluster.Errorf(cluster.Refused, "%s was undrained meanwhile", a.Name)
		}
		if !a.Online {
			return true, checkHoldsNothing(ctx, client, a.Name)
		}
		return !a.Silent && a.Running == 0, nil
	})
}

// checkHoldsNothing fails for an offline agent with commands that do not pause, since nobody can tell when those end.
func checkHoldsNothing(ctx context.Context, client *api.Client, agent string) error {
	status, err := client.Status(ctx, cluster.StatusQuery{Detail: cluster.ProblemsOnly})
	if err != nil {
		return err
	}
	for _, problem := range status.Problems {
		if problem.Kind == cluster.KindHeld && problem.Agent == agent {
			return cluster.Errorf(cluster.Refused, "%s", problem.Message)
		}
	}
	return nil
}

func newUndrainCommand() *cobra.Command {
	return waitingAgentOrder(&cobra.Command{
		Use:     "undrain AGENT",
		Short:   "Let a drained agent take work again",
		Example: "  ejd undrain web-2",
	}, "wait until it is online and able to work", "is online", func(_ context.Context, _ *api.Client, a *cluster.AgentStatus) (bool, error) {
		return a.Online && !a.Leaving && !a.Skewed, nil
	})
}

// agentTest says whether an agent has reached the state that a command waits for.
type agentTest func(context.Context, *api.Client, *cluster.AgentStatus) (bool, error)

// waitingAgentOrder is agentOrder with a --wait for the agent to reach a state.
func waitingAgentOrder(cmd *cobra.Command, usage, state string, reached agentTest) *cobra.Command {
	wait := cmd.Flags().Bool("wait", false, usage)
	return agentOrder(cmd, func(cmd *cobra.Command, client *api.Client, name string) error {
		if !*wait {
			return nil
		}
		err := poll(cmd.Context(), client, func() (bool, error) {
			status, err := client.Status(cmd.Context(), cluster.StatusQuery{Detail: cluster.AgentsOnly})
			if err != nil || status.Partial {
				return false, err
			}
			agent := status.Agent(name)
			if agent == nil {
				return false, cluster.Errorf(cluster.NotFound, "%s was forgotten meanwhile", name)
			}
			return reached(cmd.Context(), client, agent)
		})
		if err == nil {
			stdout(cmd).Line(display.Plain.Of(fmt.Sprint(name, " ", state)))
		}
		return err
	})
}

package main

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/daemon"
)

func newCleanupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "cleanup",
		Short:  "Free what a dead agent held (its warden and the systemd unit run this)",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Ignore(syscall.SIGPIPE) // whoever read the agent's log may be gone too
			cfg, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			return daemon.Cleanup(cmd.Context(), daemon.Options{Config: cfg, Logger: cfg.Logger(cmd.ErrOrStderr()), Now: now})
		},
	}
	config.AddAgentFlags(cmd.Flags())
	return cmd
}

// cleanupArgv is the agent's own command line, with the subcommand changed.
func cleanupArgv(self string, agent *cobra.Command) []string {
	argv := slices.Clone(os.Args)
	argv[0] = self
	for i := 1; i < len(argv); i++ {
		// Before the subcommand, a flag's value may be the same word.
		if found, _, _ := agent.Root().Find(argv[1 : i+1]); found == agent {
			argv[i] = "cleanup"
			break
		}
	}
	return argv
}

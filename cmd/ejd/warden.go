package main

import (
	"github.com/spf13/cobra"

	"ejd/pkg/exec"
)

func newWardenCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "warden",
		Short:  "Be the parent of an agent's commands (the agent starts this itself)",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return exec.Serve() },
	}
}

package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
)

// The exit statuses of every subcommand, besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

// exitError ends ejd with a status. One with no cause prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// usageError marks err as a mistake in the command line.
func usageError(err error) error { return &exitError{status: exitUsage, cause: err} }

// exitCode is for a subcommand that has already said all there is to say.
func exitCode(status int) error { return &exitError{status: status} }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ejd",
		Short: "Run scheduled, sharded jobs on one host or on a cluster",
		Long: `ejd runs the jobs that its YAML files define, on one host or spread over the agents
of a ZooKeeper cluster. A shard of a job never runs in two places at once, and every
slot of its schedule ends in a result or is recorded as missed.

The exit status is 0 on success, 1 on failure and 2 on wrong usage.`,
		Example: `  ejd agent --jobs-dir ./jobs    # run the jobs in a folder
  ejd status                     # in another terminal: see them`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(suggestFlag)
	config.AddFlags(root.PersistentFlags())
	addCommands(root)
	return root
}

// execute runs one command line and returns its exit status.
func execute(root *cobra.Command, args []string) int {
	root.SetArgs(args)
	root.InitDefaultCompletionCmd()
	classifyErrors(root)
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = checkHelpTopic
	}

	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	// What no RunE has classified comes from cobra's own checks of the command line.
	exit := &exitError{status: exitUsage, cause: err}
	errors.As(err, &exit)
	if exit.cause != nil {
		root.PrintErrln("ejd:", err)
		if exit.status == exitUsage {
			root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		}
	}
	return exit.status
}

// classifyErrors makes the errors of cmd and its subcommands carry their exit status.
func classifyErrors(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		classifyErrors(sub)
	}
	if !cmd.Runnable() {
		// Left to cobra, `ejd import crontabs` would print help and succeed.
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = requireSubcommand
	}
	explainArguments(cmd)
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			err := run(cmd, args)
			if _, classified := errors.AsType[*exitError](err); err == nil || classified {
				return err
			}
			return &exitError{status: exitFailure, cause: err}
		}
	}
}

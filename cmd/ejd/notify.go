package main

import (
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/notify"
	"ejd/pkg/suggest"
)

func newNotifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "notify",
		Short:   "Check the notifiers that send alerts",
		Example: "  ejd notify test ops",
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "test NAME",
		Short: "Send a test message through one notifier",
		Long: `Send one test message through a notifier of this host's configuration, and say
whether it was accepted. It needs no running agent, and is not tried again.`,
		Example:           "  ejd notify test ops",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeNotifiers,
		RunE:              func(cmd *cobra.Command, args []string) error { return sendTestMessage(cmd, args[0]) },
	})
	return cmd
}

func sendTestMessage(cmd *cobra.Command, name string) error {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	notifier, found := cfg.Notifiers[name]
	if !found {
		names := slices.Sorted(maps.Keys(cfg.Notifiers))
		if near, ok := suggest.Closest(name, names); ok {
			return fmt.Errorf("no notifier is named %q; did you mean %q?", name, near)
		}
		if len(names) == 0 {
			return fmt.Errorf("no notifier is named %q; add one under notifiers in the configuration, or name its file with --config", name)
		}
		return fmt.Errorf("no notifier is named %q; the configuration has %s", name, strings.Join(names, ", "))
	}
	message := notify.Message{Event: notify.Test, Sender: cfg.Name, Reason: "somebody ran ejd notify test " + name}
	// A notifier's command has a process group of its own, which Ctrl-C would miss.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := notify.Deliver(ctx, name, notifier, message); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Sent a test message through %s (%s).\n", name, notifier.Kind())
	return err
}

func completeNotifiers(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if cfg, err := config.Load(cmd.Flags()); err == nil && len(args) == 0 {
		names = slices.Sorted(maps.Keys(cfg.Notifiers))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ejd/pkg/display"
	"ejd/pkg/suggest"
)

// explainArguments makes a subcommand's refusal of its arguments name them, where cobra only counts them.
func explainArguments(cmd *cobra.Command) {
	check := cmd.Args
	if check == nil {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		wanted := strings.Fields(cmd.Use)[1:]
		switch {
		case err == nil:
			return nil
		case len(args) < len(wanted):
			return fmt.Errorf("%s is missing; write: %s %s", wanted[len(args)], cmd.CommandPath(), strings.Join(wanted, " "))
		case len(args) > len(wanted):
			return fmt.Errorf("%q is one argument too many; write: %s", args[len(wanted)], strings.Join(append([]string{cmd.CommandPath()}, wanted...), " "))
		}
		return err
	}
}

// suggestFlag adds the nearest flag to the refusal of an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	if nearest, ok := suggest.Closest(unknown.GetSpecifiedName(), known); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return err
}

// notBoth refuses two flags that exclude each other.
func notBoth(cmd *cobra.Command, one, other string) error {
	if cmd.Flags().Changed(one) && cmd.Flags().Changed(other) {
		return fmt.Errorf("give --%s or --%s, not both", one, other)
	}
	return nil
}

// notEmpty refuses an empty value, as from a script's unset variable, for flags whose absence means something else.
func notEmpty(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if cmd.Flags().Changed(name) && cmd.Flag(name).Value.String() == "" {
			return fmt.Errorf("--%s: the value is empty", name)
		}
	}
	return nil
}

// requireSubcommand runs a command that only groups others.
func requireSubcommand(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 0:
		return usageError(unknownCommand(cmd, args[0]))
	case !cmd.HasParent():
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return usageError(fmt.Errorf("%s needs a subcommand; it has %s", cmd.Name(), display.List(names)))
}

// checkHelpTopic refuses `ejd help` of a command that there is not, for which cobra would show the general help.
func checkHelpTopic(cmd *cobra.Command, args []string) error {
	found, rest, _ := cmd.Root().Find(args) // what it cannot find is in rest
	if len(rest) > 0 && found.HasSubCommands() {
		return unknownCommand(found, rest[0])
	}
	return nil
}

func unknownCommand(parent *cobra.Command, name string) error {
	message := fmt.Sprintf("unknown command %q", name)
	parent.SuggestionsMinimumDistance = 2
	if near := parent.SuggestionsFor(name); len(near) > 0 {
		message += "; did you mean " + strings.Join(near, " or ") + "?"
	}
	return errors.New(message)
}

// optional is a flag's value, or nil if it was not given.
func optional[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func firstOrEmpty(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func checkShardFlag(index int) error {
	if index < 0 {
		return errors.New("--shard: shards count from 0")
	}
	return nil
}

package main

import (
	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/display"
)

func newReloadCommand() *cobra.Command {
	var force, asJSON bool
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Read this host's job files now",
		Long: `Have this host's agent read its job files now, and report what has changed since the
last reload, what could not be read, and which hosts differ. The agent notices edits by
itself too; once this returns, they are in force. It exits 1 if a file has an error.`,
		Example: `  ejd reload
  ejd reload --force    # this host's versions win`,
		Args: cobra.NoArgs,
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			reloaded, err := client.Reload(cmd.Context(), force)
			if err != nil {
				return err
			}
			if asJSON {
				err = printAsJSON(cmd.OutOrStdout(), reloaded)
			} else {
				printReloaded(cmd, reloaded)
			}
			if err == nil && len(reloaded.Errors) > 0 {
				return exitCode(exitFailure)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "make this host's versions the active ones, whatever other hosts have")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printReloaded(cmd *cobra.Command, r *api.Reloaded) {
	screen := stdout(cmd)
	var rows [][]display.Cell
	add := func(what display.Cell, names []string) {
		for _, name := range names {
			rows = append(rows, []display.Cell{what, {Text: name}})
		}
	}
	add(display.Green.Of("added"), r.Added)
	add(display.Cyan.Of("changed"), r.Changed)
	add(display.Yellow.Of("removed"), r.Removed)
	screen.Table(nil, rows)
	for _, text := range r.Errors {
		stderr(cmd).Line(display.Red.Of(text))
	}
	for _, difference := range r.Differences {
		screen.Line(display.Yellow.Of("note: "), display.Plain.Of(difference.Message))
	}
	screen.Line(display.Plain.Of(r.Message))
}

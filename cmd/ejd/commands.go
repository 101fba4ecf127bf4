package main

import "github.com/spf13/cobra"

// addCommands adds every subcommand, under the heading that it has in `ejd --help`.
func addCommands(root *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Write jobs:")// validate, next, try, import

	group("Run and watch them:")// agent, status, history, logs, dashboard

	group("Control a job:")// trigger, retry, stop, disable, enable, reshard, reset, remove

	group("Look after the cluster:")// reload, drain, undrain, forget, doctor, dump, notify

	root.AddCommand( // hidden ones go here too
		newVersionCommand(),
	)
}

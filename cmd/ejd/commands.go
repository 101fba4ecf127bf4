package main

import "github.com/spf13/cobra"

// addCommands adds every subcommand, under the heading that it has in `ejd --help`.
func addCommands(root *cobra.Command) {
	addGroup(root, "Write jobs:", []*cobra.Command{
		newValidateCommand(),
		newNextCommand(),
		newTryCommand(),
		newImportCommand(),
	})
	addGroup(root, "Run and watch them:", []*cobra.Command{
		newAgentCommand(),
		newStatusCommand(),
		newHistoryCommand(),
		newLogsCommand(),
		newDashboardCommand(),
	})
	addGroup(root, "Control a job:", []*cobra.Command{
		newTriggerCommand(),
		newRetryCommand(),
		newStopCommand(),
		newDisableCommand(),
		newEnableCommand(),
		newReshardCommand(),
		newResetCommand(),
		newRemoveCommand(),
	})
	addGroup(root, "Look after the cluster:", []*cobra.Command{
		newReloadCommand(),
		newDrainCommand(),
		newUndrainCommand(),
		newForgetCommand(),
		newDoctorCommand(),
		newDumpCommand(),
		newNotifyCommand(),
	})
	root.AddCommand(
		newVersionCommand(),
		newCleanupCommand(),
		newRequestCommand(),
		newWardenCommand(),
	)
}

func addGroup(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

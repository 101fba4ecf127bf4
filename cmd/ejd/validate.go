package main

import (
	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/display"
	"ejd/pkg/jobdir"
)

func newValidateCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check job files, with no agent",
		Long: `Check job files, or folders of them, and print every error as file:line:column with
its mend. With no PATH, check the jobs folder. The exit status is 1 if there is an error.

A file of the jobs folder is checked against the others there. A file from elsewhere may
need the jobs beside it, and those of the jobs folder.`,
		Example: `  ejd validate
  ejd validate ./backup.yaml
  ejd validate --json ./jobs`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			cfg, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			files := cfg.JobFiles()
			if len(paths) > 0 && len(cfg.Notifiers) == 0 {
				files.Defaults.Notifiers = nil // they may be meant for a host that has some
			}
			report := jobdir.Validate(files, paths...)
			if asJSON {
				err = printAsJSON(cmd.OutOrStdout(), report)
			} else {
				printValidation(cmd, report)
			}
			if err == nil && len(report.Errors) > 0 {
				return exitCode(exitFailure)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the counts and the errors as JSON")
	return cmd
}

func printValidation(cmd *cobra.Command, report jobdir.Report) {
	files := display.Count(report.Files, "file")
	if len(report.Errors) == 0 {
		display.NewScreen(cmd.OutOrStdout()).Line(display.Plain.Of("ok: " + display.Count(report.Jobs, "job") + " in " + files))
		return
	}
	for _, err := range report.Errors {
		cmd.PrintErrln(display.Clean(err.Error()))
	}
	cmd.PrintErrln(display.Count(len(report.Errors), "error") + "; checked " + files)
}

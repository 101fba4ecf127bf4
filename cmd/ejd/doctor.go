package main

import (
	"slices"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/config"
	"ejd/pkg/display"
	"ejd/pkg/doctor"
)

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this host can run its jobs",
		Long: `Check this host's configuration, job files, secret, ZooKeeper, clock, peers and
cgroups, and say what to do about each fault. It works before the agent has ever
run. It exits 1 only for what stops a configured job.`,
		Example: "  ejd doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := examine(cmd)
			if !asJSON {
				printChecks(stdout(cmd), checks)
			} else if err := printAsJSON(cmd.OutOrStdout(), checks); err != nil {
				return err
			}
			if slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Verdict == doctor.Fail }) {
				return exitCode(exitFailure)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

// examine has the agent make the checks where there is one, since it is its user and its settings that count.
func examine(cmd *cobra.Command) []doctor.Check {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return []doctor.Check{{Name: "configuration", Verdict: doctor.Fail, Message: err.Error()}}
	}
	var checks []doctor.Check
	client, err := api.Connect(cmd.Context(), cfg, now)
	if err == nil {
		defer client.Close()
		checks, err = client.Doctor(cmd.Context())
	}
	if err != nil {
		return []doctor.Check{{Name: "agent", Verdict: doctor.Fail, Message: err.Error()}}
	}
	return checks
}

func printChecks(screen display.Screen, checks []doctor.Check) {
	styles := map[doctor.Verdict]display.Style{doctor.OK: display.Green, doctor.Warn: display.Yellow, doctor.Fail: display.Red}
	rows := make([][]display.Cell, len(checks))
	for i, c := range checks {
		rows[i] = []display.Cell{styles[c.Verdict].Of(string(c.Verdict)), display.Bold.Of(c.Name), {Text: c.Message}}
	}
	screen.Table(nil, rows)
}

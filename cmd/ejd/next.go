package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/display"
	"ejd/pkg/job"
	"ejd/pkg/schedule"
)

const maxNextSlots = 100000

type nextOptions struct {
	count          int
	from, timezone string
	asJSON         bool
}

func newNextCommand() *cobra.Command {
	var o nextOptions
	cmd := &cobra.Command{
		Use:   "next JOB|EXPR",
		Short: "Show the coming slots of a job or a schedule",
		Long: `Show the coming slots of a job in this host's files, or of a schedule, which must be
in quotes. No agent is needed.

An expression is read in --timezone, or else in the configured zone. A job keeps its own
zone, and --timezone only changes how its slots are shown.`,
		Example: `  ejd next reindex
  ejd next "30 2 * * mon-fri" --timezone Europe/Berlin -n 10
  ejd next "@every 90s" --from 2027-03-01T09:00:00Z --json`,
		PreRunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`name one job, or one schedule in quotes, as in: ejd next "*/5 * * * *"`)
			}
			if o.count < 1 || o.count > maxNextSlots {
				return fmt.Errorf("-n takes a count from 1 to %d", maxNextSlots)
			}
			return nil
		},
		ValidArgsFunction: completeLocalJobs,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	cmd.Flags().IntVarP(&o.count, "count", "n", 5, "how many slots to show")
	cmd.Flags().StringVar(&o.from, "from", "", "show the slots after this `TIME`, such as 2027-03-01T09:00:00Z (default: now)")
	cmd.Flags().StringVar(&o.timezone, "timezone", "", "the `ZONE`, such as Asia/Shanghai")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print an array of RFC 3339 times")
	return cmd
}

func (o *nextOptions) run(cmd *cobra.Command, subject string) error {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	spec := job.Spec{Schedule: subject, Timezone: cmp.Or(o.timezone, cfg.Timezone)}
	if !strings.ContainsAny(subject, " \t@*") {
		if spec, err = timingOf(cfg, subject); err != nil {
			return err
		}
	}
	shown, err := schedule.Zone(cmp.Or(o.timezone, spec.Timezone))
	if err != nil {
		return usageError(err)
	}
	from := now()
	if o.from != "" {
		if from, err = schedule.ParseTime(o.from, shown); err != nil {
			return usageError(fmt.Errorf("--from: %w", err))
		}
	}
	slots, err := comingSlots(spec, from, o.count)
	if err != nil {
		return err
	}

	times, rows := []string{}, [][]display.Cell{}
	for _, slot := range slots {
		slot = slot.In(shown)
		times = append(times, slot.Format(time.RFC3339))
		rows = append(rows, []display.Cell{
			{Text: slot.Format(time.RFC3339)}, {Text: slot.Format("Mon")}, {Text: display.Relative(slot, now())},
		})
	}
	if o.asJSON {
		return printAsJSON(cmd.OutOrStdout(), times)
	}
	display.NewScreen(cmd.OutOrStdout()).Table(nil, rows)
	switch {
	case spec.Schedule == "":
		cmd.PrintErrln(subject, "has no schedule: it runs only when triggered")
	case spec.Disabled:
		cmd.PrintErrln("These slots will not run while a job file says disabled: true")
	case len(slots) < o.count:
		cmd.PrintErrln("The schedule has no further slot")
	}
	return nil
}

// timingOf returns the Spec that decides when a job runs: its own, or that of
// the job at the head of its needs.
func timingOf(cfg *config.Config, name string) (job.Spec, error) {
	set := localJobs(cfg)
	j, err := findLocalJob(cfg, set, name)
	if err != nil {
		return job.Spec{}, err
	}
	spec := j.Spec
	for steps := 0; len(spec.Needs) > 0; steps++ {
		needed := set.Jobs[spec.Needs[0]]
		if needed == nil || steps > len(set.Jobs) {
			return spec, fmt.Errorf("%s waits for %s, which cannot run; see ejd validate", j.Name, spec.Needs[0])
		}
		disabled := spec.Disabled || needed.Spec.Disabled
		spec = needed.Spec
		spec.Disabled = disabled
	}
	return spec, nil
}

func comingSlots(spec job.Spec, from time.Time, count int) ([]time.Time, error) {
	if spec.Schedule == "" {
		return nil, nil
	}
	zone, err := schedule.Zone(spec.Timezone)
	if err != nil {
		return nil, err
	}
	s, err := schedule.Parse(spec.Schedule, zone)
	if err != nil {
		return nil, err
	}
	var slots []time.Time
	for slot, ok := s.Next(from); ok && len(slots) < count; slot, ok = s.Next(slot) {
		slots = append(slots, slot)
	}
	return slots, nil
}

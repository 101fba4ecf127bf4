package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/schedule"
)

func newTriggerCommand() *cobra.Command {
	var (
		trigger   cluster.Trigger
		waiting   waitOptions
		param, at string
		index     int
	)
	cmd := &cobra.Command{
		Use:   "trigger JOB",
		Short: "Run a job once more, now",
		Long: `Queue one more run of a job in the cluster. A shard that is busy starts it as soon as
it is free. The schedule is not affected, and jobs that need this one follow it.`,
		Example: `  ejd trigger reindex --wait
  ejd trigger reindex --shard 3 --param full
  ejd trigger export --at 2027-01-01T02:00:00Z    # backfill that slot`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeJobs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			trigger.Param, trigger.Shard = optional(cmd, "param", param), optional(cmd, "shard", index)
			if cmd.Flags().Changed("at") {
				if _, err := schedule.ParseTime(at, time.UTC); err != nil {
					return fmt.Errorf("--at: %w", err)
				}
			}
			if !utf8.ValidString(param) {
				return errors.New("--param: the text is not UTF-8, so it would not reach the command as it is")
			}
			return cmp.Or(notEmpty(cmd, "id"), checkShardFlag(index))
		},
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if at != "" {
				slot, err := timeInZoneOf(cmd, client, args[0], at)
				if err != nil {
					return err
				}
				trigger.At = &slot
			}
			receipt, err := client.Trigger(cmd.Context(), args[0], trigger)
			if err != nil {
				return err
			}
			return waiting.finish(cmd, client, args[0], receipt)
		}),
	}
	waiting.addFlags(cmd)
	cmd.Flags().StringVar(&param, "param", "", "give the run this `text` as EJD_JOB_PARAM")
	cmd.Flags().IntVar(&index, "shard", 0, "run only the shard with this `index`")
	cmd.Flags().StringVar(&at, "at", "", "give the run this `time` as its slot, in the job's zone unless it has an offset; it still starts now")
	cmd.Flags().BoolVar(&trigger.Force, "force", false, "run it even if it is disabled")
	cmd.Flags().StringVar(&trigger.ID, "id", "", "make one run however often the command is repeated with this `text`")
	return cmd
}

func timeInZoneOf(cmd *cobra.Command, client *api.Client, job, text string) (time.Time, error) {
	status, err := client.Status(cmd.Context(), cluster.StatusQuery{Job: job, Detail: cluster.Outline})
	if err != nil {
		return time.Time{}, err
	}
	zone, err := schedule.Zone(status.Jobs[0].Timezone)
	if err != nil {
		return time.Time{}, err
	}
	return schedule.ParseTime(text, zone)
}

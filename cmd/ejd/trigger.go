package main

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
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
		PreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			trigger.Param, trigger.Shard = optional(cmd, "param", param), optional(cmd, "shard", index)
			if trigger.ID == "" {
				trigger.ID = rand.Text()
			}
			if cmd.Flags().Changed("at") {
				if trigger.At, err = time.Parse(time.RFC3339, at); err != nil {
					return fmt.Errorf("--at: %q is not a time with its zone, such as 2027-01-01T02:00:00Z or 2027-01-01T10:00:00+08:00", at)
				}
			}
			return checkShardFlag(index)
		},
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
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
	cmd.Flags().StringVar(&at, "at", "", "give the run this `time` (RFC 3339) as its slot; it still starts now")
	cmd.Flags().BoolVar(&trigger.Force, "force", false, "run it even if it is disabled")
	cmd.Flags().StringVar(&trigger.ID, "id", "", "make one run however often the command is repeated with this `text`")
	return cmd
}

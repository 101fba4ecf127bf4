package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/display"
	"ejd/pkg/history"
	"ejd/pkg/shard"
	"ejd/pkg/units"
)

func newHistoryCommand() *cobra.Command {
	var (
		q      history.Query
		since  string
		index  int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "history [JOB]",
		Short: "List past runs from every host, newest first",
		Long: `List the attempts that have ended, and the slots that were missed, from every
agent. An agent that is out of reach is named on the standard error.`,
		Example: `  ejd history
  ejd history reindex --failed --since 24h`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeJobs,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if q.Limit < 0 {
				return errors.New("-n must not be negative")
			}
			if q.Limit == 0 || q.Limit > api.MaxEntries {
				q.Limit = api.MaxEntries
			}
			q.Job, q.Shard = firstOrEmpty(args), optional(cmd, "shard", index)
			q.Since, err = parseSince(since, now())
			return errors.Join(err, notEmpty(cmd, "run", "since"), checkShardFlag(index))
		},
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			past, err := client.History(cmd.Context(), q)
			if err != nil {
				return err
			}
			defer warnOfAbsent(cmd, past.Absent)
			if len(past.Entries) == api.MaxEntries {
				defer warn(cmd, "these are the newest %d entries, which is the limit", api.MaxEntries)
			}
			if asJSON {
				return printAsJSON(cmd.OutOrStdout(), past.Entries)
			}
			out := stdout(cmd)
			_, err = out.Write(draft(out, func(screen display.Screen) { printHistory(screen, past.Entries) }))
			return err
		}),
	}
	cmd.Flags().IntVarP(&q.Limit, "number", "n", 50, "how many entries to list; 0 for as many as there are")
	cmd.Flags().BoolVar(&q.Failed, "failed", false, "only results other than ok")
	cmd.Flags().StringVar(&since, "since", "", "only what ended within this `time`, such as 24h or 7d, or since an RFC 3339 time")
	cmd.Flags().IntVar(&index, "shard", 0, "only the shard with this `index`")
	cmd.Flags().StringVar(&q.RunID, "run", "", "only the run with this `id`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	ago, err := units.ParseDuration(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--since: %w", err)
	}
	return now.Add(-ago), nil
}

func printHistory(screen display.Screen, entries []history.Entry) {
	if len(entries) == 0 {
		screen.Line(display.Dim.Of("No runs."))
	}
	rows := make([][]display.Cell, len(entries))
	for i := range entries {
		e := &entries[i]
		cause, result := e.Cause, resultCell(shard.Result(e.Result), e.ExitCode)
		if e.Attempt > 1 {
			cause += fmt.Sprintf(" (attempt %d)", e.Attempt)
		}
		if e.Count > 1 {
			result.Text += fmt.Sprintf(" %d slots", e.Count)
		}
		rows[i] = []display.Cell{
			{Text: e.ScheduledAt.Format("2006-01-02 15:04:05Z07:00")}, display.Bold.Of(e.Job), {Text: partName(e)}, result,
			{Text: took(e)}, {Text: e.Agent}, {Text: cause}, display.Dim.Of(e.RunID), {Text: e.Reason},
		}
	}
	screen.Table([]string{"SLOT", "JOB", "SHARD", "RESULT", "TOOK", "AGENT", "CAUSE", "RUN", "REASON"}, rows)
}

// partName is a shard's index, or a step's or a host's name.
func partName(e *history.Entry) string {
	switch {
	case e.Step != "":
		return e.Step
	case e.Host != "":
		return e.Host
	case e.Shard < 0:
		return "all"
	}
	return strconv.Itoa(e.Shard)
}

// partTitle is partName for use in a sentence.
func partTitle(e *history.Entry) string {
	switch {
	case e.Step != "" || e.Host != "":
		return partName(e)
	case e.Shard < 0:
		return "the whole run"
	}
	return "shard " + partName(e)
}

func took(e *history.Entry) string {
	if e.StartedAt == nil || e.Result == "" {
		return ""
	}
	return display.Span(e.EndedAt.Sub(*e.StartedAt))
}

// describeAttempt gives one line on an attempt: which it is, where it ran, and how it ended.
func describeAttempt(e *history.Entry) []display.Cell {
	name := partTitle(e)
	if e.Attempt > 1 {
		name += fmt.Sprintf(", attempt %d", e.Attempt)
	}
	if e.Agent != "" && e.Agent != e.Host && e.Result != string(shard.Missed) {
		name += " on " + e.Agent
	}
	if e.Result == "" {
		return []display.Cell{display.Bold.Of(name + ": "), display.Cyan.Of("running")}
	}
	var rest string
	if span := took(e); span != "" {
		rest = " after " + span
	}
	if e.Reason != "" {
		rest += ": " + e.Reason
	}
	return []display.Cell{display.Bold.Of(name + ": "), resultCell(shard.Result(e.Result), e.ExitCode), {Text: rest}}
}

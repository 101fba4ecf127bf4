package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ejd/pkg/api"
	"ejd/pkg/cluster"
	"ejd/pkg/display"
	"ejd/pkg/history"
	"ejd/pkg/shard"
)

const (
	barWidth = 24
	// stall is how long nothing may run before the reason is looked up.
	stall = time.Second
)

// waitOptions is what trigger and retry do once the run is queued.
type waitOptions struct {
	wait, json bool
}

func (o *waitOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.wait, "wait", false, "show progress until the run has ended, and exit 1 unless all of it ended ok")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON: the run's id or, with --wait, the whole run")
}

func (o *waitOptions) finish(cmd *cobra.Command, client *api.Client, job string, receipt *cluster.Receipt) error {
	waits := o.wait && receipt.RunID != ""
	if !o.json {
		stdout(cmd).Line(display.Plain.Of(receipt.Message))
	} else if !waits {
		return printAsJSON(cmd.OutOrStdout(), receipt)
	}
	if !waits {
		if client.Alone && receipt.RunID != "" {
			warn(cmd, "no agent is running here; the run waits until one is")
		}
		return nil
	}
	p := &progress{screen: stderr(cmd), began: time.Now(), moved: time.Now(), told: map[history.Key]bool{}}
	var run *cluster.Run
	err := poll(cmd.Context(), client, func() (done bool, err error) {
		if run, err = client.Run(cmd.Context(), job, receipt.RunID); err != nil {
			return false, err
		}
		if p.stalled(run) {
			if status, err := client.Status(cmd.Context(), cluster.StatusQuery{Job: job, Detail: cluster.Summary}); err == nil {
				run.Why = cmp.Or(status.Jobs[0].Why, run.Why)
			}
		} else if !run.Done {
			run.Why = ""
		}
		p.show(run)
		return run.Done, nil
	})
	p.screen.Overwrite()
	if err != nil {
		return fmt.Errorf("cannot wait for run %s, which is not cancelled: %w", receipt.RunID, err)
	}
	if o.json {
		err = printAsJSON(cmd.OutOrStdout(), run)
	} else {
		printVerdict(stdout(cmd), run, time.Since(p.began))
	}
	if err == nil && !run.OK {
		warnOfAbsent(cmd, run.Absent)
		return exitCode(exitFailure)
	}
	return err
}

// progress shows a run as it goes: a bar on a terminal, and elsewhere a line whenever the counts change.
type progress struct {
	screen       display.Screen
	began, moved time.Time
	told         map[history.Key]bool
	last         string
}

func (p *progress) stalled(run *cluster.Run) bool {
	if going(run) != nil {
		p.moved = time.Now()
	}
	return !run.Done && time.Since(p.moved) > stall
}

func going(run *cluster.Run) *history.Entry {
	if at := slices.IndexFunc(run.Attempts, func(e history.Entry) bool { return e.Result == "" }); at >= 0 {
		return &run.Attempts[at]
	}
	return nil
}

func (p *progress) show(run *cluster.Run) {
	for i := range run.Attempts {
		// A failure that is final is in the verdict, unless a retry mends it.
		if e := &run.Attempts[i]; e.Result != "" && e.Result != string(shard.OK) && !e.Final && !p.told[e.Key()] {
			p.told[e.Key()] = true
			p.screen.Overwrite()
			p.screen.Line(describeAttempt(e)...)
		}
	}
	text := fmt.Sprintf("%d/%d ended", run.Succeeded+run.Failed, run.Total)
	if run.Failed > 0 {
		text += fmt.Sprintf(", %d not ok", run.Failed)
	}
	if e := going(run); e != nil && e.Step != "" {
		text += ", " + e.Step + " is running"
	} else if e != nil {
		text += fmt.Sprintf(", %d running", run.Running)
	} else if run.Why != "" {
		text += "; " + run.Why
	}
	if p.screen.Terminal {
		part := func(shards int) int { return shards * barWidth / max(run.Total, 1) }
		good, ended := part(run.Succeeded), part(run.Succeeded+run.Failed)
		p.screen.Overwrite(
			display.Green.Of(strings.Repeat("█", good)), display.Red.Of(strings.Repeat("█", ended-good)), display.Dim.Of(strings.Repeat("░", barWidth-ended)),
			display.Plain.Of(fmt.Sprintf(" %s  %s", time.Since(p.began).Truncate(time.Second), text)),
		)
	} else if text != p.last && !run.Done && time.Since(p.began) > stall {
		p.last = text
		p.screen.Line(display.Plain.Of(text))
	}
}

func printVerdict(screen display.Screen, run *cluster.Run, waited time.Duration) {
	for i := range run.Attempts {
		e := &run.Attempts[i]
		superseded := i+1 < len(run.Attempts) && partName(&run.Attempts[i+1]) == partName(e)
		if !run.OK && !superseded && e.Result != string(shard.OK) {
			screen.Line(describeAttempt(e)...)
		}
	}
	counts := fmt.Sprintf(" after %s: %d of %s ok", display.Span(waited), run.Succeeded, display.Count(run.Total, "shard"))
	if run.OK {
		screen.Line(display.Green.Of(run.Job+" succeeded"), display.Plain.Of(counts))
		return
	}
	if run.Why != "" {
		counts += "; " + run.Why
	}
	screen.Line(display.Red.Of(run.Job+" did not succeed"), display.Plain.Of(counts))
	screen.Line(display.Dim.Of(fmt.Sprintf("`ejd logs %s --run %s` shows the output, and `ejd retry %[1]s` runs again what failed.", run.Job, run.ID)))
}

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

// youth is how long a run is given to print something, or to end, before its output is taken as it stands.
const youth = 250 * time.Millisecond

type logsOptions struct {
	run, agent     string
	shard, attempt int
	follow         bool
}

func newLogsCommand() *cobra.Command {
	var o logsOptions
	cmd := &cobra.Command{
		Use:   "logs JOB",
		Short: "Print a run's output, from whichever hosts ran it",
		Long: `Print the output of a job's latest run, or of the one that --run names. Each attempt of
each shard and step has a heading. When there is only one shard to show, the headings go
to the standard error, and a file or a pipe gets exactly the bytes that it wrote.`,
		Example: `  ejd logs reindex
  ejd logs reindex --shard 3 > shard3.log
  ejd trigger reindex && ejd logs reindex -f`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeJobs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			return cmp.Or(notEmpty(cmd, "run", "agent"), checkShardFlag(o.shard))
		},
		RunE: withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
			l := &logs{logsOptions: o, cmd: cmd, client: client, out: stdout(cmd), streams: map[history.Key]*logStream{}}
			return l.print(args[0])
		}),
	}
	cmd.Flags().IntVar(&o.shard, "shard", 0, "only the shard with this `index`")
	cmd.Flags().StringVar(&o.run, "run", "", "the run's `id`, as in ejd history (default: the latest run)")
	cmd.Flags().IntVar(&o.attempt, "attempt", 0, "only the attempt with this `number`")
	cmd.Flags().StringVar(&o.agent, "agent", "", "only what ran on the agent with this `name`")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on printing until the run has ended")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("agent", completeAgentFlag))
	return cmd
}

// logs prints one run's output.
type logs struct {
	logsOptions
	cmd    *cobra.Command
	client *api.Client
	out    display.Screen
	// alone says that one shard is shown, so that nothing but its bytes goes to the standard output.
	alone   bool
	streams map[history.Key]*logStream
	failed  bool
}

func (l *logs) print(job string) error {
	ctx := l.cmd.Context()
	run, err := l.client.Run(ctx, job, l.run)
	if err != nil {
		return err
	}
	if !l.follow && !run.Done && !slices.ContainsFunc(run.Attempts, hasAged) {
		time.Sleep(youth)
		if run, err = l.client.Run(ctx, job, run.ID); err != nil {
			return err
		}
	}
	warnOfAbsent(l.cmd, run.Absent)
	l.alone = l.cmd.Flags().Changed("shard") && !slices.ContainsFunc(run.Attempts, func(e history.Entry) bool { return e.Host != "" })
	l.alone = l.alone || run.Single || (l.agent != "" && len(l.chosen(run)) == 1)
	if err := l.catchUp(run); err != nil {
		return err
	}
	if l.follow && !run.Done {
		err = poll(ctx, l.client, func() (bool, error) {
			latest, err := l.client.Run(ctx, job, run.ID)
			if err != nil {
				return false, err
			}
			run = latest
			return run.Done, l.catchUp(run)
		})
	}
	switch {
	case err != nil:
		return err
	case len(l.streams) == 0 && len(run.Attempts) == 0:
		return fmt.Errorf("run %s of %s has not started yet; -f waits for it", run.ID, job)
	case len(l.streams) == 0:
		return fmt.Errorf("run %s of %s has nothing for %s; `ejd history %[2]s` lists the runs, and --run picks one", run.ID, job, l.filters())
	case l.failed, l.incomplete(run):
		return exitCode(exitFailure)
	}
	return nil
}

// incomplete says that absent agents have some of the output that was asked for.
func (l *logs) incomplete(run *cluster.Run) bool {
	chosen := l.chosen(run)
	untold := l.filters() == "" && run.Done && run.Succeeded+run.Failed < run.Total
	return slices.ContainsFunc(run.Absent, func(a cluster.Absence) bool {
		return untold || slices.ContainsFunc(chosen, func(e history.Entry) bool { return e.Agent == a.Agent && e.Result == string(shard.Lost) })
	})
}

// filters gives the flags that choose among a run's attempts, as they were typed.
func (l *logs) filters() string {
	var given []string
	for _, name := range []string{"shard", "attempt", "agent"} {
		if flag := l.cmd.Flag(name); flag.Changed {
			given = append(given, "--"+name, flag.Value.String())
		}
	}
	return strings.Join(given, " ")
}

func hasAged(e history.Entry) bool { return e.StartedAt == nil || now().Sub(*e.StartedAt) > youth }

func (l *logs) chosen(run *cluster.Run) []history.Entry {
	index := optional(l.cmd, "shard", l.shard)
	return slices.DeleteFunc(slices.Clone(run.Attempts), func(e history.Entry) bool {
		return (index != nil && e.Shard != *index) || (l.attempt != 0 && e.Attempt != l.attempt) || (l.agent != "" && e.Agent != l.agent)
	})
}

// catchUp prints what is new of every chosen attempt.
func (l *logs) catchUp(run *cluster.Run) error {
	for batch := range slices.Chunk(l.chosen(run), api.MaxOutputs) {
		if err := l.printBatch(batch); err != nil {
			return err
		}
	}
	return nil
}

func (l *logs) printBatch(batch []history.Entry) error {
	ahead := l.readAhead(batch)
	for i, e := range batch {
		s := l.streams[e.Key()]
		if s == nil {
			s = l.open(&e)
			l.streams[e.Key()] = s
		}
		if s.closed {
			continue
		}
		err := l.copy(s, &e, ahead[i])
		if err != nil && (s.broken != nil || api.Unanswered(err)) {
			return err
		}
		if e.Result == "" && l.follow {
			continue // an agent that does not answer may yet, or else its attempt will be lost
		}
		if err := s.Close(); err != nil {
			return err
		}
		if l.follow {
			l.heading(&e)
		}
		if err != nil && (cluster.FaultOf(err) == "" || e.Result != string(shard.Lost)) {
			l.failed = true
			warn(l.cmd, "cannot read the output of %s: %v", partTitle(&e), err)
		}
	}
	return nil
}

// open begins an attempt's output: under a heading or, where several are followed at once, with a mark on each line.
func (l *logs) open(e *history.Entry) *logStream {
	if !l.follow {
		l.heading(e)
	}
	var mark string
	if l.follow && !l.alone {
		mark = l.out.Text(display.Cyan.Of("[" + partName(e) + "] "))
	}
	return newLogStream(l.out, mark, l.alone && !l.out.Terminal)
}

func (l *logs) heading(e *history.Entry) {
	screen := l.out
	if l.alone {
		screen = stderr(l.cmd)
	}
	screen.Line(append([]display.Cell{display.Dim.Of("==> ")}, describeAttempt(e)...)...)
}

func (l *logs) copy(s *logStream, e *history.Entry, ahead fetched) error {
	if ahead.err != nil {
		return ahead.err
	} else if ahead.data != nil {
		_, err := s.Write(ahead.data)
		return err
	}
	ctx, source := l.cmd.Context(), cluster.SourceOf(e)
	if e.Result == "" {
		if ended, err := s.readLive(ctx, l.client, source); err != nil || !ended || l.follow {
			return err
		}
	} else if e.OutputSize == 0 || e.Result == string(shard.Missed) {
		return nil
	}
	err := s.readRest(ctx, l.client, source)
	if cluster.FaultOf(err) == cluster.NotFound && e.Result == "" {
		return nil // it is claimed, and about to start
	}
	return err
}

package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/display"
	"ejd/pkg/job"
	"ejd/pkg/jobdir"
	"ejd/pkg/launch"
	"ejd/pkg/suggest"
	"ejd/pkg/trial"
)

func newTryCommand() *cobra.Command {
	var shard int
	cmd := &cobra.Command{
		Use:   "try JOB",
		Short: "Run a job here and now, in the terminal, as the agent would",
		Long: `Run a job here and now, with the variables, user, folder, timeout and limits that the
agent would give it: its before, each shard in turn, then its after. JOB is a job's name,
or a file that holds one job.

The run is outside the cluster: it takes no lock, leaves no history, and is not retried.
Ctrl-C stops the whole process tree. The exit status is 1 unless everything ends ok.`,
		Example: `  ejd try reindex
  ejd try reindex --shard 3
  ejd try ./draft.yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeLocalJobs,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			j, err := findLocalJob(cfg, args[0])
			if err != nil {
				return err
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			o := trial.Options{
				Launch: launch.Options{Agent: cfg.Name, DefaultUser: cfg.DefaultUser, Environ: os.Environ(), Self: self},
				Warden: []string{self, "warden"},
				Output: cmd.OutOrStdout(),
				Say:    func(line string) { cmd.PrintErrln("ejd:", display.Clean(line)) },
			}
			if cmd.Flags().Changed("shard") {
				if total := j.Spec.Shape.Shards; shard < 0 || shard >= total {
					return fmt.Errorf("%s has no shard %d; its shards are 0 to %d", j.Name, shard, total-1)
				}
				o.Shard = &shard
			}
			ok, err := trial.Run(cmd.Context(), j, o)
			if err == nil && !ok {
				return exitCode(exitFailure)
			}
			return err
		},
	}
	cmd.Flags().IntVar(&shard, "shard", 0, "run only the shard with this `INDEX`, without before and after")
	return cmd
}

// localJobs reads the job files without the agent's cache, which is the agent's to write.
func localJobs(cfg *config.Config) jobdir.Set {
	return jobdir.New(jobdir.Options{Dir: cfg.JobsDir, Defaults: cfg.JobDefaults(), DefaultUser: cfg.DefaultUser}).Load()
}

func findLocalJob(cfg *config.Config, name string) (*job.Job, error) {
	set := localJobs(cfg)
	if j, ok := set.Jobs[name]; ok {
		return j, nil
	}
	if ext := strings.ToLower(filepath.Ext(name)); ext == ".yaml" || ext == ".yml" {
		return readOneJob(cfg, name)
	}
	unknown := fmt.Errorf("there is no job %q in %s%s", name, cfg.JobsDir, suggest.Hint(name, slices.Collect(maps.Keys(set.Jobs))))
	if len(set.Errors) > 0 {
		return nil, fmt.Errorf("%w\nIt may be in a file that cannot be used:\n%w", unknown, joinJobErrors(set.Errors))
	}
	return nil, unknown
}

func readOneJob(cfg *config.Config, path string) (*job.Job, error) {
	data, err := os.ReadFile(path) //nolint:gosec // the user names it
	if err != nil {
		return nil, err
	}
	if err := jobdir.CheckPrivate(path, cfg.DefaultUser); err != nil {
		return nil, err
	}
	jobs, errs := job.Parse(path, data, cfg.JobDefaults())
	if len(errs) > 0 {
		return nil, joinJobErrors(errs)
	}
	if len(jobs) != 1 {
		return nil, fmt.Errorf("%s holds %s; name one, with --jobs-dir %s", path, display.Count(len(jobs), "job"), filepath.Dir(path))
	}
	return jobs[0], nil
}

func joinJobErrors(errs []*job.Error) error {
	all := make([]error, len(errs))
	for i, err := range errs {
		all[i] = err
	}
	return errors.Join(all...)
}

// completeLocalJobs needs no agent, unlike the completion of the cluster's jobs.
func completeLocalJobs(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	cfg, err := config.Load(cmd.Flags())
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Sorted(maps.Keys(localJobs(cfg).Jobs)), cobra.ShellCompDirectiveDefault
}

package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ejd/pkg/config"
	"ejd/pkg/display"
	"ejd/pkg/job"
	"ejd/pkg/jobdir"
	"ejd/pkg/suggest"
)

// localJobs reads the job files without the agent's cache, which is the agent's to write.
func localJobs(cfg *config.Config) jobdir.Set { return jobdir.New(cfg.JobFiles()).Load() }

// findLocalJob takes the name of a job in set, or of a file that holds one job.
func findLocalJob(cfg *config.Config, set jobdir.Set, name string) (*job.Job, error) {
	if j, ok := set.Jobs[name]; ok {
		return j, nil
	}
	if jobdir.IsJobFile(name) {
		return readOneJob(cfg, name)
	}
	unknown := fmt.Errorf("there is no job %q in %s%s", name, cfg.JobsDir, suggest.Hint(name, slices.Collect(maps.Keys(set.Jobs))))
	if len(set.Errors) > 0 {
		return nil, fmt.Errorf("%w\nIt may be in a file that cannot be used:\n%w", unknown, joinJobErrors(set.Errors))
	}
	return nil, unknown
}

func readOneJob(cfg *config.Config, path string) (*job.Job, error) {
	jobs, errs := jobdir.Read(cfg.JobFiles(), path)
	if len(errs) > 0 {
		return nil, joinJobErrors(errs)
	}
	if len(jobs) != 1 {
		return nil, fmt.Errorf("%s holds %s; name one, with --jobs-dir %s", path, display.Count(len(jobs), "job"), filepath.Dir(path))
	}
	return jobs[0], nil
}

// joinJobErrors keeps a folder of broken files from scrolling the first line away.
func joinJobErrors(errs []*job.Error) error {
	const shown = 20
	var lines []error
	for _, err := range errs[:min(len(errs), shown)] {
		lines = append(lines, err)
	}
	if len(errs) > shown {
		lines = append(lines, fmt.Errorf("and %d more; `ejd validate` lists them", len(errs)-shown))
	}
	return errors.Join(lines...)
}

// completeLocalJobs needs no agent, unlike the completion of the cluster's jobs.
func completeLocalJobs(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	cfg, err := config.Load(cmd.Flags())
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Sorted(maps.Keys(localJobs(cfg).Jobs)), cobra.ShellCompDirectiveDefault
}

package doctor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ejd/pkg/display"
	"ejd/pkg/job"
	"ejd/pkg/jobdir"
	"ejd/pkg/launch"
	"ejd/pkg/shard"
)

// maxFaults keeps a folder of broken files from burying the other checks.
const maxFaults = 20

func (e *examination) checkJobs() {
	cfg := e.Config
	var files jobdir.Set
	if e.Agent != nil {
		files = e.Agent.Jobs()
	} else {
		files = jobdir.New(cfg.JobFiles()).Load()
	}
	var faults []string
	for _, err := range files.Errors {
		faults = append(faults, err.Error())
	}
	builder := launch.New(launch.Options{Agent: cfg.Name, DefaultUser: cfg.DefaultUser, Environ: os.Environ(), Self: os.Args[0]})
	prepared := map[premises]error{}
	for _, name := range slices.Sorted(maps.Keys(files.Jobs)) {
		def := files.Jobs[name]
		if runsHere := !def.Spec.Disabled && (&shard.Job{Spec: def.Spec}).Allows(cfg.Name, cfg.Labels); !runsHere {
			continue
		}
		p := premises{def.User, def.Dir, def.EnvFile, filepath.Dir(def.Source.File)}
		if _, known := prepared[p]; !known {
			prepared[p] = e.prepare(builder, def)
		}
		if errors.Is(prepared[p], errHung) {
			faults = append(faults, fmt.Sprintf("%s cannot start: %v; the jobs after it were not checked", name, errHung))
			break
		}
		if err := prepared[p]; err != nil {
			faults = append(faults, fmt.Sprintf("%s cannot start: %v", name, err))
		}
	}
	verdict := Fail
	if _, err := os.Stat(cfg.JobsDir); os.IsNotExist(err) && len(files.Jobs) == 0 {
		verdict = Warn // no job is configured, so none is stopped
	}
	for _, fault := range faults[:min(len(faults), maxFaults)] {
		e.find("jobs", verdict, "%s", fault)
	}
	if len(faults) > maxFaults {
		e.find("jobs", verdict, "and %d more", len(faults)-maxFaults)
	} else if len(faults) == 0 {
		e.find("jobs", OK, "%s in %s", display.Count(len(files.Jobs), "job"), cfg.JobsDir)
	}
}

// premises is all of a job that prepare's answer depends on. Thousands of jobs may share them.
type premises struct{ user, dir, envFile, folder string }

var errHung = fmt.Errorf("its env_file, user or folder could not be read within %s, as on a hung mount", patience)

// prepare does all that comes before a start. Nothing waits for a look that a hung mount keeps.
func (e *examination) prepare(builder *launch.Builder, def *job.Job) error {
	done := make(chan error, 1)
	attempt := launch.Attempt{Job: def, Total: def.Spec.Shape.Shards, Slot: e.Now(), Number: 1}
	go func() {
		command, err := builder.Command(attempt)
		if err == nil && def.Dir != "" {
			if _, missing := os.Stat(command.Dir); os.IsNotExist(missing) {
				err = fmt.Errorf("its dir %s does not exist; make it, or correct the job's file", command.Dir)
			}
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(patience):
		return errHung
	}
}

package jobdir

import (
	"slices"

	"ejd/pkg/job"
)

// maxRounds bounds the work on a long chain of needs whose head is faulty. The
// jobs further down are then let in, where they wait for one that never runs.
const maxRounds = 8

// A choice picks for each file either its latest definitions or those in force,
// so that an edit that conflicts with another file harms only its own.
type choice struct {
	files  []*file
	chosen map[*file][]*job.Job
	jobs   []*job.Job // the outcome, with no name twice
	errs   []*job.Error
}

func (c *choice) keep(f *file) {
	c.files, c.chosen[f] = append(c.files, f), f.inForce
}

func (c *choice) offer(f *file) {
	c.keep(f)
	c.errs = append(c.errs, f.errs...)
	if f.pending() {
		c.chosen[f] = f.latest
	}
}

// settle withdraws edits until the rest agree. inForce says who holds each name now.
func (c *choice) settle(inForce map[string]*job.Job) {
	for round := 0; ; round++ {
		c.gather(inForce)
		if c.withdrawGrowth() {
			continue
		}
		errs := job.CheckTogether(c.jobs)
		if len(errs) == 0 || round >= maxRounds || !c.withdrawCauses(errs) {
			c.errs = job.SortErrors(append(c.errs, errs...))
			if len(errs) > 0 {
				c.dropDuplicates()
			}
			return
		}
	}
}

// gather lists the chosen jobs, those that already hold their names first.
func (c *choice) gather(inForce map[string]*job.Job) {
	c.jobs = make([]*job.Job, 0, len(c.files))
	var newcomers []*job.Job
	for _, f := range c.files {
		for _, j := range c.chosen[f] {
			if holder := inForce[j.Name]; holder != nil && holder.Source.File == f.path {
				c.jobs = append(c.jobs, j)
			} else {
				newcomers = append(newcomers, j)
			}
		}
	}
	c.jobs = append(c.jobs, newcomers...)
}

// withdrawCauses withdraws, for each error, the edit to its own file, or else
// those to the other files that it names. It reports whether there were any.
func (c *choice) withdrawCauses(errs []*job.Error) bool {
	edited := map[string]*file{}
	for _, f := range c.files {
		if !slices.Equal(c.chosen[f], f.inForce) {
			edited[f.path] = f
		}
	}
	before := len(c.errs)
	for _, err := range errs {
		if f := edited[err.File]; f != nil {
			c.chosen[f], c.errs = f.inForce, append(c.errs, err)
			continue
		}
		for _, path := range err.Also {
			if f := edited[path]; f != nil {
				c.chosen[f] = f.inForce
				c.errs = append(c.errs, &job.Error{File: path, Message: "the edit is not in force, because of " + err.Error()})
			}
		}
	}
	return len(c.errs) > before
}

// withdrawGrowth withdraws edits that add jobs or shards, last first, to get within the limits.
func (c *choice) withdrawGrowth() (withdrew bool) {
	total := sizeOf(c.jobs)
	for _, f := range slices.Backward(c.files) {
		if total.excess(total) == nil {
			break
		}
		growth := sizeOf(c.chosen[f]).minus(sizeOf(f.inForce))
		if err := total.excess(growth); err != nil {
			total, c.chosen[f], withdrew = total.minus(growth), f.inForce, true
			c.errs = append(c.errs, fileError(f.path, err))
		}
	}
	return withdrew
}

func (c *choice) dropDuplicates() {
	seen := make(map[string]bool, len(c.jobs))
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job.Job) bool {
		taken := seen[j.Name]
		seen[j.Name] = true
		return taken
	})
}

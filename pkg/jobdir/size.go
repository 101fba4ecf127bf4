package jobdir

import (
	"fmt"

	"ejd/pkg/job"
)

// size is what some jobs take of a namespace's limits.
type size struct{ jobs, shards int }

func sizeOf(jobs []*job.Job) size {
	s := size{jobs: len(jobs)}
	for _, j := range jobs {
		s.shards += j.Spec.Shape.Shards
	}
	return s
}

func (s size) minus(other size) size { return size{s.jobs - other.jobs, s.shards - other.shards} }

// excess names a limit that s passes, and that growth adds to.
func (s size) excess(growth size) error {
	switch {
	case s.jobs > job.MaxJobs && growth.jobs > 0:
		return fmt.Errorf("its jobs would pass the limit of %d; use several namespaces", job.MaxJobs)
	case s.shards > job.MaxTotalShards && growth.shards > 0:
		return fmt.Errorf("its shards would pass the limit of %d in all; use several namespaces", job.MaxTotalShards)
	}
	return nil
}

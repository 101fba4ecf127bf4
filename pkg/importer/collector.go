package importer

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"ejd/pkg/job"
)

// collector gathers what one import finds, and then makes its Result.
type collector struct {
	options  Options
	names    names
	findings []finding
	jobs     int // among the findings
}

// A finding is a job with the notes about it, or else just notes.
type finding struct {
	at    Place
	file  File // until it is rendered, only the job that it should hold
	notes []Note
}

func newCollector(o Options) *collector { return &collector{options: o, names: names{}} }

// newJob returns a job with every default, and no name or command.
func (c *collector) newJob() *job.Job {
	j := job.Blank(c.options.Timezone)
	j.User = c.options.User
	return j
}

func (c *collector) note(at Place, format string, args ...any) {
	c.report(Note{Place: at, Message: fmt.Sprintf(format, args...)})
}

func (c *collector) leaveOut(at Place, format string, args ...any) {
	c.report(Note{Place: at, Message: fmt.Sprintf(format, args...), LeftOut: true})
}

func (c *collector) report(n Note) { c.findings = append(c.findings, finding{notes: []Note{n}}) }

// add takes a job, and notes that are given only if it is imported.
func (c *collector) add(at Place, j *job.Job, notes []Note) {
	c.findings = append(c.findings, finding{at, File{Job: j}, notes})
	c.jobs++
}

func (c *collector) checkCount(source string) error {
	if len(c.findings) > 10*job.MaxJobs || c.jobs > job.MaxJobs {
		return fmt.Errorf("%s holds more than the %d jobs that a namespace may have; import it in parts, into several", source, job.MaxJobs)
	}
	return nil
}

// result renders the jobs on every core, since that is most of an import's work.
func (c *collector) result() Result {
	var renderers sync.WaitGroup
	for part := range slices.Chunk(c.findings, len(c.findings)/runtime.GOMAXPROCS(0)+1) {
		renderers.Go(func() {
			for i := range part {
				part[i].render()
			}
		})
	}
	renderers.Wait()
	var r Result
	for _, f := range c.findings {
		if f.file.Job != nil {
			r.Files = append(r.Files, f.file)
		}
		r.Notes = append(r.Notes, f.notes...)
	}
	return r
}

// render keeps the job only if the agent would accept the file that is written for it.
func (f *finding) render() {
	if f.file.Job == nil {
		return
	}
	leaveOut := func(why string) { f.file, f.notes = File{}, []Note{{Place: f.at, Message: why, LeftOut: true}} }
	data, err := job.Marshal(f.file.Job)
	if err != nil {
		leaveOut(err.Error())
	} else if jobs, errs := job.Parse(f.file.Job.Name+".yaml", data, job.Defaults{}); len(errs) > 0 {
		leaveOut(errs[0].Message)
	} else {
		f.file = File{Job: jobs[0], YAML: data}
	}
}

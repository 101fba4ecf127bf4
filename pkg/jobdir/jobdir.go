// Package jobdir keeps the jobs of a folder of job files: it reads what has
// changed, and holds a broken file's last good definitions in force.
package jobdir

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ejd/pkg/job"
)

// An editor that renames a file away, or empties it, has this long to write it anew.
const (
	saveTime  = 300 * time.Millisecond
	savePause = 50 * time.Millisecond
)

// Options says which folder to read, and how.
type Options struct {
	Dir         string
	Defaults    job.Defaults
	DefaultUser string // must not be able to change job files; see CheckPrivate
	CacheFile   string // keeps the last good definitions across restarts; empty: none
}

// Set is the jobs in force at one moment. Nothing in it may be changed.
type Set struct {
	Jobs   map[string]*job.Job
	Errors []*job.Error
	// Complete is set when every file and folder was read and is sound, so that a
	// job that is not in Jobs was removed on purpose.
	Complete bool
	// Previous is what was in force before this process started. Only the first
	// Load gives it, and only if there was a cache: then it is not nil.
	Previous map[string]*job.Job
}

// Dir is a folder of job files. It is safe for concurrent use.
type Dir struct {
	options   Options
	loaded    atomic.Uint64 // the fingerprint of the last Load's survey
	unsettled chan struct{} // Load tells Watch that it met a half-written file

	mu    sync.Mutex
	cache *cache
	files map[string]*file
	jobs  map[string]*job.Job // of the last Set
}

// New returns a Dir that has read nothing yet.
func New(o Options) *Dir {
	o.Dir = filepath.Clean(o.Dir)
	return &Dir{options: o, unsettled: make(chan struct{}, 1), files: map[string]*file{}}
}

// Load returns the jobs in force, rereading only the files that have changed.
// When a job seems to be gone, it waits a moment to see if that is a save in progress.
func (d *Dir) Load() Set {
	d.mu.Lock()
	defer d.mu.Unlock()
	var set Set
	if d.cache == nil {
		set.Previous = d.restore()
	}
	view := d.awaitSaves()
	if view.halfWritten {
		select {
		case d.unsettled <- struct{}{}:
		default:
		}
	}

	var changed []*file
	for path, f := range d.files {
		if jobs := view.chosen[f]; !slices.Equal(jobs, f.inForce) {
			f.inForce, changed = jobs, append(changed, f)
		}
		if _, present := view.chosen[f]; !present {
			delete(d.files, path)
		}
	}
	d.publish(view.jobs)
	d.loaded.Store(view.fingerprint)

	set.Jobs, set.Errors = d.jobs, view.errs
	set.Complete = len(view.errs) == 0 && !view.halfWritten
	if err := d.cache.save(changed, d.files); err != nil {
		set.Errors = append(set.Errors, &job.Error{File: d.options.CacheFile, Message: err.Error()})
	}
	return set
}

// restore puts in force what the cache holds, and returns it. With no cache that is nil.
func (d *Dir) restore() map[string]*job.Job {
	d.cache = &cache{path: d.options.CacheFile}
	cached := d.cache.read()
	if cached == nil {
		return nil
	}
	var all []*job.Job
	for path, jobs := range cached {
		d.files[path] = &file{path: path, latest: jobs, inForce: jobs}
		all = append(all, jobs...)
	}
	d.publish(all)
	return d.jobs
}

// A view is what Load would put in force, given one survey.
type view struct {
	choice
	fingerprint uint64
	halfWritten bool
}

func (d *Dir) look() view {
	s := surveyFolder(d.options.Dir, d.options.DefaultUser)
	v := view{fingerprint: s.fingerprint(), choice: choice{chosen: make(map[*file][]*job.Job, len(s.files)), errs: s.faults}}
	files := make([]*file, len(s.files))
	for i, e := range s.files {
		if files[i] = d.files[e.path]; files[i] == nil {
			files[i] = &file{path: e.path}
			d.files[e.path] = files[i]
		}
	}
	v.halfWritten = refreshAll(files, s.files, d.options.Defaults)
	for _, f := range files {
		v.offer(f)
	}
	if len(s.faults)+len(s.unsure) > 0 {
		d.keepUnseen(&v.choice, slices.Concat(s.faults, s.unsure))
	}
	v.settle(d.jobs)
	return v
}

// keepUnseen holds in force the files that lie behind a fault.
func (d *Dir) keepUnseen(c *choice, faults []*job.Error) {
	faultAt := map[string]*job.Error{}
	for _, fault := range faults {
		faultAt[fault.File] = fault
	}
	for _, path := range slices.Sorted(maps.Keys(d.files)) {
		f := d.files[path]
		if _, seen := c.chosen[f]; seen || len(f.inForce) == 0 {
			continue
		}
		for below := ""; path != below; below, path = path, filepath.Dir(path) {
			if fault := faultAt[path]; fault != nil {
				c.keep(f)
				c.errs = append(c.errs, fault)
				break
			}
		}
	}
}

// awaitSaves looks until each job that is missing has been so for saveTime. A
// stream of removals holds it up for twice that at the most.
func (d *Dir) awaitSaves() view {
	start := time.Now()
	missingSince := map[string]time.Time{}
	for {
		v, now := d.look(), time.Now()
		wait := v.halfWritten && now.Sub(start) < saveTime
		stillMissing := map[string]time.Time{}
		for _, name := range d.missing(v) {
			stillMissing[name] = cmp.Or(missingSince[name], now)
			wait = wait || now.Sub(stillMissing[name]) < saveTime
		}
		if !wait || len(missingSince) > 0 && now.Sub(start) > 2*saveTime {
			return v
		}
		missingSince = stillMissing
		time.Sleep(savePause)
	}
}

// missing names the jobs in force that a view lacks.
func (d *Dir) missing(v view) []string {
	rest := maps.Clone(d.jobs)
	for _, j := range v.jobs {
		delete(rest, j.Name)
	}
	return slices.Collect(maps.Keys(rest))
}

// publish makes jobs the Set's, in which an unchanged job keeps its pointer.
func (d *Dir) publish(jobs []*job.Job) {
	published := make(map[string]*job.Job, len(jobs))
	for _, j := range job.MarkNeeded(jobs) {
		if old := d.jobs[j.Name]; old != nil && old.Source.File == j.Source.File && old.Same(j) {
			j = old
		}
		published[j.Name] = j
	}
	d.jobs = published
}

package jobdir

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"

	"ejd/pkg/job"
)

// Report is the outcome of Validate.
type Report struct {
	Files  int          `json:"files"`
	Jobs   int          `json:"jobs"`
	Errors []*job.Error `json:"errors"`
}

// Validate finds every fault of the files and folders at paths, or with none of
// o.Dir, as they are now. A file of o.Dir is checked against the rest of it. One
// from elsewhere is a draft: it may need, or replace, a job of o.Dir or of the
// files beside it, and it does not matter who may write to it.
func Validate(o Options, paths ...string) Report {
	installed := surveyFolder(filepath.Clean(o.Dir), o.DefaultUser)
	asked := installed
	if len(paths) > 0 {
		asked = surveyPaths(paths, o.DefaultUser)
	}
	inDir := map[stamp]bool{}
	for _, e := range installed.files {
		inDir[e.stamp] = true
	}

	report := Report{Files: len(asked.files), Errors: append([]*job.Error{}, asked.faults...)}
	var jobs []*job.Job
	checked, checkedPaths, drafts, beside := map[stamp]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	related := false // whether other files can bear on these
	for i, file := range parseAll(asked.files, o.Defaults) {
		e := asked.files[i]
		checked[e.stamp], checkedPaths[e.path] = true, true
		if inDir[e.stamp] && e.exposed != nil {
			report.Errors = append(report.Errors, fileError(e.path, e.exposed))
		}
		jobs, report.Errors = append(jobs, file.jobs...), append(report.Errors, file.errs...)
		for _, j := range file.jobs {
			related = related || inDir[e.stamp] || len(j.Spec.Needs) > 0
			if !inDir[e.stamp] {
				drafts[j.Name] = true
				beside[filepath.Dir(e.path)] = true
			}
		}
	}
	report.Jobs = len(jobs)
	total := sizeOf(jobs)
	if err := total.excess(total); err != nil {
		report.Errors = append(report.Errors, fileError(jobs[len(jobs)-1].Source.File, err))
	}

	// The others go first, so that a duplicate is reported in the file that was asked about.
	if related {
		others := slices.DeleteFunc(slices.Concat(siblings(beside), installed.files), func(e entry) bool { return checked[e.stamp] })
		jobs = append(soundJobs(others, drafts, o.Defaults), jobs...)
	}
	for _, err := range job.CheckTogether(jobs) {
		if checkedPaths[err.File] || slices.ContainsFunc(err.Also, func(path string) bool { return checkedPaths[path] }) {
			report.Errors = append(report.Errors, err)
		}
	}
	report.Errors = job.SortErrors(report.Errors)
	return report
}

// Read returns the jobs of the file or folder at path, each checked by itself.
// Unlike for a draft, it matters who may write to them: they may be run.
func Read(o Options, path string) ([]*job.Job, []*job.Error) {
	s := surveyPaths([]string{path}, o.DefaultUser)
	var jobs []*job.Job
	errs := s.faults
	for i, file := range parseAll(s.files, o.Defaults) {
		if e := s.files[i]; e.exposed != nil {
			errs = append(errs, fileError(e.path, e.exposed))
		} else {
			jobs, errs = append(jobs, file.jobs...), append(errs, file.errs...)
		}
	}
	return jobs, errs
}

func surveyPaths(paths []string, defaultUser string) *survey {
	s := newSurvey(defaultUser)
	for _, path := range paths {
		switch at, err := s.resolve(path); {
		case err != nil:
			s.fault(path, err)
		case at.is(syscall.S_IFDIR):
			s.tree(filepath.Clean(path), at)
		case at.is(syscall.S_IFREG):
			s.file(filepath.Clean(path), at)
		default:
			s.fault(path, errors.New("not a regular file or a folder"))
		}
	}
	// A file may have been named both by itself and through its folder.
	seen := map[string]bool{}
	s.files = slices.DeleteFunc(s.files, func(e entry) bool {
		path, _ := filepath.Abs(e.path) // resolve has found the working folder
		repeated := seen[path]
		seen[path] = true
		return repeated
	})
	return s
}

// siblings returns the job files directly in some folders.
func siblings(folders map[string]bool) []entry {
	var paths []string
	for folder := range folders {
		names, _ := list(folder) // they only help to explain a draft
		for _, name := range names {
			if IsJobFile(name.Name()) && !isHidden(name.Name()) && !name.IsDir() {
				paths = append(paths, filepath.Join(folder, name.Name()))
			}
		}
	}
	slices.Sort(paths)
	return surveyPaths(paths, "").files
}

// soundJobs returns the jobs of some files, without those that a draft replaces.
func soundJobs(files []entry, replaced map[string]bool, defaults job.Defaults) []*job.Job {
	var jobs []*job.Job
	for _, file := range parseAll(files, defaults) {
		jobs = append(jobs, file.jobs...)
	}
	return slices.DeleteFunc(jobs, func(j *job.Job) bool { return replaced[j.Name] })
}

// parsed is the sound jobs of one file, and the faults of the rest.
type parsed struct {
	jobs []*job.Job
	errs []*job.Error
}

func parseAll(entries []entry, defaults job.Defaults) []parsed {
	files := make([]parsed, len(entries))
	inParallel(len(entries), func(i int) {
		e, file := entries[i], &files[i]
		if data, err := read(e, false); err != nil {
			file.errs = []*job.Error{fileError(e.path, err)}
		} else {
			file.jobs, file.errs = job.Parse(e.path, data, defaults)
		}
	})
	return files
}

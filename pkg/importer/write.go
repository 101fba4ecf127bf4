package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"ejd/pkg/job"
	"ejd/pkg/jobdir"
)

// WriteFiles writes each job to dir as NAME.yaml, and returns how many were
// there already, just as they would be written. If any other name is taken, it
// writes nothing: a second name for an edited job would make it run twice.
func WriteFiles(dir string, files []File) (present int, err error) {
	jobs, _ := jobdir.Read(jobdir.Options{}, dir) // what is broken there is no fault of the import's
	existing := map[string]*job.Job{}
	for _, j := range jobs {
		existing[j.Name] = j
	}
	var fresh []File
	var conflicts []error
	for _, f := range files {
		path := filepath.Join(dir, f.Job.Name+".yaml")
		if old, ok := existing[f.Job.Name]; ok && old.Same(f.Job) {
			present++
		} else if ok {
			conflicts = append(conflicts, fmt.Errorf("%s already exists, and defines another job %s", old.Source.File, old.Name))
		} else if _, err := os.Lstat(path); err == nil {
			conflicts = append(conflicts, fmt.Errorf("%s already exists", path))
		} else {
			fresh = append(fresh, f)
		}
	}
	if conflicts != nil {
		return 0, fmt.Errorf("%w\nnothing was written; remove what is out of date, or give the new jobs other names with --prefix", errors.Join(conflicts...))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // the files are private
		return 0, err
	}
	for _, f := range fresh {
		if err := create(filepath.Join(dir, f.Job.Name+".yaml"), f.YAML); err != nil {
			return 0, err
		}
	}
	return present, nil
}

// create makes a file appear whole, since an agent may be watching the folder,
// and for its owner alone, since a crontab may hold passwords.
func create(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".import-*")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Link(draft.Name(), path) // unlike a rename, it replaces nothing
	}
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s already exists", path)
	}
	return errors.Join(err, os.Remove(draft.Name()))
}

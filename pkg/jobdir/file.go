package jobdir

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ejd/pkg/job"
)

const (
	// A file that changed within stampTick could change again and keep its stamp.
	stampTick = time.Second
	// A writer that has been silent for slowWriter is taken to have finished.
	slowWriter = 10 * time.Second
	// Each reader may hold a thread, and a large file's nodes.
	maxReaders = 4
)

var errBeingWritten = errors.New("the file is being written")

// A file is what is known of one job file.
type file struct {
	path    string
	stamp   stamp // zero: read it again, whatever the survey says
	errs    []*job.Error
	latest  []*job.Job // what it last held without errs
	inForce []*job.Job // its last definitions that also agreed with the other files
}

// pending reports whether the file holds sound definitions that are not in force.
func (f *file) pending() bool { return len(f.errs) == 0 && !slices.Equal(f.latest, f.inForce) }

// refreshAll refreshes each file from its entry, and reports whether any is half written.
func refreshAll(files []*file, entries []entry, defaults job.Defaults) bool {
	var halfWritten atomic.Bool
	inParallel(len(files), func(i int) {
		if files[i].refresh(entries[i], defaults) {
			halfWritten.Store(true)
		}
	})
	return halfWritten.Load()
}

// inParallel calls do for each index below n, on several cores.
func inParallel(n int, do func(i int)) {
	var readers sync.WaitGroup
	stride := min(runtime.GOMAXPROCS(0), maxReaders)
	for first := range stride {
		readers.Go(func() {
			for i := first; i < n; i += stride {
				do(i)
			}
		})
	}
	readers.Wait()
}

// refresh reads the file if it has changed. It leaves alone, and reports, one
// that is half written.
func (f *file) refresh(e entry, defaults job.Defaults) (halfWritten bool) {
	if e.exposed != nil {
		f.stamp, f.errs = stamp{}, []*job.Error{fileError(f.path, e.exposed)}
		return false
	}
	if f.stamp == e.stamp {
		return false
	}
	changed := time.Unix(0, e.stamp.changed).UTC()
	age := time.Since(changed).Abs()
	f.stamp = stamp{}
	data, err := read(e, age < slowWriter)
	if errors.Is(err, errBeingWritten) || errors.Is(err, fs.ErrNotExist) {
		return true
	}
	if err != nil {
		f.errs = []*job.Error{fileError(f.path, err)}
		return false
	}
	if age > stampTick {
		f.stamp = e.stamp
	}
	var jobs []*job.Job
	if jobs, f.errs = job.Parse(f.path, data, defaults); len(f.errs) == 0 {
		f.adopt(jobs, changed)
	}
	return false
}

// adopt makes jobs the latest, keeping the values of those that have not changed.
func (f *file) adopt(jobs []*job.Job, changed time.Time) {
	known := map[string]*job.Job{}
	for _, j := range slices.Concat(f.inForce, f.latest) {
		known[j.Name] = j
	}
	for i, j := range jobs {
		j.Source.Changed = changed
		if old := known[j.Name]; old != nil && old.Same(j) {
			if j.Source.Changed = old.Source.Changed; j.Source == old.Source {
				jobs[i] = old
			}
		}
	}
	f.latest = jobs
}

// read returns a file's bytes, or enough of them to show that it is too large.
func read(e entry, mindWriters bool) ([]byte, error) {
	// O_NONBLOCK, because a FIFO may have taken the file's place since the survey.
	f, err := os.OpenFile(e.path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(e.stamp.size, job.MaxFileSize)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, job.MaxFileSize+1)); err != nil {
		return nil, err
	}
	if mindWriters && (hasWriter(f) || changedSince(f, e.stamp)) {
		return nil, errBeingWritten
	}
	return data.Bytes(), nil
}

// hasWriter reports whether some process has f open for writing. Half a command
// can be valid YAML, so nothing in the text would show that. Linux tells by
// refusing a read lease; one that it grants ends when f is closed.
func hasWriter(f *os.File) bool {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if !errors.Is(err, unix.EAGAIN) {
		return false
	}
	// Network file systems give the same answer for reasons of their own.
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) != nil {
		return false
	}
	return !slices.Contains([]uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}, uint32(system.Type))
}

func changedSince(f *os.File, s stamp) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(int(f.Fd()), &stat) != nil || stampOf(&stat) != s
}

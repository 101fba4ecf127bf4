package jobdir

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// debounce gathers the steps of one save. It counts from the first, so that
	// a stream of edits cannot put off a reload.
	debounce = 50 * time.Millisecond
	// Polling finds what inotify cannot: a change made on another host of a network
	// file system, or a folder moved further up. Its period grows with the files,
	// which keeps it near a thousandth of a core.
	minPoll     = 2 * time.Second
	pollPerFile = 4 * time.Millisecond
	// blindPoll is the period while inotify cannot be had.
	blindPoll = 500 * time.Millisecond
)

// Watch calls changed shortly after each change that Load would see, until ctx
// ends. Where the kernel has no inotify watches to spare, it polls instead.
func (d *Dir) Watch(ctx context.Context, changed func()) {
	d.watch(ctx, minPoll, changed)
}

func (d *Dir) watch(ctx context.Context, minPoll time.Duration, changed func()) {
	w := &watcher{minPoll: minPoll}
	defer w.close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	due := false // something has happened, and the timer is the debounce
	notice := func(delay time.Duration) {
		if !due {
			due = true
			timer.Reset(delay)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.events:
			if w.matters(event) {
				notice(debounce)
			}
		case <-w.overflows:
			notice(debounce)
		case <-d.unsettled:
			notice(saveTime)
		case <-timer.C:
			s := surveyFolder(d.options.Dir, d.options.DefaultUser)
			timer.Reset(w.follow(s))
			if due || s.fingerprint() != d.loaded.Load() {
				changed()
			}
			due = false
		}
	}
}

// A watcher keeps inotify watches on the folders that the last survey depended on.
type watcher struct {
	minPoll   time.Duration
	inotify   *fsnotify.Watcher
	events    <-chan fsnotify.Event
	overflows <-chan error
	watched   map[string]uint64 // the inode of each folder
	folders   map[string]bool   // those in which job files are looked for
	pivots    map[string]bool
}

// follow moves the watches to where a survey went, and says when to survey next.
func (w *watcher) follow(s *survey) time.Duration {
	poll := time.Duration(len(s.files)+len(s.visited)) * pollPerFile
	if w.inotify == nil {
		inotify, err := fsnotify.NewWatcher()
		if err != nil {
			return max(blindPoll, poll/10)
		}
		w.inotify, w.events, w.overflows, w.watched = inotify, inotify.Events, inotify.Errors, map[string]uint64{}
	}
	w.folders, w.pivots = s.visited, s.pivots
	wanted := maps.Clone(s.visited)
	for pivot := range s.pivots {
		wanted[filepath.Dir(pivot)] = true
	}
	for folder, inode := range w.watched {
		if !wanted[folder] || s.folders[folder].stat.Ino != inode {
			w.forget(folder)
		}
	}
	next := max(w.minPoll, poll)
	for folder := range wanted {
		if _, ok := w.watched[folder]; ok {
			continue
		}
		if err := w.inotify.Add(folder); err == nil {
			// Look again, for what changed between the survey and the watch.
			w.watched[folder], next = s.folders[folder].stat.Ino, debounce
		} else if errors.Is(err, syscall.ENOSPC) || errors.Is(err, fs.ErrNotExist) {
			next = min(next, max(blindPoll, poll/10))
		}
	}
	return next
}

func (w *watcher) forget(folder string) {
	_ = w.inotify.Remove(folder) // a removed folder's watch is gone already
	delete(w.watched, folder)
}

func (w *watcher) matters(event fsnotify.Event) bool {
	path := filepath.Clean(event.Name)
	if _, ok := w.watched[path]; ok {
		if event.Has(fsnotify.Remove | fsnotify.Rename) {
			w.forget(path) // a new folder of that name may get the same inode
		}
		return true
	}
	if w.pivots[path] {
		return true
	}
	name := filepath.Base(path)
	if !w.folders[filepath.Dir(path)] || isHidden(name) {
		return false
	}
	var stat syscall.Stat_t
	return IsJobFile(name) || event.Has(fsnotify.Create) && syscall.Lstat(path, &stat) == nil && stat.Mode&syscall.S_IFMT != syscall.S_IFREG
}

func (w *watcher) close() {
	if w.inotify != nil {
		w.inotify.Close()
	}
}

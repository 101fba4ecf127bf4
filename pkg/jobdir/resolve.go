package jobdir

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many symlinks Linux follows in one path.
const maxLinks = 40

// A place is a file or folder, and what was seen on the way to it.
type place struct {
	path    string // absolute, with no symlink
	stat    syscall.Stat_t
	exposed error // the first step that the wrong people could change
}

func (p *place) is(kind uint32) bool { return p.stat.Mode&syscall.S_IFMT == kind }

// A resolver follows paths one name at a time, because the rule of privacy and
// the watcher both need every step. It sees each folder once, so it is short-lived.
type resolver struct {
	outsider *outsider
	folders  map[string]place
	// pivots are the symlinks, their targets and the missing names that were met.
	// A change to one of them changes where a path leads.
	pivots map[string]bool
}

func newResolver(defaultUser string) *resolver {
	return &resolver{outsider: findOutsider(defaultUser), folders: map[string]place{}, pivots: map[string]bool{}}
}

func (r *resolver) resolve(path string) (place, error) {
	if !filepath.IsAbs(path) {
		cwd, err := os.Getwd()
		if err != nil {
			return place{}, err
		}
		path = cwd + "/" + path
	}
	return r.follow(place{}, path)
}

// follow goes along a path from a folder.
func (r *resolver) follow(at place, path string) (place, error) {
	links := 0
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		target := filepath.Join(at.path, name)
		if name == "" {
			target = "/"
		}
		path = strings.TrimLeft(rest, "/")

		next, err := r.look(target, &at)
		if err != nil {
			r.pivots[target] = true
			return place{}, err
		}
		next.exposed = cmp.Or(at.exposed, next.exposed)
		if !next.is(syscall.S_IFLNK) {
			at = next
			continue
		}
		r.pivots[target] = true
		if links++; links > maxLinks {
			return place{}, &fs.PathError{Op: "open", Path: target, Err: syscall.ELOOP}
		}
		link, err := os.Readlink(target)
		if err != nil {
			return place{}, err
		}
		at.exposed, path = next.exposed, link+"/"+path
	}
	if links > 0 {
		r.pivots[at.path] = true
	}
	return at, nil
}

func (r *resolver) look(path string, parent *place) (place, error) {
	if folder, ok := r.folders[path]; ok {
		return folder, nil
	}
	p := place{path: path}
	if err := syscall.Lstat(path, &p.stat); err != nil {
		return p, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	p.exposed = r.outsider.mayChange(path, &p.stat, parent.stat.Mode&syscall.S_ISVTX != 0)
	if p.is(syscall.S_IFDIR) {
		r.folders[path] = p
	}
	return p, nil
}

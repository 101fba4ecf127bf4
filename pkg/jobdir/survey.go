package jobdir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ejd/pkg/job"
)

// A stamp changes whenever a file does, to within one tick of the kernel's clock.
type stamp struct {
	inode         uint64
	size, changed int64
}

func stampOf(stat *syscall.Stat_t) stamp { return stamp{stat.Ino, stat.Size, stat.Ctim.Nano()} }

// An entry is a job file that a survey found.
type entry struct {
	path    string // as reached from the jobs folder
	stamp   stamp
	exposed error
}

// A survey is one look at a tree of job files, in which none is opened.
type survey struct {
	*resolver
	files   []entry
	visited map[string]bool // the folders that were listed, by their real paths
	faults  []*job.Error    // each about a file or folder whose contents are unknown
	unsure  []*job.Error    // broken symlinks: a fault only if one led to job files before
	linked  []func()        // folders behind symlinks, which wait so that a real path wins
	root    string
}

func newSurvey(defaultUser string) *survey {
	return &survey{resolver: newResolver(defaultUser), visited: map[string]bool{}}
}

func surveyFolder(dir, defaultUser string) *survey {
	s := newSurvey(defaultUser)
	root, err := s.resolve(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.fault(dir, errors.New("the jobs folder does not exist; create it, or set jobs_dir"))
	case err != nil:
		s.fault(dir, err)
	default:
		s.tree(dir, root)
	}
	return s
}

func (s *survey) tree(path string, root place) {
	s.root = root.path
	s.folder(path, root)
	for ; len(s.linked) > 0; s.linked = s.linked[1:] {
		s.linked[0]() // which may add more
	}
	if len(s.files) > job.MaxJobs {
		s.files = nil
		s.fault(path, fmt.Errorf("more job files than the limit of %d jobs; use several namespaces", job.MaxJobs))
	}
}

func (s *survey) folder(path string, at place) {
	if s.visited[at.path] {
		return
	}
	names, err := list(at.path)
	if err != nil {
		s.pivots[at.path] = true
		s.fault(path, err)
		return
	}
	s.visited[at.path] = true
	for _, name := range names {
		if len(s.files) > job.MaxJobs {
			return
		}
		if isHidden(name.Name()) || !IsJobFile(name.Name()) && name.Type()&(fs.ModeDir|fs.ModeSymlink) == 0 {
			continue
		}
		if child := filepath.Join(path, name.Name()); !s.planted(child, &at, name) {
			s.child(child, at, name)
		}
	}
}

func list(folder string) ([]fs.DirEntry, error) {
	f, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.ReadDir(-1)
	slices.SortFunc(names, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return names, err
}

// planted refuses what a stranger has added to a folder such as /tmp, where the
// sticky bit guards the files that are there but lets everybody add more.
func (s *survey) planted(path string, folder *place, name fs.DirEntry) bool {
	var stat syscall.Stat_t
	if folder.stat.Mode&0o002 == 0 || syscall.Lstat(filepath.Join(folder.path, name.Name()), &stat) != nil ||
		isTrusted(stat.Uid) || stat.Uid == folder.stat.Uid {
		return false
	}
	s.fault(path, fmt.Errorf("another user put this in a folder that everybody may add to; forbid that: chmod o-w %s", folder.path))
	return true
}

func (s *survey) child(path string, folder place, name fs.DirEntry) {
	found, err := s.follow(folder, name.Name())
	link, wanted := name.Type() == fs.ModeSymlink, IsJobFile(name.Name())
	switch {
	case errors.Is(err, fs.ErrNotExist) && !link: // removed since the listing
	case errors.Is(err, syscall.ELOOP), err != nil && link && !wanted:
		s.unsure = append(s.unsure, fileError(path, err))
	case err != nil:
		s.fault(path, err)
	case found.is(syscall.S_IFDIR) && !link:
		s.folder(path, found)
	case found.is(syscall.S_IFDIR):
		// A link to a folder above is a loop, and would bring in that folder's other files.
		if !within(folder.path, found.path) && !within(s.root, found.path) {
			s.linked = append(s.linked, func() { s.folder(path, found) })
		}
	case wanted && found.is(syscall.S_IFREG):
		s.file(path, found)
	case wanted:
		s.fault(path, errors.New("not a regular file; remove it"))
	}
}

func (s *survey) file(path string, at place) {
	s.files = append(s.files, entry{path, stampOf(&at.stat), at.exposed})
}

func (s *survey) fault(path string, err error) { s.faults = append(s.faults, fileError(path, err)) }

// fingerprint is the same for two surveys that found the same.
func (s *survey) fingerprint() uint64 {
	sum := fnv.New64a()
	var line []byte
	for _, e := range s.files {
		line = append(line[:0], e.path...)
		line = binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(line, e.stamp.changed), e.stamp.size), e.stamp.inode)
		if e.exposed != nil {
			line = append(line, e.exposed.Error()...)
		}
		sum.Write(line)
	}
	for _, fault := range slices.Concat(s.faults, s.unsure) {
		_, _ = io.WriteString(sum, fault.Error()) // a hash cannot fail
	}
	return sum.Sum64()
}

func fileError(path string, err error) *job.Error {
	message := err.Error()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		message = "cannot be read: " + failed.Err.Error()
		if failed.Path != path {
			message += " (at " + failed.Path + ")"
		}
	}
	return &job.Error{File: path, Message: message}
}

func isHidden(name string) bool { return name[0] == '.' || name == "lost+found" }

// IsJobFile reports whether a file's name has the extension of one.
func IsJobFile(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")
}

// within reports whether path is folder, or lies under it.
func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

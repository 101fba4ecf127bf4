package exec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const maxResult = 4 << 10

// scratch is the folder of the files that EJD_OUTPUT and EJD_RESULTS name. It
// is in memory where that is possible, and outside the state folder, which jobs
// may not enter. Anyone can pass through it; only the warden's user can list or
// change it. The warden reaches it by descriptor, never by its path.
type scratch struct {
	path   string
	dir    int
	serial atomic.Uint64
	spare  pool[*userFile]
}

// userFile is a file in the scratch folder that belongs to a command's user.
type userFile struct {
	name  string
	uid   uint32
	inode uint64
}

func openScratch(name string) (*scratch, error) {
	s := &scratch{dir: -1}
	s.spare.discard = s.remove
	var errs []error
	for _, parent := range []string{"/dev/shm", os.TempDir()} {
		s.path = parent + "/" + name
		dir, err := s.makeFolder()
		if err == nil {
			s.dir = dir
			return s, nil
		}
		errs = append(errs, err)
	}
	return nil, fmt.Errorf("make a folder for EJD_OUTPUT; set TMPDIR to a place that can be written: %w", errors.Join(errs...))
}

func (s *scratch) makeFolder() (int, error) {
	if err := os.Mkdir(s.path, 0o700); err != nil {
		return -1, err
	}
	if err := os.Chmod(s.path, 0o711); err != nil {
		return -1, err
	}
	return unix.Open(s.path, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// create makes a file that only its owner can open.
func (s *scratch) create(owner *User, mode uint32, content []byte) (*userFile, error) {
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	f := &userFile{name: strconv.FormatUint(s.serial.Add(1), 10)}
	fd, err := unix.Openat(s.dir, f.name, flags, mode)
	if errors.Is(err, unix.ENOENT) {
		// A cleaner of temporary files has removed the folder.
		if dir, err := s.makeFolder(); err == nil {
			_ = unix.Dup3(dir, s.dir, unix.O_CLOEXEC)
			unix.Close(dir)
		}
		fd, err = unix.Openat(s.dir, f.name, flags, mode)
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err = writeAll(fd, content); err == nil && owner != nil {
		err = unix.Fchown(fd, int(owner.UID), int(owner.GID))
	}
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	if err != nil {
		s.remove(f)
		return nil, err
	}
	f.uid, f.inode = stat.Uid, stat.Ino
	return f, nil
}

// openOwn opens a file in a scratch folder by its path, but only one of this user's:
// anyone could have made a folder anew under the old name.
func openOwn(path string, flags int) (fd int, ok bool) {
	fd, err := unix.Open(path, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return -1, false
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || int(stat.Uid) != os.Geteuid() || stat.Nlink != 1 {
		unix.Close(fd)
		return -1, false
	}
	return fd, true
}

// readOwn gives nothing unless it can read the whole of a file that openOwn accepts.
func readOwn(path string) []byte {
	fd, ok := openOwn(path, unix.O_RDONLY)
	if !ok {
		return nil
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil
	}
	return data
}

func writeAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// takeOutput returns an empty file for EJD_OUTPUT. None ever passes to another
// user, because the last one could have kept it open.
func (s *scratch) takeOutput(owner *User, uid uint32) (*userFile, error) {
	for {
		f, ok := s.spare.take(func(f *userFile) bool { return f.uid == uid })
		if !ok {
			return s.create(owner, 0o600, nil)
		}
		if s.untouched(f) {
			return f, nil
		}
		s.remove(f)
	}
}

func (s *scratch) untouched(f *userFile) bool {
	var stat unix.Stat_t
	return unix.Fstatat(s.dir, f.name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		stat.Ino == f.inode && stat.Size == 0 && stat.Mode == unix.S_IFREG|0o600 && stat.Nlink == 1 && stat.Uid == f.uid
}

// readResult reads what a command left in EJD_OUTPUT, with a remark if that is
// not all of it. It follows no link, waits for no writer, and reads nothing
// that is not the command's own.
func (s *scratch) readResult(f *userFile) (result []byte, remark string) {
	const refused = "EJD_OUTPUT was ignored: it is no longer a plain file of the job's user"
	fd, err := unix.Openat(s.dir, f.name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, ""
	}
	if err != nil {
		return nil, refused
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink != 1 || stat.Uid != f.uid {
		return nil, refused
	}
	if stat.Size > maxResult {
		remark = "only the first 4 KiB of EJD_OUTPUT were kept"
	}
	result = make([]byte, min(stat.Size, maxResult))
	n, _ := unix.Read(fd, result)
	return result[:max(n, 0)], remark
}

func (s *scratch) pathOf(f *userFile) string { return s.path + "/" + f.name }

func (s *scratch) remove(f *userFile) { _ = unix.Unlinkat(s.dir, f.name, 0) }

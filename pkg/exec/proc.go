package exec

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of a start time in /proc: USER_HZ is 100 wherever Go runs on Linux.
const tick = 10 * time.Millisecond

// process is what /proc/PID/stat says.
type process struct {
	pid, parent, group, session int
	name                        string
	state                       byte
	threads                     int
	born                        Instant // rounded down to a tick
}

// dead is false for a zombie whose other threads still run.
func (p process) dead() bool { return (p.state == 'Z' || p.state == 'X') && p.threads <= 1 }

func (p process) stopped() bool { return p.state == 'T' || p.state == 't' || p.dead() }

func (p process) bornSince(i Instant) bool { return p.born.Add(tick) > i }

func (p process) String() string { return fmt.Sprintf("%q (pid %d)", p.name, p.pid) }

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readProcess returns false for a process that has gone.
func readProcess(pid int) (process, bool) {
	var buffer [1024]byte
	stat, err := readAt(unix.AT_FDCWD, procPath(pid, "stat"), buffer[:])
	if err != nil {
		return process{}, false
	}
	return parseStat(pid, stat)
}

func parseStat(pid int, stat []byte) (process, bool) {
	// The name may hold anything, brackets too.
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || shut < open {
		return process{}, false
	}
	fields := strings.Fields(string(stat[shut+1:]))
	if len(fields) < 20 {
		return process{}, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i])
		return n
	}
	return process{
		pid: pid, name: string(stat[open+1 : shut]), state: fields[0][0],
		parent: number(1), group: number(2), session: number(3), threads: number(17),
		born: Instant(number(19)) * Instant(tick),
	}, true
}

// numbered lists the entries of a folder whose names are numbers.
func numbered(path string) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	var numbers []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// family is every process of the machine, under its parent's id.
type family map[int][]process

func readFamily() (family, error) {
	pids, err := numbered("/proc")
	f := family{}
	for _, pid := range pids {
		if p, ok := readProcess(pid); ok {
			f[p.parent] = append(f[p.parent], p)
		}
	}
	return f, err
}

// take removes the descendants of p from f, and returns them and p, children before parents.
func (f family) take(p process) []process {
	children := f[p.pid]
	delete(f, p.pid)
	var tree []process
	for _, c := range children {
		tree = append(tree, f.take(c)...)
	}
	return append(tree, p)
}

// outputVariable returns the EJD_OUTPUT that a process was started with, if that can be read.
func outputVariable(pid int) string {
	environ, _ := os.ReadFile(procPath(pid, "environ"))
	for entry := range bytes.SplitSeq(environ, []byte{0}) {
		if value, ok := bytes.CutPrefix(entry, []byte("EJD_OUTPUT=")); ok {
			return string(value)
		}
	}
	return ""
}

// pipesOf returns the inodes of the pipes that a process holds, if they can be read.
func pipesOf(pid int) []uint64 {
	fds, _ := numbered(procPath(pid, "fd"))
	var inodes []uint64
	for _, fd := range fds {
		target, _ := os.Readlink(procPath(pid, "fd/"+strconv.Itoa(fd)))
		if inode, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(target, "pipe:["), "]"), 10, 64); err == nil {
			inodes = append(inodes, inode)
		}
	}
	return inodes
}

// readAt reads a small kernel file in three system calls, where os.ReadFile makes about ten.
func readAt(dir int, name string, buffer []byte) ([]byte, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, buffer)
	return buffer[:max(n, 0)], err
}

// writeSetting writes to a kernel file that exists.
func writeSetting(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, []byte(value))
	return errors.Join(err, unix.Close(fd))
}

// counter finds a number in lines of "name number".
func counter(text []byte, name string) int64 {
	for line := range bytes.Lines(text) {
		if value, ok := bytes.CutPrefix(line, []byte(name+" ")); ok {
			n, _ := strconv.ParseInt(string(bytes.TrimSpace(value)), 10, 64)
			return n
		}
	}
	return 0
}

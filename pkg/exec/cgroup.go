package exec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// cgroups is one warden's cgroup, with a child for each command.
type cgroups struct {
	path   string
	dir    int
	able   Abilities
	serial atomic.Uint64
	spare  pool[*cgroup]
}

// cgroup holds one tree. It keeps no descriptor, since every fork would copy it.
type cgroup struct {
	owner *cgroups
	name  string
	// spoiled bars reuse: it has limits or an OOM count, or was frozen or killed.
	// Some kernels kill whatever is cloned into a cgroup that was once killed.
	spoiled bool
}

// openCgroups makes the warden's cgroup and finds out what it can do.
func openCgroups(path string) (*cgroups, error) {
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, fmt.Errorf("no cgroup can be made; run the agent as root, or in a unit with Delegate=yes: %w", err)
	}
	dir, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		if err = probeCgroup(dir); err != nil {
			unix.Close(dir)
		}
	}
	if err != nil {
		os.Remove(path)
		return nil, fmt.Errorf("commands cannot be started in cgroups, which takes Linux 5.14 and clone3: %w", err)
	}
	c := &cgroups{path: path, dir: dir, spare: pool[*cgroup]{discard: (*cgroup).remove}}
	home := filepath.Dir(path)
	memory, cpu := delegate(home, "memory"), delegate(home, "cpu")
	if memory == nil {
		memory = writeSetting(path+"/cgroup.subtree_control", "+memory")
	}
	c.able = Abilities{Cgroups: true, Memory: memory == nil, CPU: cpu == nil, Why: undelegated(home, memory, cpu)}
	return c, nil
}

// probeCgroup forks into a cgroup. The child gets as far as failing to execute.
func probeCgroup(dir int) error {
	if err := unix.Faccessat(dir, "cgroup.kill", unix.F_OK, 0); err != nil {
		return err
	}
	_, err := syscall.ForkExec("/dev/null/probe", []string{"probe"}, &syscall.ProcAttr{
		Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: dir},
	})
	if errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}

func (c *cgroups) create() (*cgroup, error) {
	g := &cgroup{owner: c, name: strconv.FormatUint(c.serial.Add(1), 10)}
	if err := unix.Mkdirat(c.dir, g.name, 0o755); err != nil {
		return nil, err
	}
	// Each fork into it checks this file's mode, and has to make its inode unless a look-up has cached that.
	_ = unix.Faccessat(c.dir, g.name+"/cgroup.procs", unix.F_OK, 0)
	return g, nil
}

// take returns an empty cgroup.
func (c *cgroups) take() (*cgroup, error) {
	if g, ok := c.spare.take(func(*cgroup) bool { return true }); ok {
		return g, nil
	}
	return c.create()
}

// release takes back an empty cgroup.
func (g *cgroup) release(now Instant) {
	if g.spoiled {
		g.remove()
		return
	}
	g.owner.spare.put(g, now)
}

func (g *cgroup) path() string { return g.owner.path + "/" + g.name }

func (g *cgroup) remove() { removeCgroup(g.path()) }

func (g *cgroup) set(file, value string) error {
	g.spoiled = true
	return writeSetting(g.path()+"/"+file, value)
}

// limit applies those of a command's limits that this host can enforce.
func (g *cgroup) limit(c *Command) error {
	if c.Memory > 0 && g.owner.able.Memory {
		if err := g.set("memory.max", strconv.FormatInt(c.Memory, 10)); err != nil {
			return err
		}
		_ = g.set("memory.swap.max", "0") // Absent where swap is not accounted.
		_ = g.set("memory.oom.group", "1")
	}
	if c.CPU > 0 && g.owner.able.CPU {
		// The cpu controller slows every start, so it stays off until a command needs it.
		if err := writeSetting(g.owner.path+"/cgroup.subtree_control", "+cpu"); err != nil {
			return err
		}
		const period, leastQuota = 100_000, 1000
		return g.set("cpu.max", fmt.Sprintf("%d %d", max(int64(c.CPU*period), leastQuota), period))
	}
	return nil
}

func (g *cgroup) populated() bool { return populated(g.owner.dir, g.name) }

// outOfMemory reports whether the OOM killer has struck here.
func (g *cgroup) outOfMemory() bool {
	var buffer [256]byte
	events, _ := readAt(g.owner.dir, g.name+"/memory.events", buffer[:])
	struck := counter(events, "oom_kill") > 0
	g.spoiled = g.spoiled || struck
	return struck
}

// members lists the processes in the cgroup and in any that the command made below it.
func (g *cgroup) members() []process {
	var members []process
	for _, path := range cgroupsUnder(g.path()) {
		for _, word := range words(path + "/cgroup.procs") {
			pid, _ := strconv.Atoi(word)
			if p, ok := readProcess(pid); ok {
				members = append(members, p)
			}
		}
	}
	return members
}

// populated errs towards true: a cgroup is empty only when the kernel says so, or it is gone.
func populated(dir int, name string) bool {
	var buffer [128]byte
	events, err := readAt(dir, name+"/cgroup.events", buffer[:])
	if err != nil {
		return !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENODEV)
	}
	return counter(events, "populated") != 0
}

func cgroupsUnder(root string) []string {
	var paths []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// removeCgroup removes an empty cgroup and those below it.
func removeCgroup(path string) {
	if err := unix.Rmdir(path); err == nil || errors.Is(err, unix.ENOENT) {
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.IsDir() {
			removeCgroup(filepath.Join(path, entry.Name()))
		}
	}
	_ = unix.Rmdir(path)
}

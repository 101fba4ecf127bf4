package exec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// agentsLeaf holds the agents and wardens themselves while controllers are on,
// because a cgroup that hands controllers down may hold no process. (With
// Delegate=yes, systemd runs ExecReload and ExecStopPost in a leaf of its own.)
const agentsLeaf = "agents.ejd"

// homeCgroup returns the folder of the cgroup v2 in which the agent was started.
func homeCgroup() (string, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	if err != nil {
		return "", err
	}
	return findCgroup(string(membership), mounts)
}

func findCgroup(membership string, mounts []*mountinfo.Info) (string, error) {
	for line := range strings.SplitSeq(membership, "\n") {
		own, ok := strings.CutPrefix(line, "0::")
		if !ok {
			continue
		}
		for _, mount := range mounts {
			below, err := filepath.Rel(mount.Root, strings.TrimSuffix(own, "/"+agentsLeaf)+"/")
			if err == nil && filepath.IsLocal(below) {
				return filepath.Join(mount.Mountpoint, below), nil
			}
		}
	}
	return "", errors.New("cgroup v2 is not mounted")
}

// words reads a kernel file that is a list.
func words(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text))
}

var errNoController = errors.New("the controller is on cgroup v1, or the unit lacks Delegate=yes")

// delegate makes a controller available to the cgroups under home.
func delegate(home, controller string) error {
	if !slices.Contains(words(home+"/cgroup.controllers"), controller) {
		return errNoController
	}
	control := home + "/cgroup.subtree_control"
	if slices.Contains(words(control), controller) {
		return nil
	}
	err := vacate(home)
	if err == nil {
		err = writeSetting(control, "+"+controller)
	}
	return err
}

// undelegated says why the memory or the cpu controller is lacking, and is empty if neither is.
func undelegated(home string, memory, cpu error) string {
	say := func(which string, err error) string {
		return fmt.Sprintf("%s cannot be limited in %s: %v", which, home, err)
	}
	switch {
	case memory == nil && cpu == nil:
		return ""
	case cpu == nil:
		return say("memory", memory)
	case memory == nil:
		return say("CPU", cpu)
	case memory.Error() == cpu.Error():
		return say("memory and CPU", memory)
	}
	return say("memory", memory) + "; " + say("CPU", cpu)
}

// vacate moves the warden and its agent, and nobody else, out of home.
func vacate(home string) error {
	if _, err := os.Stat(home + "/cgroup.type"); errors.Is(err, os.ErrNotExist) {
		return nil // The root cgroup may hold processes.
	}
	ours := []string{strconv.Itoa(os.Getpid()), strconv.Itoa(os.Getppid())}
	inside := words(home + "/cgroup.procs")
	if slices.ContainsFunc(inside, func(pid string) bool { return !slices.Contains(ours, pid) }) {
		return errors.New("other programs share that cgroup; run the agent in a unit of its own, with Delegate=yes")
	}
	if err := os.MkdirAll(filepath.Join(home, agentsLeaf), 0o755); err != nil {
		return err
	}
	return move(inside, filepath.Join(home, agentsLeaf))
}

func move(pids []string, cgroup string) error {
	var errs []error
	for _, pid := range pids {
		errs = append(errs, writeSetting(cgroup+"/cgroup.procs", pid))
	}
	return errors.Join(errs...)
}

// restoreHome undoes vacate, once no warden has cgroups under home.
func restoreHome(home string) {
	leaf := filepath.Join(home, agentsLeaf)
	if _, err := os.Stat(leaf); err != nil {
		return
	}
	entries, _ := os.ReadDir(home)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), estatePrefix) }) {
		return
	}
	if writeSetting(home+"/cgroup.subtree_control", "-memory -cpu") == nil {
		_ = move(words(leaf+"/cgroup.procs"), home) // One that has just exited needs no move.
		os.Remove(leaf)
	}
}

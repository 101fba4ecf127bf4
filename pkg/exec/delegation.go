package exec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return "", err
	}
	return findCgroup(string(membership), string(mounts))
}

func findCgroup(membership, mounts string) (string, error) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.SplitSeq(membership, "\n") {
		own, ok := strings.CutPrefix(line, "0::")
		if !ok {
			continue
		}
		for mount := range strings.Lines(mounts) {
			fields := strings.Fields(mount)
			if len(fields) < 5 || !strings.Contains(mount, " - cgroup2 ") {
				continue
			}
			below, err := filepath.Rel(unescape.Replace(fields[3]), strings.TrimSuffix(own, "/"+agentsLeaf)+"/")
			if err == nil && filepath.IsLocal(below) {
				return filepath.Join(unescape.Replace(fields[4]), below), nil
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

// delegate makes a controller available to the cgroups under home.
func delegate(home, controller string) error {
	if !slices.Contains(words(home+"/cgroup.controllers"), controller) {
		return fmt.Errorf("cgroup v2 has no %s controller in %s (it is on cgroup v1, or the unit lacks Delegate=yes)", controller, home)
	}
	control := home + "/cgroup.subtree_control"
	if slices.Contains(words(control), controller) {
		return nil
	}
	err := vacate(home)
	if err == nil {
		err = writeSetting(control, "+"+controller)
	}
	if err != nil {
		return fmt.Errorf("the %s controller cannot be enabled in %s: %w", controller, home, err)
	}
	return nil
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
